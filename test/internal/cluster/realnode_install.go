package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/refit-operator/refit/test/internal/process"
)

// ErrNoRealNode means that this machine or this user cannot run a real node.
var ErrNoRealNode = errors.New("no real node can run here")

// realNodeEnv is "skip" to start no real node, or "require" to fail the tests that would be skipped without one.
const realNodeEnv = "REFIT_REAL_NODE"

// RealNodeRequired reports whether tests must fail on ErrNoRealNode.
func RealNodeRequired() bool { return os.Getenv(realNodeEnv) == "require" }

// Change runtimeKey with either list, so that older caches are not used.
const runtimeKey = "container-runtime-1"

var (
	runtimePackages = []string{"containerd", "runc", "containernetworking-plugins", "nftables", "iproute2"}
	runtimeBinaries = []string{"containerd", "containerd-shim-runc-v2", "ctr", "runc", "bridge", "host-local", "loopback", "nft", "ip"}
)

func (c *Cluster) installRealNode(ctx context.Context) error {
	switch mode := os.Getenv(realNodeEnv); mode {
	case "", "require":
		return c.prepareNodeDir(ctx)
	case "skip":
		return fmt.Errorf("%w: %s is skip", ErrNoRealNode, realNodeEnv)
	default:
		return fmt.Errorf("%s is %q: set it to require or skip, or unset it", realNodeEnv, mode)
	}
}

// prepareNodeDir fills a directory with the node's binaries. They are copies, as the node may not read the user's cache.
func (c *Cluster) prepareNodeDir(ctx context.Context) error {
	// TMPDIR may be closed to the node too.
	dir, err := os.MkdirTemp("/tmp", "refit-node-")
	if err != nil {
		return err
	}
	c.onStop(func() { _ = os.RemoveAll(dir) })
	c.Node = &RealNode{dir: dir}
	if err := c.Node.probe("mount -t tmpfs tmpfs /run"); err != nil {
		return fmt.Errorf("%w: it needs user namespaces, and for a user other than root also newuidmap and a range in /etc/subuid: %w", ErrNoRealNode, err)
	}
	for _, install := range []func(context.Context) (string, error){c.installKubelet, c.installRuntime} {
		installed, err := install(ctx)
		if err != nil {
			return err
		}
		if err := os.CopyFS(dir, os.DirFS(filepath.Join(installed, "node"))); err != nil {
			return err
		}
	}
	if err := c.Node.probe("ip link add probe type bridge; ip link add type veth; nft add table ip probe"); err != nil {
		return fmt.Errorf("%w: it needs a kernel with bridges, veth and nftables: %w", ErrNoRealNode, err)
	}
	return nil
}

// probe runs a script in namespaces like the node's.
func (n *RealNode) probe(script string) error {
	if err := process.ShareWithIsolated(n.dir); err != nil {
		return err
	}
	log := n.path("probe.log")
	defer func() { _ = os.Remove(log) }()
	started, err := n.command("bash", "-ec", script).Start(log)
	if err != nil {
		return err
	}
	<-started.Exited
	if err := started.Stop(); err != nil {
		return fmt.Errorf("%w: %s", err, strings.TrimSpace(started.Log()))
	}
	return nil
}

func requireOnPath(binary, provides string) error {
	if _, err := exec.LookPath(binary); err != nil {
		return fmt.Errorf("%w: %s is not on PATH, and it installs %s", ErrNoRealNode, binary, provides)
	}
	return nil
}

func (c *Cluster) installKubelet(ctx context.Context) (string, error) {
	if err := requireOnPath("micromamba", "the kubelet"); err != nil {
		return "", err
	}
	version, err := kubernetesVersion(true)
	if err != nil {
		return "", err
	}
	return cached(ctx, "kubelet-"+version, c.installProgress(), func(dir string) error {
		fmt.Fprintf(c.installProgress(), "Installing the kubelet and kube-proxy %s from conda-forge, once\n", version)
		prefix := filepath.Join(dir, "conda")
		if err := installConda(ctx, prefix, "kubernetes-node=="+version); err != nil {
			return err
		}
		return errors.Join(keep(dir, "bin", filepath.Join(prefix, "bin", "kubelet"), filepath.Join(prefix, "bin", "kube-proxy")), os.RemoveAll(prefix))
	})
}

// installRuntime unpacks the distribution's packages, with the libraries that the machine lacks. That takes no root.
func (c *Cluster) installRuntime(ctx context.Context) (string, error) {
	if err := requireOnPath("apt-get", "containerd"); err != nil {
		return "", err
	}
	return cached(ctx, runtimeKey, c.installProgress(), func(dir string) error {
		fmt.Fprintf(c.installProgress(), "Unpacking the packages %s, once\n", strings.Join(runtimePackages, ", "))
		apt := filepath.Join(dir, "apt")
		root, err := unpackPackages(ctx, apt, runtimePackages)
		if err != nil {
			return err
		}
		for _, name := range runtimeBinaries {
			// iproute2 has a bridge too, so the CNI plugins come first.
			found := glob(root, "usr/lib/cni/"+name, "usr/*bin/"+name, "*bin/"+name)
			if len(found) == 0 {
				return fmt.Errorf("the packages have no %s", name)
			}
			if err := keep(dir, "bin", found[0]); err != nil {
				return err
			}
		}
		return errors.Join(keep(dir, "lib", glob(root, "usr/lib/*/*.so.*", "lib/*/*.so.*")...), os.RemoveAll(apt))
	})
}

// unpackPackages keeps all of apt's state in dir, and returns the root of the packages' files.
func unpackPackages(ctx context.Context, dir string, packages []string) (string, error) {
	for _, needed := range []string{"lists", "archives"} {
		if err := os.MkdirAll(filepath.Join(dir, needed, "partial"), 0o750); err != nil {
			return "", err
		}
	}
	private := []string{
		"--yes", "-o", "Dir::State::Lists=" + filepath.Join(dir, "lists"), "-o", "Dir::Cache=" + dir,
		"-o", "Debug::NoLocking=true", "-o", "Acquire::Retries=3",
	}
	for _, args := range [][]string{{"update"}, append([]string{"install", "--download-only", "--reinstall", "--no-install-recommends"}, packages...)} {
		if err := runIn(ctx, "", "apt-get", slices.Concat(private, args)...); err != nil {
			return "", err
		}
	}
	root := filepath.Join(dir, "root")
	for _, archive := range glob(dir, "archives/*.deb") {
		if err := runIn(ctx, "", "dpkg-deb", "--extract", archive, root); err != nil {
			return "", err
		}
	}
	return root, nil
}

// glob returns the regular files below root that match, in the order of the patterns. It follows links.
func glob(root string, patterns ...string) (files []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(root, pattern)) // The patterns are well formed.
		for _, match := range matches {
			if info, err := os.Stat(match); err == nil && info.Mode().IsRegular() {
				files = append(files, match)
			}
		}
	}
	return files
}

// keep puts files in the part of a cache entry that each node gets a copy of.
func keep(entry, subdir string, files ...string) error {
	dir := filepath.Join(entry, "node", subdir)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for _, file := range files {
		target, err := filepath.EvalSymlinks(file)
		if err != nil {
			return err
		}
		if err := os.Link(target, filepath.Join(dir, filepath.Base(file))); err != nil {
			return err
		}
	}
	return nil
}
