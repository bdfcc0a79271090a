package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/refit-operator/refit/internal/kube/object"
)

// EventsOf returns the events about an object.
func (c Client) EventsOf(ctx context.Context, obj metav1.Object) ([]*corev1.Event, error) {
	scope := object.NewRef(object.Event, obj.GetNamespace(), "")
	list, err := call(ctx, c, scope, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return api.List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(obj.GetUID())})
	})
	if err != nil {
		return nil, err
	}
	return itemsAs[corev1.Event](list)
}
