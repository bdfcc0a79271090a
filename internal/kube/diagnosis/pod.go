package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// ofPod returns why a pod is not ready or has failed, or the zero Cause. warnings are its events, newest first.
func ofPod(pod *corev1.Pod, warnings []*corev1.Event, now time.Time) Cause {
	if pod.DeletionTimestamp != nil {
		return withKey("is stuck terminating: " + cmp.Or(describeFinalizers(pod), "its node has not confirmed that it has stopped"))
	}
	scheduled := conditionOf(pod, corev1.PodScheduled)
	if scheduled.Status == corev1.ConditionFalse {
		return quoting("cannot be scheduled", scheduled.Message)
	}
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" { // The kubelet evicted or rejected it.
		return quoting("has failed with "+pod.Status.Reason, pod.Status.Message)
	}
	probe := newest(warnings, "Unhealthy")
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if cause := ofContainer(container, probe, now); cause.Found() {
			return cause
		}
	}
	if blocked := newest(warnings, "FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"); blocked != nil && !hasBegun(pod) {
		return quoting("cannot start", blocked.Message)
	}
	if ready := conditionOf(pod, corev1.PodReady); ready.Reason == "ReadinessGatesNotReady" {
		return quoting("waits for a readiness gate", ready.Message)
	}
	for _, container := range pod.Status.InitContainerStatuses {
		if hasSettled(container, now) && !container.Ready {
			return withKey("waits for the init container " + container.Name)
		}
	}
	return Cause{}
}

func describeFinalizers(pod *corev1.Pod) string {
	if len(pod.Finalizers) == 0 {
		return ""
	}
	return "it has the finalizer " + strings.Join(pod.Finalizers, ", ")
}

// settling is how long a container must have run for its last end to be no news.
const settling = 15 * time.Second

func hasSettled(container corev1.ContainerStatus, now time.Time) bool {
	return container.State.Running != nil && now.Sub(container.State.Running.StartedAt.Time) > settling
}

// wasStopped reports whether a container ended as one does that the kubelet stops: cleanly, by SIGKILL or by SIGTERM.
func wasStopped(ended *corev1.ContainerStateTerminated) bool {
	return slices.Contains([]int32{0, 137, 143}, ended.ExitCode)
}

// ofContainer gives the same Key in each phase of a crash loop, and of a pull that is retried. probe may be nil.
func ofContainer(container corev1.ContainerStatus, probe *corev1.Event, now time.Time) Cause {
	waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{})
	ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	if probe != nil && !strings.Contains(probe.InvolvedObject.FieldPath, "{"+container.Name+"}") {
		probe = nil
	}
	if probe != nil && hasSettled(container, now) && lastSeen(probe).After(container.State.Running.StartedAt.Time) {
		ended = nil
	}
	switch {
	case container.Ready:
		return Cause{}
	case strings.Contains(waiting.Reason, "Image"), waiting.Reason == "RegistryUnavailable":
		cause := withKey("cannot pull the image " + container.Image)
		cause.Text += " (" + waiting.Reason + "): " + waiting.Message
		return cause
	case strings.HasSuffix(waiting.Reason, "Error"):
		return quoting("cannot start the container "+container.Name+" ("+waiting.Reason+")", waiting.Message)
	case ended != nil && ended.Reason == "OOMKilled":
		return withKey("runs out of memory: the container " + container.Name + " was OOMKilled")
	case probe != nil && (ended == nil || (wasStopped(ended) && !strings.HasPrefix(probe.Message, "Readiness"))):
		kind, output, _ := strings.Cut(probe.Message, ":")
		cause := withKey("fails a probe of the container " + container.Name)
		cause.Text, cause.Output = cause.Text+": "+kind, output
		return cause
	case ended != nil && (ended.ExitCode != 0 || (container.RestartCount > 0 && waiting.Reason == "CrashLoopBackOff")):
		cause := withKey(fmt.Sprintf("crashes: the container %s ended with exit code %d", container.Name, ended.ExitCode))
		cause.Output, cause.Container = ended.Message, container.Name
		return cause
	default:
		return Cause{}
	}
}

func hasBegun(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(container corev1.ContainerStatus) bool {
		return container.State.Waiting == nil
	})
}

func conditionOf(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// newest returns the first of the events with one of the reasons, or nil.
func newest(events []*corev1.Event, reasons ...string) *corev1.Event {
	if i := slices.IndexFunc(events, func(event *corev1.Event) bool { return slices.Contains(reasons, event.Reason) }); i >= 0 {
		return events[i]
	}
	return nil
}

// SecretsOf lists the Secrets that a pod's containers get.
func SecretsOf(pod *corev1.Pod) []string {
	names := sets.New[string]()
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, variable := range container.Env {
			if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
				names.Insert(from.SecretKeyRef.Name)
			}
		}
		for _, from := range container.EnvFrom {
			if from.SecretRef != nil {
				names.Insert(from.SecretRef.Name)
			}
		}
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Secret != nil {
			names.Insert(volume.Secret.SecretName)
		}
		for _, source := range ptr.Deref(volume.Projected, corev1.ProjectedVolumeSource{}).Sources {
			if source.Secret != nil {
				names.Insert(source.Secret.Name)
			}
		}
	}
	return sets.List(names)
}
