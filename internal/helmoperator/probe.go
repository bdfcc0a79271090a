package helmoperator

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// StatusProbe is a merge patch whose dry run shows whether a CRD stores the engine's status fields.
func StatusProbe() []byte {
	patch, _ := json.Marshal(map[string]v1alpha1.ChartReleaseStatus{"status": { // A struct of text and numbers always encodes.
		History: []v1alpha1.Revision{{StartedAt: metav1.Now()}}, Inventory: []v1alpha1.Child{{}},
	}})
	return patch
}

// KeptProbe reads the server's answer to StatusProbe.
func KeptProbe(answer *unstructured.Unstructured) bool {
	history, _, _ := unstructured.NestedSlice(answer.Object, "status", "history")
	inventory, _, _ := unstructured.NestedSlice(answer.Object, "status", "inventory")
	return len(history) > 0 && len(inventory) > 0
}
