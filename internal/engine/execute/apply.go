package execute

import (
	"context"
	"slices"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

const (
	// prerequisiteLag is how long an API server may take to act on a CRD or role that it has stored.
	prerequisiteLag = 500 * time.Millisecond
	prerequisites   = "the API server to take up new CRDs and roles"
)

// applier brings a revision's objects about.
type applier struct {
	*Env
	planner planner
	pruner  pruner

	preflight preflight
	// dropped is what the last apply that was done leaves to prune.
	dropped []v1alpha1.Child
}

// preflight is the plan that let a revision begin. It holds for the revision's first phase, until it is run.
type preflight struct {
	*plan.Plan
	number int32
	phase  v1alpha1.Phase
}

// apply writes whatever differs from a revision, and returns a Wait while an object is not ready.
func (a *applier) apply(ctx context.Context, entry *v1alpha1.Revision) (result lifecycle.Result, err error) {
	content, err := a.Revisions.Content(ctx, entry)
	if err != nil {
		return result, err
	}
	made, err := a.planWithJournal(ctx, entry, content)
	if err != nil {
		return result, err
	}
	defer a.noteSteps(made.Steps)
	steps := made.Steps
	switch {
	case !lifecycle.UnderWay(entry):
		steps, result.Drift = withholdRepairs(steps, a.Release.Spec.Drift.Policy, a.Memory.contests, time.Now())
	case entry.Failure != nil: // It has no deadline left that would end a fight with another writer.
		steps, result.Drift = withholdRepairs(steps, v1alpha1.DriftRepair, a.Memory.contests, time.Now())
	}
	if latest := a.Status.History().Latest(); latest.Number > entry.Number && lifecycle.UnderWay(latest) {
		// The later revision has laid its foundation for its hooks.
		steps = slices.DeleteFunc(slices.Clone(steps), func(step *plan.Step) bool { return step.Action == plan.Update })
	}
	if result.Drift != nil {
		result.Drift.Message = a.Status.Clean(result.Drift.Message)
	}
	if slices.ContainsFunc(steps, isDeferred) {
		return result, a.writePrerequisites(ctx, steps, made.handover == nil && startsFromNothing(entry, steps))
	}
	if err := fault.Worst(a.writer().writeTiers(ctx, steps, made.handover), made.Rejection()); err != nil {
		return result, err
	}
	a.dropped = slices.Concat(made.Dropped, a.planner.droppedRuns(entry, content))
	room, unfinished := a.makeRoom(ctx, entry, made.Plan), fault.Worst(a.finishHandover(ctx, made), noteResizes(ctx, a.Env, made.Steps))
	if err := fault.Worst(room, unfinished); err != nil && !fault.IsWait(err) {
		return result, err
	}
	result.Stuck, err = a.awaitReadiness(ctx, entry, made.Steps)
	return result, fault.Worst(unfinished, err, room)
}

// finishHandover does not take the temporary labels from pods while a Service that selects on those is still to be written.
func (a *applier) finishHandover(ctx context.Context, made planned) error {
	if slices.ContainsFunc(made.Steps, func(step *plan.Step) bool {
		return step.Postponed.Blocked && handover.SelectsPods(step.Ref.GroupKind())
	}) {
		return nil
	}
	return a.planner.handovers.finish(ctx, made.handover)
}

func isDeferred(step *plan.Step) bool { return step.Action == plan.Defer }

func (a *applier) writer() writer { return writer{a.Env} }

// planWithJournal returns a plan whose recreated objects are all in the handover's journal, unless prerequisites come first.
func (a *applier) planWithJournal(ctx context.Context, entry *v1alpha1.Revision, content *revision.Revision) (planned, error) {
	made, err := a.runnablePlan(ctx, entry, content)
	if err != nil || slices.ContainsFunc(made.Steps, isDeferred) {
		return made, err
	}
	grew, err := a.planner.handovers.enlist(ctx, made.Plan, content.Seed.Salt)
	if err != nil || !grew {
		return made, err
	}
	return a.runnablePlan(ctx, entry, content) // What selects the pods may now need an interim form.
}

// runnablePlan returns a plan that may be run, and whose objects are all in the saved inventory.
func (a *applier) runnablePlan(ctx context.Context, entry *v1alpha1.Revision, content *revision.Revision) (made planned, err error) {
	if left := time.Until(a.Memory.settleUntil); left > 0 {
		return made, fault.Postponed(left, "%s", a.Memory.settling)
	}
	if a.preflight.number == entry.Number && a.preflight.phase == entry.Phase && !a.planner.handovers.isUnderWay() {
		made.Plan = a.preflight.Plan
	} else {
		made, err = a.planner.plan(ctx, entry, content, a.Status.Inventory())
	}
	a.preflight = preflight{}
	if err != nil {
		return made, err
	}
	// One object that cannot be repaired must not keep the others from it.
	if err := made.Rejection(); made.Denied != nil || (err != nil && lifecycle.UnderWay(entry)) {
		return made, a.putGiversBack(ctx, entry, made.Plan, err)
	}
	a.noteSteps(made.Steps)
	return made, a.Status.CheckpointNewChildren(ctx)
}

func (a *applier) noteSteps(steps []*plan.Step) {
	a.Status.EditInventory(func(inventory plan.Inventory) { inventory.Note(steps, a.Release.Owner) })
}

// startsFromNothing is false for an install that changes live objects, as one may that adopts them or follows a failed one.
func startsFromNothing(entry *v1alpha1.Revision, steps []*plan.Step) bool {
	return entry.Operation == v1alpha1.OperationInstall && !slices.ContainsFunc(steps, func(step *plan.Step) bool {
		return step.Live != nil && (step.Writes() || step.HandsOver() || isDeferred(step))
	})
}

// writePrerequisites writes what the deferred steps wait for. A fresh install has nothing
// to lose if one of those is rejected later, so it also writes the tiers before theirs.
func (a *applier) writePrerequisites(ctx context.Context, steps []*plan.Step, fresh bool) error {
	deferred := steps[slices.IndexFunc(steps, isDeferred)]
	first := slices.DeleteFunc(slices.Clone(steps), func(step *plan.Step) bool {
		isFoundation := step.Tier() == manifest.TierFoundation && step.Action == plan.Create
		needsNoDeferred := fresh && step.Writes() && step.Tier() < deferred.Tier()
		return !isFoundation && !needsNoDeferred && (!step.Prerequisite || isDeferred(step))
	})
	if len(first) == 0 {
		return fault.Polling(prerequisiteLag, "the cluster to serve a kind: %v", deferred.Rejection)
	}
	err := a.writer().writeTiers(ctx, first, nil)
	return fault.Worst(a.Memory.settle(prerequisites), err)
}

// layFoundation makes CRDs and namespaces, which hooks may need.
func (a *applier) layFoundation(ctx context.Context, entry *v1alpha1.Revision, content *revision.Revision) error {
	isFoundation := func(obj manifest.Object) bool { return manifest.TierOf(obj.Ref.GroupKind()) == manifest.TierFoundation }
	foundation := *content
	foundation.Objects = slices.DeleteFunc(slices.Clone(content.Objects), func(obj manifest.Object) bool { return !isFoundation(obj) })
	if len(foundation.Objects) == 0 {
		return nil
	}
	made, err := a.runnablePlan(ctx, entry, &foundation)
	if err != nil {
		return err
	}
	defer a.noteSteps(made.Steps)
	// A recreate needs a handover, which begins after the hooks.
	steps := made.Where(func(step *plan.Step) bool { return isFoundation(step.Object) && step.Action != plan.Recreate })
	if err := a.writer().write(ctx, steps, nil); err != nil {
		return err
	}
	for _, step := range steps { // Whatever the spec says of readiness, a hook needs its kind to be served.
		if step.Summary != nil && step.Action != plan.Leave && !step.Summary.Health.Ready() {
			return awaiting(0, []awaitedObject{{step.Ref, step.Summary.Health}})
		}
	}
	if slices.ContainsFunc(content.Hooks, func(hook manifest.Hook) bool { return !a.Target.Serves(hook.Ref) }) {
		return a.Target.Client.Cluster().Discover(0)
	}
	return nil
}
