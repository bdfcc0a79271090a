package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/dependency"
	"github.com/refit-operator/refit/internal/engine/execute"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
)

// operate is the operator's executor.
type operate struct {
	*reconcile
	executor *execute.Executor
}

func (o operate) do(ctx context.Context, f lifecycle.Facts, decision lifecycle.Decision) (lifecycle.Result, error) {
	switch decision.Action {
	case lifecycle.StandBy:
		if decision.State == lifecycle.StateSuspended {
			o.engine.unwatch(o.release.Owner)
		}
		return lifecycle.Result{}, o.whyStandBy(f)
	case lifecycle.Connect:
		return lifecycle.Result{}, o.connect(ctx, f)
	case lifecycle.Restore:
		return o.restore(ctx, f, decision, o.executor.Do)
	case lifecycle.Resolve:
		result, err := o.resolve(ctx, f)
		if err == nil {
			o.recall(f, result.Inputs)
		}
		return result, err
	case lifecycle.Render:
		result, err := o.renderUnlessRejected(ctx, f, decision)
		o.remember(f, result.Draft)
		return result, err
	case lifecycle.CheckDependencies:
		awaited, err := dependency.Awaited(ctx, o.target)
		return lifecycle.Result{Awaited: awaited}, err
	case lifecycle.Assess:
		result, err := o.executor.Do(ctx, o.task(f, decision))
		o.memory.gated.plan = result.Plan
		return result, o.noteRejection(f, err)
	case lifecycle.AskForTurn:
		return lifecycle.Result{Turn: o.askForTurn(f, decision.Rollout)}, nil
	case lifecycle.Confirm:
		o.remember(f, nil)
		return o.execute(ctx, f, decision)
	case lifecycle.Begin:
		o.remember(f, nil)
		result, err := o.executor.Do(ctx, o.task(f, decision))
		return result, o.noteRejection(f, err)
	case lifecycle.AwaitDependents:
		return lifecycle.Result{}, o.engine.Dependencies.AwaitDependents(ctx, o.target)
	default:
		return o.execute(ctx, f, decision)
	}
}

func (o operate) connect(ctx context.Context, f lifecycle.Facts) error {
	o.status.Revisions = &o.env.Revisions.Store // Not before: a release that stands by has no watch on them.
	if err := o.target.Connect(ctx); err != nil || f.Deleting || f.History.Latest() == nil {
		return err
	}
	return o.status.Resource.AddFinalizer(ctx)
}

func (o operate) execute(ctx context.Context, f lifecycle.Facts, decision lifecycle.Decision) (lifecycle.Result, error) {
	if decision.Action.Writes() || decision.Action == lifecycle.Sweep {
		o.prepare(f, lifecycle.Interim(f, o.awaited(f))) // For any checkpoint that the action makes.
	}
	if decision.Action.Writes() && f.History.AheadOf(f.Saved.History) {
		if err := o.status.Checkpoint(ctx); err != nil {
			return lifecycle.Result{}, err
		}
	}
	return o.executor.Do(ctx, o.task(f, decision))
}

// awaited names what the latest revision is about to wait for.
func (o operate) awaited(f lifecycle.Facts) string {
	latest := f.History.Latest()
	if latest != nil && latest.Phase != v1alpha1.PhaseApplying && len(lifecycle.HookEvents(latest)) > 0 {
		return "the " + lifecycle.HookEvents(latest)[0] + " hooks"
	}
	var changing, all []string
	for _, child := range o.status.Next.Inventory {
		if child.Role != "" || !plan.Awaits(&o.release.Spec, plan.RefOf(child)) {
			continue
		}
		all = append(all, plan.RefOf(child).String())
		if child.Applied == "" {
			changing = append(changing, plan.RefOf(child).String())
		}
	}
	if changing == nil {
		changing = all
	}
	slices.Reverse(changing) // Workloads come late, and take longest.
	return o.status.Clean(cmp.Or(fault.List(changing, ", ", 3), "its status to be saved"))
}

func (o operate) askForTurn(f lifecycle.Facts, rollout string) lifecycle.Turn {
	queued := &o.memory.queued
	if presumed := o.memory.presumedHalt; presumed.rollout == rollout && f.Now.Before(presumed.until) && !o.engine.Fleet.HasHalted(rollout) {
		*queued = queuedChange{rollout: rollout, turn: lifecycle.Turn{Queued: true, QueuedAt: f.Now}}
		return lifecycle.Turn{Queued: true, Halted: true, Recheck: haltPoll}
	}
	o.memory.presumedHalt = presumedHalt{}
	admitted, progress := o.engine.Fleet.Admit(o.release.Owner, rollout)
	if admitted {
		*queued = queuedChange{}
		return lifecycle.Turn{}
	}
	now := time.Now()
	if queued.rollout != rollout {
		*queued = queuedChange{rollout: rollout, turn: lifecycle.Turn{Queued: true, QueuedAt: now, MovedAt: now, Tally: progress.Tally}}
	}
	if queued.turn.Succeeded != progress.Succeeded {
		queued.turn.MovedAt = now
	}
	queued.turn.Tally, queued.turn.Halted = progress.Tally, progress.Halted
	return queued.turn
}
