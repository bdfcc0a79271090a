package target

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/fault"
)

// HelmRelease returns Helm's record of a release with this one's name and target namespace, or nil.
func (t *Target) HelmRelease(ctx context.Context) (*helmstorage.Release, error) {
	name, namespace := t.Release.Name(), t.Release.Namespace()
	helm, err := helmstorage.Find(ctx, t.Client, cmp.Or(t.Release.StorageNamespace(), namespace), name)
	switch {
	case err != nil:
		return nil, err
	case helm == nil:
		return t.helmReleaseAtHome(ctx)
	case helm.Namespace != namespace:
		return nil, fault.Stalled(v1alpha1.ReasonOwnershipConflict,
			"the Helm release %s/%s has its objects in the namespace %s. Delete this resource, which changes nothing, and create the one that `refit adopt %[2]s -n %[1]s` prints",
			helm.StorageNamespace, name, helm.Namespace)
	default:
		return helm, nil
	}
}

// helmReleaseAtHome looks where Flux keeps the record: in the namespace of its own resource. The operator
// looks first, so that only a release whose record is there needs the permission to read it.
func (t *Target) helmReleaseAtHome(ctx context.Context) (*helmstorage.Release, error) {
	name, home := t.Release.Name(), t.Release.Owner.Namespace
	if home == t.Release.Namespace() || t.Release.StorageNamespace() != "" {
		return nil, nil
	}
	helm, err := helmstorage.Find(ctx, t.Operator(), home, name)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	if helm == nil || helm.Namespace != t.Release.Namespace() {
		return nil, nil
	}
	return helmstorage.Find(ctx, t.Client, home, name)
}

// RetireHelmRelease deletes Helm's records of the release that this one has adopted.
func (t *Target) RetireHelmRelease(ctx context.Context) error {
	helm, err := t.HelmRelease(ctx)
	switch {
	case fault.ReasonOf(err) == v1alpha1.ReasonOwnershipConflict:
		return nil // They are another release's.
	case err != nil:
		return err
	case helm == nil: // An uninstalled release may have left its history.
		return helmstorage.Retire(ctx, t.Client, cmp.Or(t.Release.StorageNamespace(), t.Release.Namespace()), t.Release.Name())
	default:
		return helmstorage.Retire(ctx, t.Client, helm.StorageNamespace, t.Release.Name())
	}
}
