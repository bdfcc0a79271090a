package manifest

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

var serverMetadata = []string{"creationTimestamp", "resourceVersion", "uid", "generation", "managedFields", "selfLink"}

// Normalize rewrites a rendered object in place so that applying it means what
// creating it meant to Helm 3. It returns what the chart's author should know.
func Normalize(content *unstructured.Unstructured) (warnings []string, err error) {
	delete(content.Object, "status")
	for _, name := range serverMetadata {
		unstructured.RemoveNestedField(content.Object, "metadata", name)
	}
	warnings = fields.Normalize(content)
	switch content.GroupVersionKind().GroupKind() {
	case object.Secret:
		foldStringData(content.Object)
	case object.ClusterRole:
		if content.Object["aggregationRule"] != nil {
			delete(content.Object, "rules") // The aggregation controller fills them in.
		}
	}
	return warnings, checkMetadata(content)
}

// foldStringData moves stringData into data. The server would, but then nobody
// owns those keys, and one that the chart drops stays.
func foldStringData(secret map[string]any) {
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		text, isText := value.(string)
		if !isText {
			continue // The API server will reject it.
		}
		if unstructured.SetNestedField(secret, base64.StdEncoding.EncodeToString([]byte(text)), "data", key) == nil {
			delete(plain, key)
		}
	}
	if plain != nil && len(plain) == 0 {
		delete(secret, "stringData")
	}
}

// checkMetadata rejects labels and annotations that adding Refit's own would silently drop.
func checkMetadata(content *unstructured.Unstructured) error {
	for _, section := range []string{"labels", "annotations"} {
		value, present := fields.Pointer{"metadata", section}.Get(content.Object)
		entries, isMap := value.(map[string]any)
		if present && !isMap {
			return fmt.Errorf("metadata.%s is not a map", section)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if _, isText := entries[key].(string); !isText {
				return fmt.Errorf("metadata.%s[%q] is not a string: quote it", section, key)
			}
		}
	}
	return nil
}
