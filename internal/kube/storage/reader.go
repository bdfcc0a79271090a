package storage

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Reader asks with each of its clients in turn, for as long as that is forbidden.
type Reader []kube.Client

// PVCs returns those of a namespace that are not being deleted.
func (r Reader) PVCs(ctx context.Context, namespace string) ([]*corev1.PersistentVolumeClaim, error) {
	pvcs, err := ask(r, func(client kube.Client) ([]*corev1.PersistentVolumeClaim, error) {
		return kube.ListAs[corev1.PersistentVolumeClaim](ctx, client, object.PVC, namespace, labels.Everything())
	})
	return slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return pvc.DeletionTimestamp != nil }), err
}

func (r Reader) get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	return ask(r, func(client kube.Client) (*unstructured.Unstructured, error) { return client.Get(ctx, ref) })
}

func ask[T any](clients Reader, request func(kube.Client) (T, error)) (answer T, err error) {
	for _, client := range clients {
		answer, err = request(client)
		if !apierrors.IsForbidden(err) {
			break
		}
	}
	return answer, err
}
