package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// pin says where under hack/ a tool's version is pinned, and how to build it.
type pin struct {
	dir, module, pkg string
	// versionVar is the variable from which the tool reports its version.
	versionVar string
}

const (
	sdkModule     = "github.com/operator-framework/operator-sdk"
	sdkVersionVar = sdkModule + "/internal/version.Version"
)

var pins = map[string]pin{
	etcd:             {dir: "etcd", module: "go.etcd.io/etcd/server/v3"},
	kwok:             {dir: "kwok", module: "sigs.k8s.io/kwok", pkg: "/cmd/kwok"},
	"apidiff":        {dir: "apidiff", module: "golang.org/x/exp", pkg: "/cmd/apidiff"},
	"controller-gen": {dir: "codegen", module: "sigs.k8s.io/controller-tools", pkg: "/cmd/controller-gen"},
	"golangci-lint":  {dir: "lint", module: "github.com/golangci/golangci-lint/v2", pkg: "/cmd/golangci-lint"},
	"helm":           {dir: "helm", module: "helm.sh/helm/v4", pkg: "/cmd/helm"},
	"opm":            {dir: "operator-sdk", module: "github.com/operator-framework/operator-registry", pkg: "/cmd/opm"},
	"operator-sdk":   {dir: "operator-sdk", module: sdkModule, pkg: "/cmd/operator-sdk", versionVar: sdkVersionVar},
	"helm-operator":  {dir: "operator-sdk", module: sdkModule, pkg: "/cmd/helm-operator", versionVar: sdkVersionVar},
}

// prebuilt has the tools that come only from conda-forge: the package of each, and its binary.
var prebuilt = map[string]struct{ pkg, binary string }{
	"cosign": {"cosign==3.0.4", "cosign"},
	"oc":     {"openshift-cli==4.20.2", "oc"},
	"helm3":  {"kubernetes-helm==3.19.0", "helm"},
}

// ErrNoMicromamba says that a tool cannot be installed here.
var ErrNoMicromamba = errors.New("it comes from conda-forge, and micromamba is not on PATH")

// Tool returns the path of kubectl, another Kubernetes program, a prebuilt tool or one pinned
// under hack/. On first use it installs the program in the user's cache, and
// says so on standard error. Several processes may ask at once.
func Tool(ctx context.Context, name string) (string, error) {
	return tool(ctx, name, os.Stderr)
}

func tool(ctx context.Context, name string, progress io.Writer) (string, error) {
	if slices.Contains(kubernetesPrograms, name) {
		dir, err := installKubernetes(ctx, progress)
		return filepath.Join(dir, name), err
	}
	if conda, ok := prebuilt[name]; ok {
		if _, err := exec.LookPath("micromamba"); err != nil {
			return "", fmt.Errorf("%s is unavailable: %w", name, ErrNoMicromamba)
		}
		dir, err := cached(ctx, strings.ReplaceAll(conda.pkg, "==", "-"), progress, func(dir string) error { return installConda(ctx, dir, conda.pkg) })
		return filepath.Join(dir, "bin", conda.binary), err
	}
	p, ok := pins[name]
	if !ok {
		known := slices.Concat(slices.Sorted(maps.Keys(pins)), slices.Sorted(maps.Keys(prebuilt)), kubernetesPrograms)
		return "", fmt.Errorf("no tool %q is pinned: choose from %s", name, strings.Join(known, ", "))
	}
	version, err := p.version()
	if err != nil {
		return "", err
	}
	dir, err := cached(ctx, name+"-"+version, progress, func(dir string) error {
		fmt.Fprintf(progress, "Building %s %s, once; this can take minutes\n", name, version)
		// The tag spares operator-sdk's module a C library, and means nothing to the others.
		args := []string{"build", "-tags=containers_image_openpgp", "-o", filepath.Join(dir, name)}
		if p.versionVar != "" {
			args = append(args, "-ldflags=-X "+p.versionVar+"=v"+version)
		}
		return runIn(ctx, p.moduleDir(), "go", append(args, p.module+p.pkg)...)
	})
	return filepath.Join(dir, name), err
}

func (p pin) moduleDir() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(thisFile), "..", "..", "..", "hack", p.dir)
}

// version is the pinned one, without its "v".
func (p pin) version() (string, error) {
	path := filepath.Join(p.moduleDir(), "go.mod")
	goMod, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	match := regexp.MustCompile(`\s` + regexp.QuoteMeta(p.module) + ` v(\S+)`).FindSubmatch(goMod)
	if match == nil {
		return "", fmt.Errorf("%s does not require %s", path, p.module)
	}
	return string(match[1]), nil
}

// cached returns a directory of the user's cache, which install fills if no call has yet.
func cached(ctx context.Context, key string, progress io.Writer, install func(dir string) error) (string, error) {
	root, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(root, "refit", key)
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	lock, err := lockFile(ctx, dir+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()

	marker := filepath.Join(dir, ".complete")
	if _, err := os.Stat(marker); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	defer tick(progress, key)()
	if err := install(dir); err != nil {
		return "", fmt.Errorf("installing %s: %w", key, err)
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}

// lockFile waits for a lock that lasts until the file is closed or the process ends.
func lockFile(ctx context.Context, path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			return nil, fmt.Errorf("locking %s: %w", path, errors.Join(err, ctx.Err(), file.Close()))
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// tick shows that a long installation is alive, until stop is called.
func tick(progress io.Writer, what string) (stop func()) {
	began, done := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(30 * time.Second):
				fmt.Fprintf(progress, "Still installing %s (%s)\n", what, time.Since(began).Round(time.Second))
			}
		}
	}()
	return func() { done <- struct{}{} }
}

func runIn(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, out)
	}
	return nil
}
