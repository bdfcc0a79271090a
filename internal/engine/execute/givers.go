package execute

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
	"github.com/refit-operator/refit/internal/recreate/succession"
)

// releaseLag is how long a quota or a webhook may take to learn that an object is gone.
const releaseLag = 10 * time.Second

// deleteGivers deletes the dropped objects that are in a step's way, and returns a Wait until they are gone with their pods.
func (w writer) deleteGivers(ctx context.Context, step *plan.Step, others []*plan.Step) (failed error) {
	for _, giver := range step.Givers {
		ref := object.RefOf(giver)
		if slices.ContainsFunc(others, func(other *plan.Step) bool { return other.Ref.Key() == ref.Key() }) {
			continue // It stays, and has been changed.
		}
		w.Status.EditInventory(func(inventory plan.Inventory) { inventory.NoteGivingWay(ref) })
		if err := w.Status.Checkpoint(ctx); err != nil {
			return err
		}
		w.Memory.gaveWayAt = time.Now()
		done, err := pruner{Env: w.Env, withPods: immutable.IsWorkload(ref.GroupKind())}.remove(ctx, w.Status.Inventory()[ref.Key()])
		if done.ref == ref && done.Stays == "" {
			w.Status.Eventf(corev1.EventTypeNormal, "GivingWay", "%s is deleted first, as %s cannot be there beside it", ref, step.Ref)
		}
		failed = fault.Worst(failed, err)
	}
	return failed
}

// putGiversBack answers a plan's rejection, which it returns. If an object was deleted for the rejected one, that was in vain.
func (a *applier) putGiversBack(ctx context.Context, entry *v1alpha1.Revision, made *plan.Plan, rejection error) error {
	for _, child := range made.Dropped {
		giver := plan.RefOf(child)
		takers := made.Where(func(step *plan.Step) bool {
			kind := step.Ref.GroupKind()
			return step.Action == plan.Reject && (kind == giver.GroupKind() || (immutable.IsWorkload(kind) && immutable.IsWorkload(giver.GroupKind())))
		})
		if len(takers) == 0 || !a.Status.Inventory().GaveWay(giver) {
			continue
		}
		if time.Since(a.Memory.gaveWayAt) < releaseLag {
			return fault.Postponed(prerequisiteLag, "the cluster to learn that %s is gone", giver)
		}
		if err := a.putBack(ctx, entry, giver, takers[0].Ref.String()+" is rejected without it too"); err != nil {
			return err
		}
	}
	return rejection
}

// putBack writes a dropped object as the previous revision had it. It does not give way again in this revision.
func (a *applier) putBack(ctx context.Context, entry *v1alpha1.Revision, ref object.Ref, why string) error {
	previous, err := a.Revisions.ContentIfKept(ctx, a.Status.History().AppliedBefore(entry.Number))
	if previous == nil {
		return err
	}
	obj, found := previous.Find(ref)
	if !found {
		return nil
	}
	obj.Ref = ref
	intent, err := obj.Intent(a.Release.Owner)
	if err != nil {
		return err
	}
	live, err := a.Target.Client.Get(ctx, ref)
	if err != nil {
		return fault.Rejected(ref, err)
	}
	if live != nil && succession.FormerReplicas(live) > 0 {
		fields.Pointer{"spec", "replicas"}.Set(intent.Object, succession.FormerReplicas(live))
	}
	written, err := ssa.Write(ctx, a.Target.Client, intent, live)
	if err != nil {
		return fault.Rejected(ref, err)
	}
	a.Status.EditInventory(func(inventory plan.Inventory) { inventory.NotePutBack(written.Object, entry.Number) })
	a.Status.Eventf(corev1.EventTypeWarning, "PutBack", "%s gave way and is put back, as %s", ref, why)
	return a.Status.Checkpoint(ctx)
}
