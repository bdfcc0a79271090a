package kube

import (
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Summary is all that the watches keep of a child. It holds none of its data.
type Summary struct {
	// ObjectMeta has only the name, namespace, UID, resourceVersion and timestamps.
	metav1.ObjectMeta
	State
	// History is the annotation of that name, which only a revision's Secret has.
	History string
}

// State is the part of a Summary whose change can call for work.
type State struct {
	Owner object.Owner
	// Intent is the hash of what was last applied.
	Intent string
	// Fields is the fingerprint of the fields that Refit owns.
	Fields string
	Health health.Health
	// Replicas is the size of an object that is Scalable: a Deployment or a StatefulSet.
	Replicas int32
	Scalable bool
	// ReadyPods is a workload's.
	ReadyPods int32
	// content changes with every edit. It matters to drift that is only reported.
	content string
}

// Summarize reduces an object, whole or metadata only, to its Summary.
func Summarize(obj metav1.Object) *Summary {
	summary := &Summary{
		ObjectMeta: metav1.ObjectMeta{
			Name: obj.GetName(), Namespace: obj.GetNamespace(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
			CreationTimestamp: obj.GetCreationTimestamp(), DeletionTimestamp: obj.GetDeletionTimestamp(),
		},
		State: State{
			Owner: object.OwnerOf(obj), Intent: obj.GetAnnotations()[object.AnnotationIntent],
			Fields: fields.Fingerprint(obj), content: obj.GetResourceVersion(),
		},
		History: obj.GetAnnotations()[object.AnnotationHistory],
	}
	if generation := obj.GetGeneration(); generation > 0 {
		summary.content = string(obj.GetUID()) + strconv.FormatInt(generation, 10)
	}
	if whole, ok := obj.(*unstructured.Unstructured); ok {
		summary.Health, summary.ReadyPods = health.Of(whole), health.ReadyPods(whole)
		summary.Replicas, summary.Scalable = replicasOf(whole)
	} else if obj.GetDeletionTimestamp() != nil {
		summary.Health.Awaited = "being deleted"
	}
	return summary
}

func replicasOf(obj *unstructured.Unstructured) (replicas int32, scalable bool) {
	if !object.IsScalable(obj.GroupVersionKind().GroupKind()) {
		return 0, false
	}
	count, _, _ := unstructured.NestedInt64(obj.Object, "spec", "replicas")
	return int32(count), true
}
