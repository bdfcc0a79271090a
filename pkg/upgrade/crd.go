package upgrade

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/version"
)

// CheckStoredVersions returns an error if next drops a version in which,
// by live's status.storedVersions, objects may still be stored.
func CheckStoredVersions(live, next *apiextensionsv1.CustomResourceDefinition) error {
	dropped := slices.DeleteFunc(slices.Clone(live.Status.StoredVersions), func(name string) bool {
		return findVersion(next, name) != nil
	})
	if len(dropped) == 0 {
		return nil
	}
	return fmt.Errorf("CustomResourceDefinition %s would lose %s, in which objects may still be stored: "+
		"keep that in spec.versions, or rewrite every object in a storage version that stays and then remove it from status.storedVersions",
		live.Name, strings.Join(dropped, ", "))
}

// IsCRDDowngrade reports whether next's highest version is below live's
// highest, in Kubernetes' order: v2, v1, v1beta1, v1alpha1.
func IsCRDDowngrade(live, next *apiextensionsv1.CustomResourceDefinition) bool {
	if len(live.Spec.Versions) == 0 || len(next.Spec.Versions) == 0 {
		return false
	}
	return compareVersions(slices.MaxFunc(next.Spec.Versions, compareVersions), slices.MaxFunc(live.Spec.Versions, compareVersions)) < 0
}

// CheckCRD returns an error that lists every way in which next could reject
// or lose an object that old accepts, or break a client of old.
//
// It is strict. What it cannot show to be harmless, such as a rewritten
// pattern or CEL rule, is a finding.
func CheckCRD(old, next *apiextensionsv1.CustomResourceDefinition) error {
	var found findings
	if old.Spec.Scope != next.Spec.Scope {
		found.add("spec.scope", "changed from %s to %s", old.Spec.Scope, next.Spec.Scope)
	}
	if old.Spec.Names.Kind != next.Spec.Names.Kind {
		found.add("spec.names.kind", "changed from %s to %s", old.Spec.Names.Kind, next.Spec.Names.Kind)
	}
	for i := range old.Spec.Versions {
		was := &old.Spec.Versions[i]
		found.compareVersion(was, findVersion(next, was.Name))
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("CustomResourceDefinition %s is not compatible with its predecessor; undo these changes or make them in a new API version:\n  %s",
		old.Name, strings.Join(found, "\n  "))
}

type crdVersion = apiextensionsv1.CustomResourceDefinitionVersion

func (f *findings) compareVersion(old, next *crdVersion) {
	switch {
	case !old.Served && !old.Storage:
		return
	case next == nil:
		f.add(old.Name, "version removed")
		return
	case old.Served && !next.Served:
		f.add(old.Name, "version no longer served")
	}
	if hasStatus(old) && !hasStatus(next) {
		f.add(old.Name, "status subresource removed")
	}
	f.compareSchema(old.Name, schemaOf(old), schemaOf(next))
}

func hasStatus(v *crdVersion) bool { return v.Subresources != nil && v.Subresources.Status != nil }

func schemaOf(v *crdVersion) *schema {
	if v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
		return &schema{}
	}
	return v.Schema.OpenAPIV3Schema
}

func findVersion(crd *apiextensionsv1.CustomResourceDefinition, name string) *crdVersion {
	for i := range crd.Spec.Versions {
		if crd.Spec.Versions[i].Name == name {
			return &crd.Spec.Versions[i]
		}
	}
	return nil
}

func compareVersions(a, b crdVersion) int {
	return version.CompareKubeAwareVersionStrings(a.Name, b.Name)
}
