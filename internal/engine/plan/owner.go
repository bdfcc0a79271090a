package plan

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/kube/object"
)

// describeOwner says whose a foreign object is, and how to get past it.
func describeOwner(live *unstructured.Unstructured) (owner, remedy string) {
	const rename = "delete it or give the release another name"
	if release := object.OwnerOf(live); !release.IsZero() {
		return release.Describe(), "give this release another name or, if that release is gone, set spec.adopt: Unowned"
	}
	if IsOLMs(live) {
		return "OLM", rename
	}
	if name, namespace := helmstorage.Of(live); name != "" {
		return fmt.Sprintf("the Helm release %s/%s", namespace, name), "to take that release over, use its name and set spec.adopt: HelmRelease"
	}
	if controller := metav1.GetControllerOf(live); controller != nil {
		return controller.Kind + " " + controller.Name, rename
	}
	owner = "no release"
	if managers := live.GetManagedFields(); len(managers) > 0 {
		owner += " (it was written by " + managers[0].Manager + ")"
	}
	return owner, "set spec.adopt: Unowned to take it over, or " + rename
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
