package handover

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// statefulSet hands pods over as a DaemonSet does. It also grows the PVCs, and
// replaces the pods that the new controller would leave as they are. Orphaning
// frees the PVCs too, so they survive a retention policy of Delete.
type statefulSet struct{ daemonSet }

func (statefulSet) check(ctx context.Context, client kube.Client, old, next *unstructured.Unstructured) error {
	if err := checkClaimTemplates(old, next); err != nil {
		return err
	}
	return checkGrowth(ctx, client, next)
}

func (s statefulSet) vacate(ctx context.Context, h *Handover, m *mover) error {
	if m.doomed != nil {
		if err := h.growWhatCan(ctx, m); err != nil {
			return err
		}
	}
	return s.daemonSet.vacate(ctx, h, m)
}

// growWhatCan reports a rejection and goes on. The user has consented to it, or no dry run could
// show it, as when a quota has room for each PVC but not for all.
func (h *Handover) growWhatCan(ctx context.Context, m *mover) error {
	all, err := growPVCs(ctx, h.Client, m.next)
	if err != nil {
		return fault.Rejected(m.Ref, err)
	}
	for _, growth := range all {
		h.Grown(growth)
	}
	return nil
}

func (statefulSet) finish(ctx context.Context, h *Handover, m *mover) error {
	set, err := object.As[appsv1.StatefulSet](m.live)
	if err != nil {
		return err
	}
	pods := rolling(set, m.pods)
	misfit := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return lacksVolume(set, pod) })
	outdated := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return isOutdated(set, pod) })
	// A pod that lacks a volume blocks the controller, lowest ordinal first.
	// Otherwise it rolls outdated pods itself, and two must not be deleted at once.
	if misfit < 0 && !outdated {
		slices.Reverse(pods) // As in a rolling update.
		misfit = slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.Subdomain != set.Spec.ServiceName })
	}
	if misfit < 0 {
		if err := h.awaitRollout(ctx, m); err != nil || (len(m.Changes) == 0 && !m.Recovered) {
			return err
		}
		return h.growWhatCan(ctx, m) // A PVC may have been bound, or the chart changed, since the old StatefulSet was deleted.
	}
	if canSpare(set, m.pods, pods[misfit]) {
		if err := DeletePod(ctx, h.Client, pods[misfit]); err != nil {
			return err
		}
	}
	return fault.Polling(slowPoll, "the pods of %s to be replaced one at a time; %s is next once all are ready", m.Ref, pods[misfit].Name)
}

// rolling returns, by ordinal, the pods that the update strategy lets be replaced.
func rolling(set *appsv1.StatefulSet, pods []*corev1.Pod) []*corev1.Pod {
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil
	}
	first := 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.Partition != nil {
		first += int(*update.Partition)
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return ordinalOf(pod) < first })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return ordinalOf(a) - ordinalOf(b) })
	return pods
}

// canSpare reports whether taking pod away leaves all the others serving.
func canSpare(set *appsv1.StatefulSet, pods []*corev1.Pod, pod *corev1.Pod) bool {
	unavailable := func(other *corev1.Pod) bool {
		return other != pod && (other.DeletionTimestamp != nil || !podutils.IsPodAvailable(other, set.Spec.MinReadySeconds, metav1.Now()))
	}
	observed := set.Status.ObservedGeneration >= set.Generation && metav1.IsControlledBy(pod, set)
	return observed && (!isReady(pod) || len(pods) >= int(*set.Spec.Replicas) && !slices.ContainsFunc(pods, unavailable))
}

func isOutdated(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.UpdateRevision
}

func lacksVolume(set *appsv1.StatefulSet, pod *corev1.Pod) bool {
	return slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		return !slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool {
			claim := volume.PersistentVolumeClaim
			return volume.Name == template.Name && claim != nil && claim.ClaimName == template.Name+"-"+pod.Name
		})
	})
}

func ordinalOf(pod *corev1.Pod) int {
	ordinal, err := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:])
	if err != nil {
		return -1
	}
	return ordinal
}

// Unstick deletes a StatefulSet's outdated pods that Kubernetes would wait for for ever: those that crash, or were
// not ready before since, when the revision began. After a failed revision, any that it left unready is one of those.
func Unstick(ctx context.Context, client kube.Client, ref object.Ref, since time.Time, afterFailure bool) error {
	live, err := client.Get(ctx, ref)
	if live == nil {
		return err
	}
	set, err := object.As[appsv1.StatefulSet](live)
	if err != nil || set.Status.ObservedGeneration < set.Generation {
		return err
	}
	if set.CreationTimestamp.After(since) {
		since = set.CreationTimestamp.Time // Its predecessor made pods until then.
	}
	pods, failed := kube.ListAs[corev1.Pod](ctx, client, object.Pod, ref.Namespace, asSelector(*set.Spec.Selector))
	if apierrors.IsForbidden(failed) && !afterFailure {
		return nil // Most upgrades need no help.
	}
	for _, pod := range rolling(set, pods) {
		if metav1.IsControlledBy(pod, set) && !isReady(pod) && isOutdated(set, pod) && !pod.CreationTimestamp.After(since) &&
			(afterFailure || Crashes(pod) || !unreadySince(pod).After(since)) {
			failed = fault.Worst(failed, DeletePod(ctx, client, pod))
		}
	}
	return failed
}

// Crashes reports whether one of a pod's containers keeps failing.
func Crashes(pod *corev1.Pod) bool {
	return slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(container corev1.ContainerStatus) bool {
		return container.State.Waiting != nil && container.State.Waiting.Reason == "CrashLoopBackOff"
	})
}

func unreadySince(pod *corev1.Pod) time.Time {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.LastTransitionTime.Time
		}
	}
	return pod.CreationTimestamp.Time
}
