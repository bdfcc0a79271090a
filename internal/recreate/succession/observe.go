package succession

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// Observe reads the scene for a new workload, which is as it is in the cluster.
func Observe(ctx context.Context, client kube.Client, pvcs storage.Reader, next *unstructured.Unstructured, old []Workload) (scene Scene, err error) {
	scene = Scene{New: Workload{Unstructured: next}, Old: old}
	scene.New.Pods, err = handover.PodsOf(ctx, client, next)
	if err != nil {
		return scene, err
	}
	for _, workload := range old {
		shared, err := storage.SharedPVCs(ctx, pvcs, workload.Unstructured, next)
		if err != nil {
			return scene, err
		}
		scene.PVCs = append(scene.PVCs, shared...)
	}
	scene.OverQuota, err = isOverQuota(ctx, client, scene.New)
	return scene, err
}

// isOverQuota goes by a Deployment's conditions. The other kinds have only events, which outlast their cause.
func isOverQuota(ctx context.Context, client kube.Client, workload Workload) (bool, error) {
	status := object.Part[appsv1.DeploymentStatus](workload.Object["status"])
	if workload.GroupVersionKind().GroupKind() == object.Deployment {
		return slices.ContainsFunc(status.Conditions, func(condition appsv1.DeploymentCondition) bool {
			return condition.Type == appsv1.DeploymentReplicaFailure && wantsRoom(condition.Message)
		}), nil
	}
	replicas, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
	onNodes, _, _ := unstructured.NestedInt64(workload.Object, "status", "desiredNumberScheduled")
	if len(workload.Pods) >= int(replicas+onNodes) {
		return false, nil
	}
	events, err := client.EventsOf(ctx, workload)
	if apierrors.IsForbidden(err) {
		return false, nil
	}
	return slices.ContainsFunc(events, func(event *corev1.Event) bool {
		overtaken := slices.ContainsFunc(workload.Pods, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(event.LastTimestamp.Time) })
		return wantsRoom(event.Message) && !overtaken
	}), err
}

// wantsRoom reports whether a message says that a pod would fit a quota if others left.
func wantsRoom(message string) bool {
	shortage := fault.ShortageIn(message)
	return shortage != nil && !shortage.Hopeless()
}
