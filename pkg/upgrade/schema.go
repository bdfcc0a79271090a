package upgrade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

type schema = apiextensionsv1.JSONSchemaProps

// findings collects incompatible changes, each as "<path>: <what changed>".
type findings []string

func (f *findings) add(path, format string, args ...any) {
	*f = append(*f, path+": "+fmt.Sprintf(format, args...))
}

func (f *findings) compareSchema(path string, old, next *schema) {
	if takesAnything(*next) || (old.Type == "object" && !old.Nullable && takesAnyObject(*next)) {
		return
	}
	if was, is := typeOf(old), typeOf(next); was != is {
		f.add(path, "type changed from %s to %s", was, is)
		return
	}
	f.compareBounds(path, old, next)
	f.compareEnum(path, old.Enum, next.Enum)
	f.compareRules(path, old, next)
	f.compareShape(path, old, next)
	f.compareFields(path, old, next)
	if old.Items != nil && old.Items.Schema != nil && next.Items != nil && next.Items.Schema != nil {
		f.compareSchema(path+"[*]", old.Items.Schema, next.Items.Schema)
	}
}

// takesAnything is true of the schema that neither rejects nor prunes any value.
func takesAnything(s schema) bool {
	return equality.Semantic.DeepEqual(s, schema{Description: s.Description, Nullable: true, XPreserveUnknownFields: new(true)})
}

func takesAnyObject(s schema) bool {
	return equality.Semantic.DeepEqual(s, schema{Description: s.Description, Type: "object", XPreserveUnknownFields: new(true)})
}

func typeOf(s *schema) string {
	if s.XIntOrString {
		return "int-or-string"
	}
	return cmp.Or(s.Type, "any")
}

func (f *findings) compareFields(path string, old, next *schema) {
	for _, name := range next.Required {
		if !slices.Contains(old.Required, name) {
			f.add(path+"."+name, "now required")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old.Properties)) {
		was := old.Properties[name]
		if is, kept := next.Properties[name]; kept {
			f.compareSchema(path+"."+name, &was, &is)
		} else {
			f.add(path+"."+name, "field removed")
		}
	}
	switch was, is := mapValues(old), mapValues(next); {
	case was != nil && is != nil:
		f.compareSchema(path+".*", was, is)
	case was != nil && !keepsUnknown(next):
		f.add(path, "additional properties no longer allowed")
	}
}

// mapValues returns the schema of a map's values, or nil if s is not a map.
func mapValues(s *schema) *schema {
	switch extra := s.AdditionalProperties; {
	case extra != nil && extra.Schema != nil:
		return extra.Schema
	case extra != nil && extra.Allows:
		return &schema{}
	default:
		return nil
	}
}

func keepsUnknown(s *schema) bool { return ptr.Deref(s.XPreserveUnknownFields, false) }

func (f *findings) compareBounds(path string, old, next *schema) {
	compareBound(f, path, "minimum", lower, old.Minimum, next.Minimum)
	compareBound(f, path, "maximum", upper, old.Maximum, next.Maximum)
	compareBound(f, path, "minLength", lower, nonZero(old.MinLength), nonZero(next.MinLength))
	compareBound(f, path, "maxLength", upper, old.MaxLength, next.MaxLength)
	compareBound(f, path, "minItems", lower, nonZero(old.MinItems), nonZero(next.MinItems))
	compareBound(f, path, "maxItems", upper, old.MaxItems, next.MaxItems)
	compareBound(f, path, "minProperties", lower, nonZero(old.MinProperties), nonZero(next.MinProperties))
	compareBound(f, path, "maxProperties", upper, old.MaxProperties, next.MaxProperties)
	if next.ExclusiveMinimum && !old.ExclusiveMinimum && ptr.Equal(old.Minimum, next.Minimum) {
		f.add(path, "minimum is now exclusive")
	}
	if next.ExclusiveMaximum && !old.ExclusiveMaximum && ptr.Equal(old.Maximum, next.Maximum) {
		f.add(path, "maximum is now exclusive")
	}
	if next.MultipleOf != nil && !ptr.Equal(old.MultipleOf, next.MultipleOf) {
		f.add(path, "must now be a multiple of %v", *next.MultipleOf)
	}
}

// nonZero drops a least size of zero, which bounds nothing.
func nonZero(size *int64) *int64 {
	if ptr.Deref(size, 0) == 0 {
		return nil
	}
	return size
}

// side is the direction in which a bound tightens.
type side int

const (
	lower side = +1
	upper side = -1
)

func compareBound[N int64 | float64](f *findings, path, name string, tighter side, old, next *N) {
	switch {
	case next == nil:
	case old == nil:
		f.add(path, "%s of %v added", name, *next)
	case side(cmp.Compare(*next, *old)) == tighter:
		f.add(path, "%s tightened from %v to %v", name, *old, *next)
	}
}

func (f *findings) compareEnum(path string, old, next []apiextensionsv1.JSON) {
	if len(next) == 0 {
		return
	}
	if len(old) == 0 {
		f.add(path, "enum added")
	}
	for _, was := range old {
		if !slices.ContainsFunc(next, func(is apiextensionsv1.JSON) bool { return slices.Equal(is.Raw, was.Raw) }) {
			f.add(path, "enum value %s removed", was.Raw)
		}
	}
}

// compareRules covers the constraints for which "looser" cannot be decided:
// each may be dropped, but neither added nor changed.
func (f *findings) compareRules(path string, old, next *schema) {
	if next.Pattern != "" && next.Pattern != old.Pattern {
		f.add(path, "pattern %q added or changed", next.Pattern)
	}
	if next.Format != "" && next.Format != old.Format {
		f.add(path, "format %q added or changed", next.Format)
	}
	for _, is := range next.XValidations {
		if !slices.ContainsFunc(old.XValidations, func(was apiextensionsv1.ValidationRule) bool {
			return was.Rule == is.Rule && ptr.Deref(was.OptionalOldSelf, false) == ptr.Deref(is.OptionalOldSelf, false)
		}) {
			f.add(path, "CEL rule %q added or changed", is.Rule)
		}
	}
	f.compareJunctor(path, "allOf", old.AllOf, next.AllOf)
	f.compareJunctor(path, "anyOf", old.AnyOf, next.AnyOf)
	f.compareJunctor(path, "oneOf", old.OneOf, next.OneOf)
	if next.Not != nil && !equality.Semantic.DeepEqual(old.Not, next.Not) {
		f.add(path, "not added or changed")
	}
}

func (f *findings) compareJunctor(path, name string, old, next []schema) {
	if len(next) > 0 && !equality.Semantic.DeepEqual(old, next) {
		f.add(path, "%s added or changed", name)
	}
}

// compareShape covers how the server prunes and merges a value.
func (f *findings) compareShape(path string, old, next *schema) {
	if old.Nullable && !next.Nullable {
		f.add(path, "no longer nullable")
	}
	if keepsUnknown(old) && !keepsUnknown(next) {
		f.add(path, "unknown fields no longer preserved")
	}
	if next.XEmbeddedResource && !old.XEmbeddedResource {
		f.add(path, "must now be a Kubernetes object")
	}
	if was, is := ptr.Deref(old.XListType, "atomic"), ptr.Deref(next.XListType, "atomic"); was != is {
		f.add(path, "list type changed from %s to %s", was, is)
	} else if !slices.Equal(old.XListMapKeys, next.XListMapKeys) {
		f.add(path, "list keys changed from %v to %v", old.XListMapKeys, next.XListMapKeys)
	}
}
