package object

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// packedStatus holds a cached resource's status as JSON text, which takes a fraction of a tree's memory.
// The key is not UTF-8, so no resource can bring it and thereby forge a status.
const packedStatus = "\xffstatus"

// Pack is a cache's transform: it packs the status, and drops the managed fields.
func Pack(cached any) (any, error) {
	if resource, ok := cached.(*unstructured.Unstructured); ok {
		resource.SetManagedFields(nil)
		return WithStatus(resource, StatusJSON(resource)), nil
	}
	return cached, nil
}

// StatusJSON returns a resource's status, packed or not, or an empty object if it has none that is one.
func StatusJSON(resource *unstructured.Unstructured) []byte {
	if status, ok := resource.Object["status"].(map[string]any); ok {
		if encoded, err := json.Marshal(status); err == nil {
			return encoded
		}
	}
	if packed, ok := resource.Object[packedStatus].(string); ok {
		return []byte(packed)
	}
	return []byte("{}")
}

// WithStatus returns a shallow copy of resource with a packed status.
func WithStatus(resource *unstructured.Unstructured, status []byte) *unstructured.Unstructured {
	packed := maps.Clone(resource.Object)
	delete(packed, "status")
	packed[packedStatus] = string(status)
	return &unstructured.Unstructured{Object: packed}
}

// Unpack returns a shallow copy of resource with its status as a tree.
func Unpack(resource *unstructured.Unstructured) *unstructured.Unstructured {
	var status map[string]any
	_ = json.Unmarshal(StatusJSON(resource), &status) // It was encoded from such a tree.
	unpacked := maps.Clone(resource.Object)
	delete(unpacked, packedStatus)
	unpacked["status"] = status
	return &unstructured.Unstructured{Object: unpacked}
}
