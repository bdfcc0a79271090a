package plan

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// dryRun asks the server about every change of an upgrade, and returns its rejection.
// An install has nothing to lose, but roles may need permissions that only a dry run reveals.
func (r *Observer) dryRun(ctx context.Context, o *Observation, action Action) error {
	isNew := action == Create && !r.Settled
	switch {
	case action == Update, isNew && (r.Upgrading || o.Ref.GroupKind().Group == object.Role.Group):
		return r.validate(ctx, o)
	case isNew && r.Thorough:
		return r.findFlaw(ctx, o)
	default:
		return nil
	}
}

// findFlaw rejects a new object that is wrong in itself. What it lacks is not judged, as the user may apply that first.
func (r *Observer) findFlaw(ctx context.Context, o *Observation) error {
	result, err := ssa.Validate(ctx, r.Target.Client, o.Intent, nil)
	o.DryRun.Unknown = result.Unknown
	if !fault.IsFlaw(err) {
		return nil
	}
	return err
}

func (r *Observer) validate(ctx context.Context, o *Observation) error {
	result, rejection := ssa.Validate(ctx, r.Target.Client, o.Intent, o.Live)
	o.DryRun.Predicted, o.DryRun.Unknown = result.Object, result.Unknown
	if _, transient := splitStall(o.Ref, rejection); o.Live == nil || transient != nil {
		return rejection
	}
	if changes := immutable.Suspects(o.Live, o.Intent, rejection); len(changes) > 0 {
		return r.tryRecreation(ctx, o, changes)
	}
	if apierrors.IsInvalid(rejection) && ssa.NeedsPreparation(o.Intent, o.Live) {
		return handover.ProveCreatable(ctx, r.Target.Client, o.Live, o.Intent)
	}
	return rejection
}

// tryRecreation looks for proof that the object would be accepted if it were new, and then for what stands in the way.
func (r *Observer) tryRecreation(ctx context.Context, o *Observation, changes []immutable.Change) error {
	successor, err := r.successor(ctx, o.Object, o.Live)
	if err != nil {
		return err
	}
	if err := handover.ProveCreatable(ctx, r.Target.Client, o.Live, successor); err != nil {
		return err
	}
	recreation := &Recreation{Changes: changes, Successor: successor}
	o.DryRun.Recreation = recreation
	if r.judgeRecreation(o.Live, recreation) != nil {
		return nil // The spec rules it out, whatever else would be found.
	}
	recreation.Obstacle, err = splitStall(o.Ref, r.findObstacle(ctx, o, successor))
	return err
}

func (r *Observer) findObstacle(ctx context.Context, o *Observation, successor *unstructured.Unstructured) error {
	if !r.consents(o.Ref) {
		if err := r.checkSafety(ctx, o, successor); err != nil {
			return err
		}
	}
	return handover.DryRun(ctx, r.Target.Client, o.Live, successor)
}

func (r *Observer) checkSafety(ctx context.Context, o *Observation, successor *unstructured.Unstructured) error {
	if err := handover.Check(ctx, r.Target.Client, o.Live, successor); err != nil || !immutable.IsWorkload(o.Ref.GroupKind()) {
		return err
	}
	var daemonSets []*unstructured.Unstructured
	for _, obj := range r.Objects {
		if obj.Ref.GroupKind() == object.DaemonSet && cmp.Or(obj.Ref.Namespace, r.Namespace) == o.Ref.Namespace {
			daemonSet, err := obj.Decode()
			if err != nil {
				return err
			}
			daemonSets = append(daemonSets, daemonSet)
		}
	}
	return handover.CheckDaemonSets(ctx, r.Target.Client, o.Live, successor, daemonSets)
}
