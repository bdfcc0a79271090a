package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// ownershipConflict returns a Stall that names the owner of an object which the release may not take.
func ownershipConflict(live *unstructured.Unstructured) error {
	ref := object.RefOf(live)
	owner, remedy := describeOwner(live)
	return &fault.Stall{
		Reason: v1alpha1.ReasonOwnershipConflict, Object: ref, Cause: fmt.Errorf("%s exists and belongs to %s", ref, owner), Remedy: fault.Remedy{Kind: remedy},
	}
}

// describeOwner says whose a foreign object is, and how to get past it.
func describeOwner(live *unstructured.Unstructured) (string, fault.RemedyKind) {
	helmName, helmNamespace := helmstorage.Of(live)
	controller, managers := metav1.GetControllerOf(live), live.GetManagedFields()
	switch release := object.OwnerOf(live); {
	case !release.IsZero():
		return release.Describe(), fault.AdoptFromRelease
	case target.IsOLMs(live):
		return "OLM", fault.Rename
	case helmName != "":
		return fmt.Sprintf("the Helm release %s/%s", helmNamespace, helmName), fault.AdoptFromHelm
	case controller != nil:
		return controller.Kind + " " + controller.Name, fault.Rename
	case len(managers) > 0:
		return "no release (it was written by " + managers[0].Manager + ")", fault.AdoptUnowned
	default:
		return "no release", fault.AdoptUnowned
	}
}
