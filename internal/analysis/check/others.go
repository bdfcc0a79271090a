package check

import (
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// others lists the immutable fields of kinds without a recreate strategy. The
// operator learns of these from the API server, but a check has no cluster.
var others = map[schema.GroupKind][]string{
	object.PVC:          {"/spec/accessModes", "/spec/storageClassName", "/spec/volumeMode", "/spec/volumeName", "/spec/selector"},
	object.CRD:          {"/spec/scope", "/spec/names/kind"},
	object.ReplicaSet:   {"/spec/selector"},
	object.RuntimeClass: {"/handler"},
	{Group: "networking.k8s.io", Kind: "IngressClass"}: {"/spec/controller"},
	{Group: "storage.k8s.io", Kind: "CSIDriver"}:       {"/spec/attachRequired", "/spec/volumeLifecycleModes"},
}

// otherChanges reports a field only if both renderings set it: otherwise it depends on what the server filled in.
func otherChanges(before, after *unstructured.Unstructured) (changes []immutable.Change) {
	kind := after.GroupVersionKind().GroupKind()
	if immutable.Knows(kind) {
		return nil
	}
	for _, path := range others[kind] {
		field := fields.ParsePointer(path)
		from, _ := field.Get(before.Object)
		to, _ := field.Get(after.Object)
		if from != nil && to != nil && !reflect.DeepEqual(from, to) {
			changes = append(changes, immutable.Change{Field: field.String(), From: show(from), To: show(to)})
		}
	}
	return changes
}

func show(value any) string {
	text, _ := json.Marshal(value) // It was decoded from JSON.
	return string(text)
}
