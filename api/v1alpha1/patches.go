package v1alpha1

// Patch is one of kustomize's patches.
type Patch struct {
	// Patch is a strategic merge patch or a JSON 6902 patch, in YAML or JSON.
	// +required
	// +kubebuilder:validation:MinLength=1
	Patch string `json:"patch"`

	// Target selects the objects. A strategic merge patch without one applies to
	// the object that it names.
	// +optional
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget selects the objects that match all of its fields.
type PatchTarget struct {
	// Group is a regular expression for the whole API group.
	// +optional
	Group string `json:"group,omitempty"`

	// Version is a regular expression for the whole API version.
	// +optional
	Version string `json:"version,omitempty"`

	// Kind is a regular expression for the whole kind.
	// +optional
	Kind string `json:"kind,omitempty"`

	// Namespace is a regular expression for the whole namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// Name is a regular expression for the whole name.
	// +optional
	Name string `json:"name,omitempty"`

	// LabelSelector is written as for kubectl --selector.
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`

	// AnnotationSelector is the same for annotations.
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Image is an entry of kustomize's images.
type Image struct {
	// Name is the image as the chart writes it, without tag and digest.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Name string `json:"name"`

	// NewName replaces the name.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	NewName string `json:"newName,omitempty"`

	// NewTag replaces the tag.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	NewTag string `json:"newTag,omitempty"`

	// Digest replaces the tag, or joins newTag.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Digest string `json:"digest,omitempty"`
}
