package helmstorage

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Objects returns the objects of the release's manifest, with the namespaces that it gives.
func (r *Release) Objects() (refs []object.Ref) {
	for _, content := range r.contents() {
		refs = append(refs, object.RefOf(content))
	}
	return refs
}

// HasObjects reports whether the release's manifest has just these objects, in any order.
func (r *Release) HasObjects(rendered []manifest.Object) bool {
	var ours, helms []string
	for _, obj := range rendered {
		if strings.Contains(obj.Template, "/templates/") { // Helm does not record those of crds/.
			ours = append(ours, obj.Hash())
		}
	}
	contents := r.contents()
	manifest.KeepPortsReachable(contents)
	for _, content := range contents {
		if _, err := manifest.Normalize(content); err != nil {
			return false
		}
		obj, err := manifest.Encode("", content)
		if err != nil {
			return false
		}
		helms = append(helms, obj.Hash())
	}
	slices.Sort(ours)
	slices.Sort(helms)
	return slices.Equal(slices.Compact(ours), slices.Compact(helms))
}

func (r *Release) contents() (contents []*unstructured.Unstructured) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(r.Manifest))
	for {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return contents // Helm applied this manifest, so only its end fails to parse.
		}
		var document any
		if utiljson.Unmarshal(raw, &document) == nil {
			contents = append(contents, flatten(document)...)
		}
	}
}

// flatten returns the items of a List, or else the document itself if it is an object.
func flatten(document any) (contents []*unstructured.Unstructured) {
	fields, _ := document.(map[string]any)
	content := &unstructured.Unstructured{Object: fields}
	if items, isList := fields["items"].([]any); isList && strings.HasSuffix(content.GetKind(), "List") {
		for _, item := range items {
			contents = append(contents, flatten(item)...)
		}
	} else if content.GetKind() != "" && content.GetName() != "" {
		contents = append(contents, content)
	}
	return contents
}
