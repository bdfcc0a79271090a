package cluster

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/test/internal/process"
	"github.com/refit-operator/refit/test/internal/registry"
)

// These addresses exist only in the real node's network namespace.
const (
	realNodeIP       = "198.19.0.1"
	realPodRange     = "198.18.0.0/16"
	realServiceRange = "198.19.128.0/17"
	realAPIServiceIP = "198.19.128.1"
)

const (
	realNodeName = "real-node"
	agentPackage = "github.com/refit-operator/refit/test/internal/cluster/agent"
)

//go:embed realnode
var realNodeFiles embed.FS

// RealNode is a kubelet, containerd and kube-proxy in an unprivileged user namespace. The control plane
// and the caller stay outside: Dial leads into the node's network, and only what Expose opens leads out.
//
// There is no DNS, no network policy engine and no cgroup. A volume is a directory in the node's memory,
// in which only a container's root can write.
type RealNode struct {
	// Registry has the same host for the caller and for the node, which can reach no other, and pulls the images of ghcr.io from it.
	Registry *registry.Registry

	dir string
	// stopped is closed when the cluster stops.
	stopped chan struct{}
}

func (c *Cluster) startRealNode(ctx context.Context) (err error) {
	c.report("Starting containerd, the kubelet and kube-proxy")
	n := c.Node
	n.stopped = make(chan struct{})
	c.onStop(func() { close(n.stopped) })
	if n.Registry, err = registry.Start(); err != nil {
		return err
	}
	c.onStop(n.Registry.Stop)
	err = errors.Join(n.configure(ctx), writeKubeconfig(n.path("kubeconfig"), c.componentConfig(realNodeName)), process.ShareWithIsolated(n.dir))
	if err != nil {
		return err
	}
	if err := c.supervise(realNodeName, n.command("bash", "boot.sh")); err != nil {
		return err
	}
	for _, address := range []string{strings.TrimPrefix(c.Config.Host, "https://"), n.Registry.Host} {
		err := c.await(ctx, "the node's network", func(ctx context.Context) error {
			_, err := n.Expose(ctx, address)
			return err
		})
		if err != nil {
			return err
		}
	}
	return c.await(ctx, "the real node", c.realNodeReady)
}

// configure builds the agent, makes it the pods' sandbox image, and writes the settings.
func (n *RealNode) configure(ctx context.Context) error {
	agent, err := registry.Build(ctx, n.path("bin"), agentPackage)
	if err != nil {
		return err
	}
	pause, err := n.Registry.PushBinary(ctx, agent, "pause")
	if err != nil {
		return err
	}
	values := struct{ Name, IP, PodRange, PauseImage, Registry string }{realNodeName, realNodeIP, realPodRange, pause, n.Registry.Host}
	for _, file := range template.Must(template.ParseFS(realNodeFiles, "realnode/*")).Templates() {
		var content bytes.Buffer
		if err := errors.Join(file.Execute(&content, values), os.WriteFile(n.path(file.Name()), content.Bytes(), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) realNodeReady(ctx context.Context) error {
	node, err := c.client.CoreV1().Nodes().Get(ctx, realNodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return c.Node.reach(ctx, realAPIServiceIP+":443") // That takes kube-proxy.
		}
	}
	return fmt.Errorf("its conditions are %v", node.Status.Conditions)
}

// Kill sends SIGKILL to a pod's running containers. Deleting the pod would let them shut down in order.
func (n *RealNode) Kill(ctx context.Context, pod *corev1.Pod) error {
	killed := false
	for _, container := range pod.Status.ContainerStatuses {
		if container.State.Running == nil {
			continue
		}
		err := runIn(ctx, "", n.path("bin/ctr"), "--address", n.path("containerd.sock"), "--namespace", "k8s.io",
			"tasks", "kill", "--signal", "SIGKILL", strings.TrimPrefix(container.ContainerID, "containerd://"))
		if err != nil {
			return err
		}
		killed = true
	}
	if !killed {
		return fmt.Errorf("the pod %s has no running container", pod.Name)
	}
	return nil
}

func (n *RealNode) command(argv ...string) process.Command {
	return process.Command{Argv: argv, Dir: n.dir, Isolated: true, Env: []string{
		"PATH=" + n.path("bin") + ":/usr/sbin:/usr/bin:/sbin:/bin", "LD_LIBRARY_PATH=" + n.path("lib"), "HOME=" + n.dir,
	}}
}

func (n *RealNode) path(name string) string { return filepath.Join(n.dir, name) }
