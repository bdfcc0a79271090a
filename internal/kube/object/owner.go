package object

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	// AnnotationIntent holds the hash of what was last applied to a child.
	AnnotationIntent = "refit.dev/intent"
	// InterimIntent begins that annotation while a child is deliberately not as the chart has it.
	InterimIntent = "interim"
	// AnnotationFormerOwner names the release that left an object in place, and may take it back.
	AnnotationFormerOwner = "refit.dev/former-owner"
	// AnnotationHistory is on a revision's Secret, and says how far the release had come.
	AnnotationHistory = "refit.dev/history"
)

// Owner identifies a release. It holds no UID, so that it outlives a restore
// from backup and means something in a remote cluster.
type Owner Key

// String is the form that children bear.
func (o Owner) String() string { return o.Group + "/" + o.Kind + "/" + o.Namespace + "/" + o.Name }

// Describe names the release in messages.
func (o Owner) Describe() string { return o.Kind + " " + o.Namespace + "/" + o.Name }

// IsZero reports whether o names no release.
func (o Owner) IsZero() bool { return o == Owner{} }

// Mark makes obj a child of o.
func (o Owner) Mark(obj metav1.Object) {
	SetLabel(obj, v1alpha1.LabelOrigin, v1alpha1.OriginKubernetes)
	SetAnnotation(obj, v1alpha1.AnnotationOwner, o.String())
}

// OwnerOf returns the release that obj is a child of, or the zero Owner.
func OwnerOf(obj metav1.Object) Owner {
	if obj.GetLabels()[v1alpha1.LabelOrigin] != v1alpha1.OriginKubernetes {
		return Owner{}
	}
	return ParseOwner(obj.GetAnnotations()[v1alpha1.AnnotationOwner])
}

// FormerOwnerOf returns the release that left obj in place, or the zero Owner.
func FormerOwnerOf(obj metav1.Object) Owner {
	return ParseOwner(obj.GetAnnotations()[AnnotationFormerOwner])
}

// ParseOwner reverses String. It returns the zero Owner for any other text.
func ParseOwner(text string) Owner {
	parts := strings.Split(text, "/")
	if len(parts) != 4 {
		return Owner{}
	}
	return Owner{Group: parts[0], Kind: parts[1], Namespace: parts[2], Name: parts[3]}
}

// SetLabel sets one label of obj.
func SetLabel(obj metav1.Object, key, value string) {
	obj.SetLabels(with(obj.GetLabels(), key, value))
}

// SetAnnotation sets one annotation of obj.
func SetAnnotation(obj metav1.Object, key, value string) {
	obj.SetAnnotations(with(obj.GetAnnotations(), key, value))
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}
