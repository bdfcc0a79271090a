package handover

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// dependent is a pointer to a workload's pod, ReplicaSet or PVC. No decision rests on its annotations,
// so a change of those voids no write. A Deployment passes each of its own on to its ReplicaSet.
type dependent[T any] interface {
	*T
	metav1.Object
}

func patchDependent[T any, P dependent[T]](ctx context.Context, client kube.Client, ref object.Ref, obj P, patch kube.Patch) (patched *unstructured.Unstructured, err error) {
	err = writeDependent(ctx, client, ref, obj, func(now P) (err error) {
		patched, err = client.Patch(ctx, ref, now, patch)
		return err
	})
	return patched, err
}

func deleteDependent[T any, P dependent[T]](ctx context.Context, client kube.Client, ref object.Ref, obj P, propagation metav1.DeletionPropagation) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	return fault.Rejected(ref, writeDependent(ctx, client, ref, obj, func(now P) error { return client.Delete(ctx, ref, now, propagation) }))
}

func writeDependent[T any, P dependent[T]](ctx context.Context, client kube.Client, ref object.Ref, obj P, write func(P) error) error {
	read := func() (*T, error) {
		found, err := client.GetByListing(ctx, ref)
		if found == nil {
			return nil, err
		}
		return object.As[T](found)
	}
	same := func(was, now *T) bool {
		return equality.Semantic.DeepEqual(withoutAnnotations(P(was)), withoutAnnotations(P(now)))
	}
	return kube.RetryWhileSame((*T)(obj), read, same, func(now *T) error { return write(now) })
}

// withoutAnnotations returns a copy that lacks the annotations, and all that changes with them.
func withoutAnnotations[T any, P dependent[T]](obj P) P {
	bare := P(new(*obj))
	bare.SetAnnotations(nil)
	bare.SetResourceVersion("")
	bare.SetManagedFields(nil)
	return bare
}
