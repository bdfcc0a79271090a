package plan

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/succession"
)

var replicas = fields.Pointer{"spec", "replicas"}

// observeSize finds a StatefulSet's pods where they matter, and gives a workload that is put back the size that it had.
func (r *Observer) observeSize(ctx context.Context, o *Observation, action Action) (err error) {
	kind := o.Ref.GroupKind()
	if action == Update && succession.FormerReplicas(o.Live) > 0 {
		r.takeSizeBack(o)
	}
	existed := (r.Inventory.Has(o.Ref) && (r.Settled || r.Upgrading)) || r.Journal.Has(o.Ref.Key())
	putBack := action == Create && object.IsScalable(kind) && existed && r.Journal.Predecessor(o.Ref.Key()) == nil
	if kind == object.StatefulSet && (putBack || (action != Keep && storage.DeletesWhenScaled(o.Intent))) {
		o.Pods, err = storage.PodOrdinals(ctx, r.Target.Client, o.Ref)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	if !putBack {
		return nil
	}
	return r.keepSize(ctx, o)
}

// takeSizeBack undoes the scale-down of a workload that gave way, unless the chart gives its size.
func (r *Observer) takeSizeBack(o *Observation) {
	wanted, given := replicas.Get(o.Intent.Object)
	if running, _ := replicas.Get(o.Live.Object); !given || wanted == running {
		replicas.Set(o.Intent.Object, succession.FormerReplicas(o.Live))
	}
}

func (r *Observer) keepSize(ctx context.Context, o *Observation) error {
	scaling, err := r.scalingOf(ctx, o.Ref)
	if err != nil {
		return err
	}
	running := storage.ReplicasFor(o.Intent, o.Pods)
	if o.Ref.GroupKind() == object.Deployment {
		running, err = handover.ReplicasLeftBy(ctx, r.Target.Client, o.Ref)
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	_, given := replicas.Get(o.Intent.Object)
	if size := sizeToPutBack(r.Inventory[o.Ref.Key()].Replicas, running, !given || scaling == ssa.Scaled, r.Settled); size != nil {
		replicas.Set(o.Intent.Object, int64(*size))
	}
	return nil
}

// sizeToPutBack returns nil for the chart's. listed is from the inventory, and running is what the
// pods that were left show. scaledByOthers is true if the chart gives no size, or an HPA sets it.
func sizeToPutBack(listed *int32, running int32, scaledByOthers, settled bool) *int32 {
	switch {
	case scaledByOthers && running > ptr.Deref(listed, 0):
		return &running
	case scaledByOthers, settled:
		return listed
	default:
		return nil
	}
}
