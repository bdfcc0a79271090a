package upgrade

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

func crdWithVersions(names ...string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	crd.Name = "widgets.example.com"
	for _, name := range names {
		crd.Spec.Versions = append(crd.Spec.Versions, crdVersion{Name: name, Served: true})
	}
	return crd
}

func crdWithSpec(t *testing.T, text string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	var spec schema
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	crd := crdWithVersions("v1")
	crd.Spec.Versions[0].Schema = &apiextensionsv1.CustomResourceValidation{
		OpenAPIV3Schema: &schema{Properties: map[string]schema{"spec": spec}},
	}
	return crd
}

func TestCheckStoredVersions(t *testing.T) {
	live := crdWithVersions("v1alpha1", "v1beta1", "v1")
	live.Status.StoredVersions = []string{"v1beta1", "v1"}
	if err := CheckStoredVersions(live, crdWithVersions("v1beta1", "v1")); err != nil {
		t.Error(err)
	}
	if err := CheckStoredVersions(live, crdWithVersions("v1")); !strings.Contains(fmt.Sprint(err), "widgets.example.com would lose v1beta1,") {
		t.Errorf("got %v", err)
	}
}

func TestIsCRDDowngrade(t *testing.T) {
	for _, tt := range []struct {
		live, next string
		want       bool
	}{
		{"v1beta1 v1", "v1beta1", true},
		{"v10", "v2", true},
		{"v1", "v2alpha1", true},
		{"v1alpha1", "v1beta1", false},
		{"v1 v1beta1", "v1", false},
		{"v1", "", false},
	} {
		if got := IsCRDDowngrade(crdWithVersions(strings.Fields(tt.live)...), crdWithVersions(strings.Fields(tt.next)...)); got != tt.want {
			t.Errorf("%s to %s: got %v", tt.live, tt.next, got)
		}
	}
}

func TestCheckCRDSchemas(t *testing.T) {
	for _, tt := range []struct {
		old, next, finding string
		reversible         bool // Going from next back to old is compatible.
	}{
		{"properties: {a: {}}", "", "v1.spec.a: field removed", true},
		{"", "required: [a]", "v1.spec.a: now required", true},
		{"type: string", "type: integer", "type changed from string to integer", false},
		{"nullable: true, x-kubernetes-preserve-unknown-fields: true", "type: string", "type changed from any to string", true},
		{"minimum: 1", "minimum: 2", "minimum tightened from 1 to 2", true},
		{"maximum: 2", "maximum: 1", "maximum tightened from 2 to 1", true},
		{"maximum: 2", "maximum: 2, exclusiveMaximum: true", "now exclusive", true},
		{"minLength: 0", "minLength: 1", "minLength of 1 added", true},
		{"", "multipleOf: 2", "multiple of 2", true},
		{"items: {}", "items: {maxLength: 5}", "v1.spec[*]: maxLength of 5 added", true},
		{"additionalProperties: {}", "additionalProperties: {maxItems: 5}", "v1.spec.*: maxItems", true},
		{"additionalProperties: {}", "", "additional properties", true},
		{"enum: [a, b]", "enum: [a]", `enum value "b" removed`, true},
		{"", "enum: [a]", "enum added", true},
		{"", "pattern: a", "pattern", true},
		{"pattern: a", "pattern: b", "pattern", false},
		{"", "format: date", "format", true},
		{"", "x-kubernetes-validations: [{rule: self == oldSelf}]", "CEL rule", true},
		{"", "oneOf: [{required: [a]}]", "oneOf", true},
		{"nullable: true", "", "nullable", true},
		{"x-kubernetes-preserve-unknown-fields: true", "", "unknown fields", true},
		{"", "x-kubernetes-list-type: set", "list type", false},
	} {
		old, next := crdWithSpec(t, tt.old), crdWithSpec(t, tt.next)
		if err := CheckCRD(old, next); !strings.Contains(fmt.Sprint(err), tt.finding) {
			t.Errorf("{%s} to {%s}: got %v; want %q", tt.old, tt.next, err, tt.finding)
		}
		if err := CheckCRD(next, old); (err == nil) != tt.reversible {
			t.Errorf("{%s} back to {%s}: got %v", tt.next, tt.old, err)
		}
		if err := CheckCRD(next, next); err != nil {
			t.Errorf("{%s} unchanged: %v", tt.next, err)
		}
	}
}

func TestCheckCRDAllowsGrowth(t *testing.T) {
	old := crdWithSpec(t, "description: a, x-kubernetes-validations: [{rule: r, message: a}]")
	next := crdWithSpec(t, "description: b, x-kubernetes-validations: [{rule: r, message: b}], properties: {new: {required: [a]}}")
	next.Spec.Versions = append(next.Spec.Versions, crdVersion{Name: "v2"})
	if err := CheckCRD(old, next); err != nil {
		t.Error(err)
	}
}

func TestCheckCRDListsEveryFinding(t *testing.T) {
	old, next := crdWithVersions("v1", "v2"), crdWithVersions("v2")
	old.Spec.Scope, next.Spec.Scope = apiextensionsv1.NamespaceScoped, apiextensionsv1.ClusterScoped
	next.Spec.Versions[0].Served = false
	text := fmt.Sprint(CheckCRD(old, next))
	for _, want := range []string{"from Namespaced to Cluster", "v1: version removed", "v2: version no longer served"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from %s", want, text)
		}
	}
}
