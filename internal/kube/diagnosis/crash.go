package diagnosis

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// CrashSince returns a container of a workload that has ended after a time, or the zero Cause. It may be running again.
func CrashSince(ctx context.Context, client kube.Client, ref object.Ref, since time.Time) (Cause, error) {
	ctx = kube.WithBoundedAnswers(ctx)
	live, err := client.Get(ctx, ref)
	if live == nil {
		return Cause{}, err
	}
	pods, err := podsOf(ctx, client, live)
	for _, pod := range pods {
		if cause := crashOf(pod, since); cause.Found() {
			return cause, nil
		}
	}
	return Cause{}, err
}

// crashOf disregards a pod that is being deleted or was evicted, whose containers were told to end.
func crashOf(pod *corev1.Pod, since time.Time) Cause {
	if pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning {
		return Cause{}
	}
	for _, container := range pod.Status.ContainerStatuses {
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		if ended == nil || !ended.FinishedAt.After(since) {
			continue
		}
		cause := withKey(fmt.Sprintf("Pod %s crashed: the container %s ended with exit code %d (%s)", pod.Name, container.Name, ended.ExitCode, cmp.Or(ended.Reason, "Error")))
		cause.Output, cause.Pod, cause.Container = ended.Message, pod, container.Name
		return cause
	}
	return Cause{}
}
