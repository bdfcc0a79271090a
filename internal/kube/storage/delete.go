package storage

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const controllerPoll = 200 * time.Millisecond

// Delete deletes the object that v was made for and what that owns, but for its PVCs.
// It does nothing to an object that stays, or whose deletion has begun.
func (v Verdict) Delete(ctx context.Context, client kube.Client, live *unstructured.Unstructured, release object.Owner, dependents metav1.DeletionPropagation) error {
	if v.Stays != "" || live.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := v.Detach(ctx, client, live, release); err != nil {
		return err
	}
	return client.Retry(ctx, live, func(now *unstructured.Unstructured) error {
		return client.Delete(ctx, object.RefOf(now), now, dependents)
	})
}

// Detach keeps the garbage collector from deleting PVCs along with the object that v was made for.
// Those of an object that stays are only marked as the release's.
func (v Verdict) Detach(ctx context.Context, client kube.Client, live *unstructured.Unstructured, release object.Owner) (failed error) {
	var from types.UID
	if v.Stays == "" {
		from, failed = live.GetUID(), retainPVCs(ctx, client, live)
	}
	if failed != nil {
		return failed
	}
	for _, pvc := range v.pvcs {
		failed = fault.Worst(failed, detach(ctx, client, pvc, from, release))
	}
	return failed
}

// retainPVCs returns a Wait until a StatefulSet's controller no longer makes the set or its pods the owners of PVCs.
func retainPVCs(ctx context.Context, client kube.Client, live *unstructured.Unstructured) error {
	set, ref := setOf(live), object.RefOf(live)
	wait := fault.Polling(controllerPoll, "%s to let go of its PVCs", ref)
	switch {
	case set.deletesPVCs():
		retain := appsv1.RetainPersistentVolumeClaimRetentionPolicyType
		policy := appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: retain, WhenScaled: retain}
		return cmp.Or(client.Retry(ctx, live, func(now *unstructured.Unstructured) error {
			_, err := client.Patch(ctx, ref, now, kube.Patch{Spec: map[string]any{"persistentVolumeClaimRetentionPolicy": policy}})
			return err
		}), wait)
	case len(set.Spec.VolumeClaimTemplates) > 0 && !set.isObserved():
		return wait
	default:
		return nil
	}
}

// detach also notes whose the PVC was, as far as that is allowed, so that an uninstall knows that the release has data.
func detach(ctx context.Context, client kube.Client, pvc *corev1.PersistentVolumeClaim, from types.UID, release object.Owner) error {
	ref := object.NewRef(object.PVC, pvc.Namespace, pvc.Name)
	others := slices.DeleteFunc(slices.Clone(pvc.OwnerReferences), func(reference metav1.OwnerReference) bool {
		return from != "" && (reference.UID == from || isPod(reference))
	})
	attached := len(others) < len(pvc.OwnerReferences)
	var patch kube.PatchMetadata
	if attached {
		patch.OwnerReferences = others
	}
	if object.OwnerOf(pvc).IsZero() && object.FormerOwnerOf(pvc) != release {
		patch.Annotations = map[string]*string{object.AnnotationFormerOwner: new(release.String())}
	} else if !attached {
		return nil
	}
	_, err := client.Patch(ctx, ref, pvc, kube.Patch{Metadata: patch})
	if err = fault.Rejected(ref, err); !attached && fault.ReasonOf(err) != "" {
		return nil
	}
	return err
}
