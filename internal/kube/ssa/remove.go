package ssa

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// WhyKept says why a child is kept when it leaves the release, or "" if it does not.
func WhyKept(ctx context.Context, client kube.Client, live *unstructured.Unstructured) (string, error) {
	if strings.EqualFold(strings.TrimSpace(live.GetAnnotations()["helm.sh/resource-policy"]), "keep") {
		return "the chart says to keep it", nil
	}
	switch live.GroupVersionKind().GroupKind() {
	case object.CRD:
		return "its objects would be deleted with it", nil
	case object.PVC, object.PV:
		return "it holds data", nil
	case object.Namespace:
		pvcs, err := client.List(ctx, object.NewRef(object.PVC, live.GetName(), ""), labels.Everything())
		if err != nil || len(pvcs.Items) == 0 {
			return "", err
		}
		return "it contains PVCs", nil
	default:
		return "", nil
	}
}

// Remove deletes live and what it owns, unless that has begun already.
func Remove(ctx context.Context, client kube.Client, live *unstructured.Unstructured) error {
	if live.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.Retry(ctx, live, func(now *unstructured.Unstructured) error {
		return client.Delete(ctx, object.RefOf(now), now, metav1.DeletePropagationBackground)
	})
}
