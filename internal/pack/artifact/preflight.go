package artifact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schemaProps = apiextensionsv1.JSONSchemaProps

// RejectedByOLMv1 lists the changes of a CRD that are harmless to its resources, and that the preflight of OLM v1 rejects all the same.
// That allows only new fields, new values of an enum, looser bounds, fewer required fields and other descriptions, and nothing at all beneath a map.
// upgrade.CheckCRD finds the harmful changes.
func RejectedByOLMv1(released, next *apiextensionsv1.CustomResourceDefinition) (changes []string) {
	for _, before := range released.Spec.Versions {
		for _, after := range next.Spec.Versions {
			if before.Name == after.Name && before.Schema != nil && after.Schema != nil {
				changes = append(changes, rejectedChanges("", *before.Schema.OpenAPIV3Schema, *after.Schema.OpenAPIV3Schema)...)
			}
		}
	}
	return changes
}

func rejectedChanges(path string, before, after schemaProps) (changes []string) {
	if change := rejectedChange(before, after); change != "" {
		return []string{cmp.Or(strings.TrimPrefix(path, "."), "the root") + " " + change}
	}
	for _, name := range slices.Sorted(maps.Keys(before.Properties)) {
		if field, kept := after.Properties[name]; kept {
			changes = append(changes, rejectedChanges(path+"."+name, before.Properties[name], field)...)
		} else {
			changes = append(changes, strings.TrimPrefix(path+"."+name, ".")+" is no longer described")
		}
	}
	if before.Items != nil && before.Items.Schema != nil && after.Items != nil && after.Items.Schema != nil {
		changes = append(changes, rejectedChanges(path+"[]", *before.Items.Schema, *after.Items.Schema)...)
	}
	return changes
}

// rejectedChange looks at one field, without its own fields and items.
func rejectedChange(before, after schemaProps) string {
	switch {
	case before.Type != after.Type:
		return "changes its type"
	case len(before.Enum) > 0 && len(after.Enum) == 0:
		return "drops its enum"
	case before.Pattern != after.Pattern:
		return "changes or drops its pattern"
	case !sameJSON(before.AdditionalProperties, after.AdditionalProperties):
		return "is a map whose values change their schema"
	case !sameJSON(withoutAllowed(before), withoutAllowed(after)):
		return "changes its validation"
	default:
		return ""
	}
}

func withoutAllowed(p schemaProps) schemaProps {
	p.Properties, p.Items, p.Description, p.Enum, p.Required = nil, nil, "", nil, nil
	p.Minimum, p.MinLength, p.MinItems, p.MinProperties = nil, nil, nil, nil
	p.Maximum, p.MaxLength, p.MaxItems, p.MaxProperties = nil, nil, nil, nil
	return p
}

// sameJSON takes a schema that was made for the same as one that was read.
func sameJSON[T any](a, b T) bool {
	first, _ := json.Marshal(a) // Schemas always encode.
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}
