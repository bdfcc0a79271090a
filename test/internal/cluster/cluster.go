// Package cluster runs a real Kubernetes control plane with simulated nodes on
// loopback, without root or Docker. Tests, benchmarks and the demo share it.
//
// No container runs. A pod turns ready after Options.PodStartDelay and goes
// about 300 ms after its deletion; one that does not restart always, such as a
// Job's, then succeeds. BehaviourAnnotation changes that. Every PVC binds,
// whatever its class: "standard" is the default and allows expansion, "fixed"
// does not.
//
// With Options.RealNode, containers do run: see RealNode.
package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options configure Start. The zero value is ready for use.
type Options struct {
	// Dir holds the cluster's data and logs, and outlives it. The default is a
	// temporary directory that Stop removes.
	Dir string
	// Nodes is the number of simulated nodes, 3 by default.
	Nodes int
	// PodStartDelay is how long a scheduled pod takes to start, 1s by default.
	PodStartDelay time.Duration
	// RealNode gives the cluster one real node in place of the simulated ones.
	// Where none can run, Start's error wraps ErrNoRealNode.
	RealNode bool
	// Progress receives a line for each step. By default only installing a
	// missing binary is reported, on standard error.
	Progress io.Writer
}

// Cluster is a running control plane. Its processes die with the calling one.
type Cluster struct {
	// Config is the administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file that holds Config.
	Kubeconfig string
	// Node is nil without Options.RealNode.
	Node *RealNode

	opts      Options
	binaries  map[string]string
	authority *authority
	client    kubernetes.Interface
	audit     auditLog

	mu         sync.Mutex
	components map[string]component
	cleanups   []func()
}

// Start installs any missing binary and returns once pods can be created.
// The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	opts.Nodes = cmp.Or(opts.Nodes, 3)
	opts.PodStartDelay = cmp.Or(opts.PodStartDelay, time.Second)
	c := &Cluster{opts: opts, binaries: map[string]string{}, components: map[string]component{}}

	began := time.Now()
	steps := []func(context.Context) error{
		c.installBinaries, c.prepareDir, c.startEgress, c.startAPIServer,
		c.startControllers, c.startSimulatedNodes, c.startStorage, c.awaitControllers,
	}
	nodes := fmt.Sprintf("%d simulated nodes", opts.Nodes)
	if opts.RealNode {
		steps = []func(context.Context) error{
			c.installRealNode, c.installBinaries, c.prepareDir, c.startEgress, c.startAPIServer,
			c.startControllers, c.startRealNode, c.startStorage, c.awaitControllers,
		}
		nodes = "a real node"
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			c.Stop()
			return nil, fmt.Errorf("starting the test cluster: %w", err)
		}
	}
	c.report("The cluster is ready with %s after %s", nodes, time.Since(began).Round(100*time.Millisecond))
	return c, nil
}

// Stop ends the cluster. It may be called more than once.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
	c.cleanups = nil
	clear(c.components)
}

// RestartAPIServer kills the API server and returns once its successor is ready
// at the same address.
func (c *Cluster) RestartAPIServer(ctx context.Context) error { return c.restart(ctx, apiServer) }

// RestartControllerManager kills the controller manager and starts another.
func (c *Cluster) RestartControllerManager(ctx context.Context) error {
	return c.restart(ctx, controllerManager)
}

// RestartScheduler kills the scheduler and starts another.
func (c *Cluster) RestartScheduler(ctx context.Context) error { return c.restart(ctx, scheduler) }

// SnapshotEtcd copies etcd's data, which should be at rest. restore goes back to that, and restarts the API server.
func (c *Cluster) SnapshotEtcd() (restore func(context.Context) error, err error) {
	data, snapshot := c.path(etcdDataDir), c.path("etcd-snapshot")
	return func(ctx context.Context) error {
		c.mu.Lock()
		defer c.mu.Unlock()
		store, server := c.components[etcd], c.components[apiServer]
		server.Kill()
		store.Kill()
		if err := errors.Join(os.RemoveAll(data), os.Rename(snapshot, data), c.run(etcd, store.args...), c.run(apiServer, server.args...)); err != nil {
			return err
		}
		return c.await(ctx, "the API server", c.apiServerReady)
	}, os.CopyFS(snapshot, os.DirFS(data))
}

func (c *Cluster) restart(ctx context.Context, binary string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, ok := c.components[binary]
	if !ok {
		return errors.New("the test cluster is stopped")
	}
	old.Kill()
	if err := c.run(binary, old.args...); err != nil {
		return err
	}
	return c.await(ctx, "the API server", c.apiServerReady)
}

// Kubectl runs kubectl as the administrator and returns its standard output.
// An error includes its standard error.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.binaries[kubectl], args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path("kubectl-cache"), "KUBERC=off")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

func (c *Cluster) installBinaries(ctx context.Context) (err error) {
	names := append([]string{etcd}, kubernetesPrograms...)
	if !c.opts.RealNode {
		names = append(names, kwok)
	}
	for _, name := range names {
		if c.binaries[name], err = tool(ctx, name, c.installProgress()); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) installProgress() io.Writer { return cmp.Or(c.opts.Progress, io.Writer(os.Stderr)) }

func (c *Cluster) prepareDir(context.Context) (err error) {
	if c.opts.Dir == "" {
		c.opts.Dir, err = c.tempDir()
		return err
	}
	if c.opts.Dir, err = filepath.Abs(c.opts.Dir); err != nil {
		return err
	}
	// A directory may be used again, but each cluster starts empty.
	for _, stale := range []string{etcdDataDir, auditLogFile} {
		if err := os.RemoveAll(c.path(stale)); err != nil {
			return err
		}
	}
	return os.MkdirAll(c.opts.Dir, 0o700)
}

func (c *Cluster) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "refit-cluster-")
	if err == nil {
		c.onStop(func() { _ = os.RemoveAll(dir) })
	}
	return dir, err
}

func (c *Cluster) onStop(cleanup func()) { c.cleanups = append(c.cleanups, cleanup) }

func (c *Cluster) path(name string) string { return filepath.Join(c.opts.Dir, name) }

func (c *Cluster) write(name string, data []byte) error {
	return os.WriteFile(c.path(name), data, 0o600)
}

func (c *Cluster) report(format string, args ...any) {
	if c.opts.Progress != nil {
		fmt.Fprintf(c.opts.Progress, format+"\n", args...)
	}
}
