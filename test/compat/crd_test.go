package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/pkg/upgrade"
	"github.com/refit-operator/refit/test/internal/harness"
)

const crdFile = "manifests/crd/refit.dev_chartreleases.yaml"

func TestTheCRDOnlyGrows(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		released, current := readCRD(t, r.source(t)), readCRD(t, harness.Root())
		if err := upgrade.CheckCRD(released, current); err != nil {
			t.Error(err)
		}
		for _, lost := range sets.List(conveniences(released).Difference(conveniences(current))) {
			t.Errorf("the CRD no longer has %s", lost)
		}
	})
}

// conveniences returns what users rely on besides the validation, which CheckCRD compares: names, columns and defaults.
func conveniences(crd *apiextensionsv1.CustomResourceDefinition) sets.Set[string] {
	names, all := crd.Spec.Names, sets.New[string]()
	for _, name := range slices.Concat([]string{names.Plural, names.Singular}, names.ShortNames, names.Categories) {
		all.Insert("the name " + name)
	}
	for _, version := range crd.Spec.Versions {
		for _, column := range version.AdditionalPrinterColumns {
			all.Insert(fmt.Sprintf("the column %s of %s, from %s", column.Name, version.Name, column.JSONPath))
		}
		all.Insert(defaultsIn(version.Name, version.Schema.OpenAPIV3Schema)...)
	}
	return all
}

func defaultsIn(path string, schema *apiextensionsv1.JSONSchemaProps) (defaults []string) {
	if schema.Default != nil {
		defaults = append(defaults, fmt.Sprintf("the default %s for %s", schema.Default.Raw, path))
	}
	if schema.Items != nil {
		defaults = append(defaults, defaultsIn(path+"[]", schema.Items.Schema)...)
	}
	for name, property := range schema.Properties {
		defaults = append(defaults, defaultsIn(path+"."+name, &property)...)
	}
	return defaults
}

func readCRD(t *testing.T, root string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, crdFile))
	must(t, err)
	crd := &apiextensionsv1.CustomResourceDefinition{}
	must(t, yaml.UnmarshalStrict(content, crd))
	return crd
}
