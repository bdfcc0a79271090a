package olm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/kubelet"
)

// isolatedVariable is set for the copy of the test binary that runs in the namespace.
const isolatedVariable = "REFIT_TEST_ISOLATED"

var (
	env      *harness.Env
	registry *kubelet.Registry
	// refit is the path of the first build's binary.
	refit string
)

func TestMain(m *testing.M) {
	harness.Init()
	var err error
	switch {
	case os.Getenv("OLM_BIN") == "":
		m.Run()
	case os.Getenv(isolatedVariable) == "":
		err = rerunIsolated(context.Background())
	default:
		err = runIsolated(context.Background(), m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rerunIsolated first fetches all that the tests need, as nothing can be fetched inside.
func rerunIsolated(ctx context.Context) error {
	for _, name := range []string{"olm", "catalog"} {
		if _, err := exec.LookPath(olmBinary(name)); err != nil {
			return fmt.Errorf("OLM_BIN must be the absolute path of a directory with OLM's olm and catalog: %w", err)
		}
	}
	for _, name := range []string{"etcd", "kwok", "kubectl"} {
		if _, err := cluster.Tool(ctx, name); err != nil {
			return err
		}
	}
	if _, err := findOPM(ctx); err != nil {
		return err
	}
	if out, err := exec.CommandContext(ctx, "go", "list", "-deps", harness.Root("cmd", "refit")).CombinedOutput(); err != nil {
		return fmt.Errorf("fetching modules: %w\n%s", err, out)
	}
	inside := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), isolatedVariable+"=1"), os.Stdout, os.Stderr
	// The user namespace lets anyone make a network namespace.
	inside.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	runtime.LockOSThread() // Pdeathsig follows the thread.
	defer runtime.UnlockOSThread()
	if err := inside.Start(); err != nil {
		return fmt.Errorf("the tests need a network namespace, so allow user namespaces or run them as root: %w", err)
	}
	return inside.Wait()
}

func runIsolated(ctx context.Context, m *testing.M) (err error) {
	if err := raiseLoopback(); err != nil {
		return err
	}
	if registry, err = kubelet.StartRegistry(); err != nil {
		return err
	}
	defer registry.Stop()
	if refit, err = registry.PushRefit(ctx, harness.FirstVersion); err != nil {
		return err
	}
	// Not harness.StartEnv: installing the CRD is OLM's job.
	started, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer started.Stop()
	env = &harness.Env{Cluster: started}
	if env.Client, err = harness.NewClient(started.Config); err == nil {
		m.Run()
	}
	return err
}

// raiseLoopback fails unless the namespace is a new one, in which every interface is down.
func raiseLoopback() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, found := range interfaces {
		if found.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the interface %s is up, so the tests are not isolated: unset %s", found.Name, isolatedVariable)
		}
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Close(socket))
}

func olmBinary(name string) string { return filepath.Join(os.Getenv("OLM_BIN"), name) }

// findOPM prefers one that came with OLM to building the pinned one.
func findOPM(ctx context.Context) (string, error) {
	if path, err := exec.LookPath(olmBinary("opm")); err == nil {
		return path, nil
	}
	return cluster.Tool(ctx, "opm")
}
