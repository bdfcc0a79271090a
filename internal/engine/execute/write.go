package execute

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// writer runs the steps of a plan. Each that succeeds becomes a Keep.
type writer struct{ *Env }

// writingTier keeps roles and bindings as they are until a handover has relabelled the old pods.
// Admission, such as OpenShift's, judges a pod again then, by the permissions of its ServiceAccount.
func writingTier(step *plan.Step, handsOver bool) manifest.Tier {
	if handsOver && step.Ref.GroupKind().Group == object.Role.Group && (step.Action == plan.Update || step.Action == plan.Recreate) {
		return manifest.TierSelectors
	}
	return step.Tier()
}

// writeTiers stops at the first tier that fails. One object whose deletion is slow does not hold up the rest.
func (w writer) writeTiers(ctx context.Context, steps []*plan.Step, underWay *handover.Handover) (waiting error) {
	for _, tier := range manifest.Tiers {
		if tier == manifest.TierSelectors && underWay != nil {
			if err := passPods(ctx, underWay, steps); err != nil {
				return err
			}
		}
		inTier := slices.DeleteFunc(slices.Clone(steps), func(step *plan.Step) bool { return writingTier(step, underWay != nil) != tier })
		err := w.write(ctx, inTier, underWay)
		if err != nil && !fault.IsWait(err) {
			return err
		}
		waiting = fault.Worst(waiting, err)
	}
	return waiting
}

// write runs steps at once.
func (w writer) write(ctx context.Context, steps []*plan.Step, underWay *handover.Handover) error {
	var group errgroup.Group
	group.SetLimit(plan.Parallelism)
	errs := make([]error, len(steps))
	for i, step := range steps {
		switch {
		case step.Action == plan.Await:
			errs[i] = fault.Polling(time.Second, "%s to be deleted, so that it can be made again: %s", step.Ref, step.Summary.Health.Awaited)
		case step.Action == plan.Recreate: // One at a time: a handover is not safe for concurrent use.
			errs[i] = w.recreate(ctx, step, underWay)
		case step.Writes() && len(step.Givers) == 0:
			group.Go(func() error { errs[i] = w.apply(ctx, step); return nil })
		}
	}
	_ = group.Wait() // The errors are in errs.
	for i, step := range steps {
		switch failed := fault.Worst(errs...); {
		case !step.Writes() || len(step.Givers) == 0:
		case failed != nil && !fault.IsWait(failed):
			errs[i] = failed
		default:
			errs[i] = w.take(ctx, step, steps)
		}
	}
	var settling error
	for i, step := range steps {
		if errs[i] == nil && step.Writes() && step.Switches {
			settling = w.Memory.settle("requests to go to the new pods")
		}
		if errs[i] == nil {
			w.noteWritten(step)
		}
	}
	return fault.Worst(fault.Worst(errs...), settling)
}

// take writes an object for which others make room. A rejection is left to the next plan, which knows how to put those back.
func (w writer) take(ctx context.Context, step *plan.Step, others []*plan.Step) error {
	if err := w.deleteGivers(ctx, step, others); err != nil {
		return err
	}
	err := w.apply(ctx, step)
	if fault.ReasonOf(err) == v1alpha1.ReasonObjectRefused {
		return fault.Postponed(prerequisiteLag, "room for %s", step.Ref)
	}
	return err
}

func (w writer) recreate(ctx context.Context, step *plan.Step, underWay *handover.Handover) error {
	if err := w.detachPVCs(ctx, step); err != nil {
		return fault.Rejected(step.Ref, err)
	}
	if err := underWay.Vacate(ctx, step.Live); err != nil {
		return err
	}
	step.Live = nil
	return w.apply(ctx, step)
}

// detachPVCs has nothing to do for a workload, whose dependents are orphaned. An object that would stay is recreated only with consent.
func (w writer) detachPVCs(ctx context.Context, step *plan.Step) error {
	if immutable.IsWorkload(step.Ref.GroupKind()) {
		return nil
	}
	verdict, err := w.judge(ctx, step.Live)
	if err != nil {
		return err
	}
	return verdict.Detach(ctx, w.Target.Client, step.Live, w.Release.Owner)
}

func (w writer) apply(ctx context.Context, step *plan.Step) error {
	result, err := ssa.Write(ctx, w.Target.Client, step.Intent, step.Live)
	if fault.IsWebhookDown(err) && plan.OwnWebhookIsDown(ctx, w.Target, w.Status.Inventory(), err) {
		step.AwaitWebhook(err)
		return nil
	}
	if err != nil {
		return fault.Rejected(step.Ref, err)
	}
	if step.ContinuesInterim() {
		step.KeptPVCs = nil // They have been announced.
	}
	step.NoteUnknown(result.Unknown)
	step.Live, step.Summary = result.Object, kube.Summarize(result.Object)
	w.Target.View.Wrote(step.Ref, step.Summary)
	return nil
}

func (w writer) noteWritten(step *plan.Step) {
	w.Status.WarnAbout(step.Object, step.Warnings...)
	if !step.Writes() {
		return
	}
	step.Action = plan.Keep
	w.announceKept(step.Ref, "scaled down", step.KeptPVCs)
	if step.Drift.Found() && !slices.Contains(step.Drift.Managers, fields.PatchManager) {
		w.Memory.countRepair(step.Ref.Key(), time.Now())
		w.Status.Metrics.DriftRepaired()
		w.Status.Eventf(corev1.EventTypeWarning, "DriftRepaired", "%s was put back: %s", step.Ref, step.Drift)
	}
}
