// Package v1alpha1 holds the ChartRelease API.
//
// +kubebuilder:object:generate=true
// +groupName=refit.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "refit.dev", Version: "v1alpha1"}

// ChartReleaseKind is the kind of a ChartRelease.
const ChartReleaseKind = "ChartRelease"

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &ChartRelease{}, &ChartReleaseList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
