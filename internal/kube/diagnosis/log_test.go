package diagnosis

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTheLogIsThatOfTheRunThatCrashed(t *testing.T) {
	ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	for name, c := range map[string]struct {
		policy   corev1.RestartPolicy
		state    corev1.ContainerState
		restarts int32
		want     run
	}{
		"not restarted ever": {corev1.RestartPolicyNever, ended, 0, currentRun},
		"about to restart":   {corev1.RestartPolicyAlways, ended, 0, firstRun},
		"ended again":        {corev1.RestartPolicyAlways, ended, 2, currentRun},
		"backing off":        {corev1.RestartPolicyAlways, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}, 2, previousRun},
		"running again":      {corev1.RestartPolicyOnFailure, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, 1, previousRun},
	} {
		pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: c.policy}, Status: corev1.PodStatus{
			InitContainerStatuses: []corev1.ContainerStatus{{Name: "app", State: c.state, RestartCount: c.restarts}},
			ContainerStatuses:     []corev1.ContainerStatus{{Name: "other"}},
		}}
		if got := crashedRun(pod, "app"); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
