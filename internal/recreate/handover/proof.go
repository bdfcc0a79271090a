package handover

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// ProveCreatable asks the server whether next could be created if live were gone.
func ProveCreatable(ctx context.Context, client kube.Client, live, next *unstructured.Unstructured) error {
	// The name is checked last, so AlreadyExists means that all else passed.
	if _, err := client.DryRun().Create(ctx, immutable.Trial(live, next)); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// Check rejects a replacement that the kind's strategy cannot carry through. Consent overrides it.
func Check(ctx context.Context, client kube.Client, live, next *unstructured.Unstructured) error {
	return strategyFor(live.GroupVersionKind().GroupKind()).check(ctx, client, live, next)
}
