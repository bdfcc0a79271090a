package process

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

// For root, the ids of an isolated command begin at firstID on the machine.
const (
	firstID = 100000
	idCount = 100000
)

// isolate returns what runs argv as root of a new user namespace, which is never the machine's root.
func isolate(argv []string, attributes *syscall.SysProcAttr) ([]string, error) {
	unshare := []string{"unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc"}
	if os.Geteuid() != 0 {
		// unshare has newuidmap map the user's range of /etc/subuid.
		return slices.Concat(unshare, []string{"--map-root-user", "--map-auto"}, argv), nil
	}
	ids := []syscall.SysProcIDMap{{HostID: firstID, Size: idCount}}
	attributes.Cloneflags, attributes.Credential = syscall.CLONE_NEWUSER, &syscall.Credential{}
	attributes.UidMappings, attributes.GidMappings, attributes.GidMappingsEnableSetgroups = ids, ids, true
	return slices.Concat(unshare, argv), nil
}

// ShareWithIsolated makes isolated commands the owners of a directory and all in it.
func ShareWithIsolated(dir string) error {
	if os.Geteuid() != 0 {
		return nil // Their root is this user.
	}
	return filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return os.Lchown(path, firstID, firstID)
	})
}
