package target

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/kube/object"
)

// MayAdopt says whether an object that is not the release's may become so.
func (t *Target) MayAdopt(ctx context.Context, live *unstructured.Unstructured) bool {
	isCRD := live.GroupVersionKind().GroupKind() == object.CRD
	adoptsAny := t.Release.Spec.Adopt == v1alpha1.AdoptUnowned
	helmName, _ := helmstorage.Of(live)
	controller, former := metav1.GetControllerOf(live), object.FormerOwnerOf(live)
	switch owner := object.OwnerOf(live); {
	case IsOLMs(live):
		return false
	case !owner.IsZero():
		// CRDs outlive their release, and somebody must go on upgrading them.
		return (isCRD || adoptsAny) && t.hasLetGo(ctx, owner, live)
	case helmName != "":
		return t.isHelms(live)
	case controller != nil && controller.UID != t.Release.UID:
		return false
	case former == t.Release.Owner, isCRD && !former.IsZero():
		return true
	default:
		// Helm does not say whose the objects of crds/ and of hooks are.
		return adoptsAny || (t.Release.Adopts() && (isCRD || helmstorage.IsHook(live)))
	}
}

// MayDelete reports whether live is the release's, or is deleted with it although it is still Helm's.
// An adoption that was asked for can be called off by deleting the release. A packaged one cannot.
func (t *Target) MayDelete(live *unstructured.Unstructured) bool {
	calledOff := t.Release.Deleting && t.Release.Packaged == nil
	return object.OwnerOf(live) == t.Release.Owner || (!calledOff && t.isHelms(live))
}

// isHelms reports whether live belongs to the Helm release that this one adopts.
func (t *Target) isHelms(live *unstructured.Unstructured) bool {
	name, namespace := helmstorage.Of(live)
	return t.Release.Adopts() && object.OwnerOf(live).IsZero() && name == t.Release.Name() && namespace == t.Release.Namespace()
}

// hasLetGo reports whether a release is gone, or was deployed without an object that bears its marks. It is false whenever it is in doubt.
func (t *Target) hasLetGo(ctx context.Context, owner object.Owner, live *unstructured.Unstructured) bool {
	ref := object.Ref{APIVersion: owner.Group + "/v1", Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
	resource, err := t.Local.As("").Get(ctx, t.Local.APIs().Current(ref))
	if resource == nil {
		return err == nil
	}
	status := object.Part[v1alpha1.ChartReleaseStatus](resource.Object["status"])
	listed := slices.ContainsFunc(status.Inventory, func(child v1alpha1.Child) bool {
		return object.Ref(child.ObjectReference).Key() == object.RefOf(live).Key()
	})
	wasApplied := live.GetAnnotations()[object.AnnotationIntent] != "" // Its stored revisions are in no inventory either.
	return wasApplied && !listed && len(status.History) > 0 && status.History[0].Phase == v1alpha1.PhaseDeployed
}

// IsOLMs reports whether either generation of OLM manages obj.
func IsOLMs(obj metav1.Object) bool {
	for key := range obj.GetLabels() {
		if key == "olm.managed" || key == "olm.owner" || strings.HasPrefix(key, "operators.coreos.com/") || strings.HasPrefix(key, "olm.operatorframework.io/owner") {
			return true
		}
	}
	return false
}
