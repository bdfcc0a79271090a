// Package manifest turns what a chart rendered into what can be applied: it
// fixes what Helm 3 tolerated and server-side apply rejects, and orders objects.
package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/object"
)

// Object is a rendered object. It is kept encoded, as most reconciles need only its
// identity and hash. It is part of the stored revision format.
type Object struct {
	// Ref has the namespace that the template gave, until Place has run.
	Ref      object.Ref      `json:"ref"`
	Template string          `json:"template"`
	Body     json.RawMessage `json:"body"`
}

// TargetNamespace is the Template of the namespace that a release makes if it is missing.
const TargetNamespace = "spec.target.createNamespace"

const annotationResourcePolicy = "helm.sh/resource-policy"

// InCRDsDirectory reports whether a Template is a file in the crds directory of a chart.
func InCRDsDirectory(template string) bool {
	return strings.Contains(template, "/crds/") && !strings.Contains(template, "/templates/")
}

// Hook is an object that is created at a point of a release's life.
type Hook struct {
	Object         `json:",inline"`
	Events         []string `json:"events"`
	DeletePolicies []string `json:"deletePolicies,omitempty"`
}

// Encode makes an Object of content.
func Encode(template string, content *unstructured.Unstructured) (Object, error) {
	body, err := json.Marshal(content.Object)
	if err != nil {
		return Object{}, fmt.Errorf("encoding %s of %s: %w", object.RefOf(content), template, err)
	}
	return Object{Ref: object.RefOf(content), Template: template, Body: body}, nil
}

// Hash identifies the object's content.
func (o Object) Hash() string { return object.Hash([]byte(o.Body)) }

// Decode returns a fresh copy of the object's content.
func (o Object) Decode() (*unstructured.Unstructured, error) {
	content := &unstructured.Unstructured{}
	if err := content.UnmarshalJSON(o.Body); err != nil {
		return nil, fmt.Errorf("decoding %s: %w", o.Ref, err)
	}
	content.SetNamespace(o.Ref.Namespace)
	return content, nil
}

// Intent returns the object as owner applies it.
func (o Object) Intent(owner object.Owner) (*unstructured.Unstructured, error) {
	content, err := o.Decode()
	if err != nil {
		return nil, err
	}
	owner.Mark(content)
	object.SetAnnotation(content, object.AnnotationIntent, o.Hash())
	return content, nil
}

// For returns the hooks of one event, in the order in which they run.
func For(event string, hooks []Hook) []Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(hook Hook) bool { return !slices.Contains(hook.Events, event) })
}

// ObjectsOf returns the objects of hooks.
func ObjectsOf(hooks []Hook) []Object {
	objects := make([]Object, len(hooks))
	for i, hook := range hooks {
		objects[i] = hook.Object
	}
	return objects
}

// IsKept reports whether the chart asks that an object is never deleted.
func IsKept(obj metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(obj.GetAnnotations()[annotationResourcePolicy]), "keep")
}

// Keep makes IsKept true.
func Keep(obj metav1.Object) { object.SetAnnotation(obj, annotationResourcePolicy, "keep") }
