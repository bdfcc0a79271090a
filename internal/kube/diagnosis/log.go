package diagnosis

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/internal/kube"
)

// run says which of a container's two logs is that of its crash.
type run int

const (
	currentRun run = iota
	previousRun
	// firstRun is the current run until the kubelet restarts the container, which it does at once.
	firstRun
)

func crashedRun(pod *corev1.Pod, name string) run {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch {
		case container.Name != name:
		case container.State.Terminated == nil:
			return previousRun
		case container.RestartCount == 0 && pod.Spec.RestartPolicy != corev1.RestartPolicyNever:
			return firstRun
		}
	}
	return currentRun
}

// Log returns the end of what the container wrote in the run that crashed.
func (c Cause) Log(ctx context.Context, client kube.Client) (string, error) {
	crashed := crashedRun(c.Pod, c.Container)
	log, err := client.LogTail(ctx, c.Pod, c.Container, crashed == previousRun)
	if crashed == firstRun {
		// If there is no previous run even now, log was that of the first.
		if previous, err := client.LogTail(ctx, c.Pod, c.Container, true); err == nil {
			return previous, nil
		}
	}
	return log, err
}
