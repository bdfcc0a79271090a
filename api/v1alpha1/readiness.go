package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Readiness says what an install or upgrade waits for.
type Readiness struct {
	// DisableWait counts every object as ready once it is written. Hooks are
	// still waited for.
	// +optional
	DisableWait bool `json:"disableWait,omitempty"`

	// StableFor is how long an install or upgrade must stay ready before it
	// counts as deployed. A container that crashes in that time fails it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	StableFor *metav1.Duration `json:"stableFor,omitempty"`

	// Ignore lists objects that count as ready once they are written.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Ignore []ObjectSelector `json:"ignore,omitempty"`

	// HealthCheckExprs say in CEL when the objects of a kind are ready.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	HealthCheckExprs []HealthCheck `json:"healthCheckExprs,omitempty"`
}

// ObjectSelector selects objects of the release.
type ObjectSelector struct {
	// Kind is the objects' kind.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Name limits it to one object.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`
}

// HealthCheck has CEL expressions over an object's top-level fields, such as
// status. They are tried in the order inProgress, failed, current, and the first
// that is true decides. If none is, the object is in progress.
type HealthCheck struct {
	// APIVersion is the kind's group and version. The rule holds for every
	// version of the group.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion"`

	// Kind is the objects' kind.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// Current is true for an object that is ready.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Current string `json:"current"`

	// InProgress is true for an object that is not ready yet.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	InProgress string `json:"inProgress,omitempty"`

	// Failed is true for an object that has given up.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Failed string `json:"failed,omitempty"`
}
