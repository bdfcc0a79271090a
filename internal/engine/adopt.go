package engine

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/kube/object"
)

func (p *pass) adopts() bool {
	return p.Spec.Adopt == v1alpha1.AdoptHelmRelease || p.Spec.Adopt == v1alpha1.AdoptUnowned
}

// mayAdopt says whether an object that is not the release's may become so.
func (p *pass) mayAdopt(ctx context.Context, live *unstructured.Unstructured) bool {
	isCRD := live.GroupVersionKind().GroupKind() == object.CRD
	helmName, _ := helmstorage.Of(live)
	controller := metav1.GetControllerOf(live)
	switch owner := object.OwnerOf(live); {
	case plan.IsOLMs(live):
		return false
	case !owner.IsZero():
		// CRDs outlive their release, and somebody must go on upgrading them.
		return (isCRD || p.Spec.Adopt == v1alpha1.AdoptUnowned) && p.isGone(ctx, owner)
	case helmName != "":
		return p.isHelms(live)
	case controller != nil && controller.UID != p.UID:
		return false
	default:
		// Helm does not say whose the objects of crds/ and of hooks are.
		return p.Spec.Adopt == v1alpha1.AdoptUnowned || (p.adopts() && (isCRD || helmstorage.IsHook(live)))
	}
}

// isHelms reports whether live belongs to the Helm release that this one adopts.
func (p *pass) isHelms(live *unstructured.Unstructured) bool {
	name, namespace := helmstorage.Of(live)
	return p.adopts() && object.OwnerOf(live).IsZero() && name == p.releaseName() && namespace == p.targetNamespace()
}

// mayRemove reports whether live is the release's, or goes with it although it is still Helm's.
// An adoption that was asked for can be called off by deleting the release. A packaged one cannot.
func (p *pass) mayRemove(live *unstructured.Unstructured) bool {
	return object.OwnerOf(live) == p.Owner || ((!p.Deleting || p.Packaged != nil) && p.isHelms(live))
}

// isGone is false whenever it is in doubt.
func (p *pass) isGone(ctx context.Context, owner object.Owner) bool {
	ref := object.Ref{APIVersion: owner.Group + "/v1", Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
	release, err := p.engine.Local.As("").Get(ctx, p.engine.Local.APIs().Current(ref))
	return release == nil && err == nil
}
