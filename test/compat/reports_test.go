package compat

import (
	"cmp"
	"go/types"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/test/internal/harness"
)

// This finds the fields that are seldom printed or stored. The takeover test compares what really is.
func TestTheFieldsOfReportsAndStoredTypesStay(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		promised, current := reportsIn(loadSource(t, r.source(t))), reportsIn(loadSource(t, harness.Root()))
		if len(promised) == 0 || len(current) == 0 {
			t.Fatalf("the release seems to have %d reports, and the checkout %d", len(promised), len(current))
		}
		for name, fields := range promised {
			t.Logf("%s has %d fields", name, fields.Len())
			// Types may be renamed and moved, so a report's successor is the one that lacks the least.
			successor := slices.MinFunc(slices.Collect(maps.Values(current)), func(a, b sets.Set[string]) int {
				return cmp.Compare(fields.Difference(a).Len(), fields.Difference(b).Len())
			})
			for _, field := range sets.List(fields.Difference(successor)) {
				t.Errorf("the release's %s has lost %s", name, field)
			}
		}
	})
}

// reportsIn returns the JSON fields of each type that -o json prints or that is stored in a Secret, by the type's name.
// A report names its format, and that of `refit version` the version of Go. Revisions and journals have a salt.
func reportsIn(s *source) map[string]sets.Set[string] {
	reports := map[string]sets.Set[string]{}
	for _, pkg := range s.packages {
		for _, name := range pkg.Scope().Names() {
			declared, isType := pkg.Scope().Lookup(name).(*types.TypeName)
			if !isType || declared.IsAlias() {
				continue
			}
			fields := sets.New(declaredFields("", declared.Type(), nil)...)
			if fields.HasAny(".format (string)", ".goVersion (string)", ".seed.salt (string)", ".moves[].ref.name (string)") {
				reports[pkg.Name()+"."+name] = fields
			}
		}
	}
	return reports
}

// declaredFields returns the path and JSON type of each value that a Go type encodes. Untagged fields, which no report has, are left out.
func declaredFields(path string, of types.Type, enclosing []types.Type) (fields []string) {
	encodesItself, _, _ := types.LookupFieldOrMethod(of, true, nil, "MarshalJSON")
	if encodesItself != nil || slices.Contains(enclosing, of) {
		return []string{path + " (any)"}
	}
	enclosing = append(slices.Clone(enclosing), of)
	declared := of
	switch of := of.Underlying().(type) {
	case *types.Pointer:
		return declaredFields(path, of.Elem(), enclosing)
	case *types.Slice:
		return declaredFields(path+"[]", of.Elem(), enclosing)
	case *types.Map:
		return declaredFields(path+".*", of.Elem(), enclosing)
	case *types.Struct:
		for i := range of.NumFields() {
			name, _, _ := strings.Cut(reflect.StructTag(of.Tag(i)).Get("json"), ",")
			switch field := of.Field(i); {
			case name == "" && field.Embedded():
				fields = append(fields, declaredFields(path, field.Type(), enclosing)...)
			case name != "" && name != "-" && field.Exported():
				fields = append(fields, declaredFields(path+"."+name, field.Type(), enclosing)...)
			}
		}
		return fields
	case *types.Basic:
		if of.Info()&types.IsNumeric != 0 {
			return []string{path + " (number)"}
		}
		return append(enumValues(path, declared), path+" ("+of.Name()+")")
	default:
		return []string{path + " (any)"}
	}
}

// enumValues returns the constants that are declared with a string type.
func enumValues(path string, of types.Type) (values []string) {
	named, isNamed := of.(*types.Named)
	if !isNamed {
		return nil
	}
	scope := named.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if value, isConstant := scope.Lookup(name).(*types.Const); isConstant && types.Identical(value.Type(), of) {
			values = append(values, path+" = "+value.Val().ExactString())
		}
	}
	return values
}
