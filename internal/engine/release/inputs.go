package release

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// InputFunc returns a Secret or ConfigMap that a release refers to, or nil.
type InputFunc func(context.Context, object.Ref) (*unstructured.Unstructured, error)

// Secret returns the Secret of the release's own namespace that a field of its spec names.
func (r *Release) Secret(ctx context.Context, read InputFunc, name, field string) (*corev1.Secret, error) {
	ref := object.NewRef(object.Secret, r.Owner.Namespace, name)
	input, err := read(ctx, ref)
	if err != nil {
		return nil, fault.Rejected(ref, err)
	}
	if input == nil {
		return nil, &fault.Stall{
			Reason: v1alpha1.ReasonReferenceNotFound, Object: ref, Remedy: fault.Remedy{Kind: fault.ProvideSecret},
			Cause: fmt.Errorf("%s, which %s names, does not exist", ref, field),
		}
	}
	return object.As[corev1.Secret](input)
}
