// Package object names Kubernetes objects and the releases that own them.
package object

import (
	"crypto/sha256"
	"encoding/hex"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// Ref locates an object at one version of its API.
type Ref v1alpha1.ObjectReference

// Key identifies an object whatever the version of its API.
type Key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf returns the reference to obj.
func RefOf(obj *unstructured.Unstructured) Ref {
	return Ref{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// NewRef returns a reference to an object of a built-in kind.
func NewRef(kind schema.GroupKind, namespace, name string) Ref {
	return Ref{APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind, Namespace: namespace, Name: name}
}

// GVK returns the object's group, version and kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// GroupKind returns the object's group and kind.
func (r Ref) GroupKind() schema.GroupKind { return r.GVK().GroupKind() }

// Key returns the object's identity.
func (r Ref) Key() Key {
	return Key{Group: r.GVK().Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// String names the object in messages.
func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

// Hash returns a digest of parts that is short enough for a label or a name.
func Hash[T string | []byte](parts ...T) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write([]byte(part))
		sum.Write([]byte{0})
	}
	return hex.EncodeToString(sum.Sum(nil)[:10])
}
