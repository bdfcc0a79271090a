package node

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	operatorNamespace = "refit-system"
	// greedyTemplate takes memory until its process ends.
	greedyTemplate = `{{ $text := "x" }}{{ range until 64 }}{{ $text = print $text $text }}{{ end }}`
)

// operatorPod waits until the operator has one pod, which is ready.
func operatorPod(c *harness.Case) *corev1.Pod {
	c.T.Helper()
	var pods corev1.PodList
	c.Eventually("the operator's pod", func() error {
		if err := c.Client.List(c.T.Context(), &pods, client.InNamespace(operatorNamespace)); err != nil {
			return err
		}
		if len(pods.Items) != 1 {
			return fmt.Errorf("there are %d", len(pods.Items))
		}
		if status := pods.Items[0].Status; !slices.ContainsFunc(status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.Ready }) {
			return fmt.Errorf("it has %+v", status)
		}
		return nil
	})
	return &pods.Items[0]
}

// Only a worker process can end at its memory limit and leave the operator running.
func TestRenderWorkersRunInTheReadOnlyContainer(t *testing.T) {
	c := begin(t)
	before := operatorPod(c)
	if !ptr.Deref(before.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem, false) {
		t.Fatal("the operator's container is not read-only")
	}
	c.Release("greedy", specOf(c, "greedy", struct{}{}))
	c.Stalled("greedy", v1alpha1.ReasonLimitExceeded, "512 MiB")
	c.Deploy("empty", specOf(c, "web", web{}))
	if was, is := before.Status.ContainerStatuses[0], operatorPod(c).Status.ContainerStatuses[0]; is.ContainerID != was.ContainerID {
		t.Errorf("the operator restarted: %+v", is)
	}
}
