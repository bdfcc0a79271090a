package execute

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// Prediction is the plan for one revision.
type Prediction struct {
	// Revision is as it was when the first action for it was chosen.
	Revision v1alpha1.Revision
	Steps    []*plan.Step
	Dropped  []Dropped
	Hooks    []DueHook
	// Risks are those of an upgrade that has yet to begin.
	Risks    []v1alpha1.Risk
	Warnings []string
}

// Dropped is an object that the chart no longer has.
type Dropped struct {
	Ref object.Ref
	// Kept says why it would be left in place. If it is empty, the object would be deleted.
	Kept string
	// PVCs names those that hang on it, and would stay.
	PVCs []string
	// undeleted is the Wait for it, if its deletion has begun.
	undeleted error
}

// Predictor stands in for an Executor. It only reads and dry-runs, and says how each action would end.
type Predictor struct {
	// Prediction is for the last revision that an action was about.
	Prediction

	planner planner
	// confirmed is a Draft that repeats the current revision, whose own content may be lost.
	confirmed *Task
}

// NewPredictor returns one for a single preview. The local cluster is a user's connection.
func NewPredictor(env *Env) *Predictor {
	return &Predictor{planner: planner{Env: env, handovers: &handovers{Env: env}, forUser: true}}
}

// Do predicts the end of a task.
func (p *Predictor) Do(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry := &task.Revision
	switch task.Action {
	case lifecycle.Restore:
		return p.planner.restore(task.Backup, func(content *revision.Revision) (revision.Location, error) {
			return p.planner.Revisions.Store.Remember(content), nil
		})
	case lifecycle.CheckStored:
		content, err := p.planner.Revisions.ContentIfKept(ctx, entry)
		return lifecycle.Result{Lost: content == nil && err == nil}, err
	case lifecycle.Confirm:
		p.confirmed = &task
		p.planner.Status.Next.Inventory = p.planner.inventoryFor(task).Sorted()
		return lifecycle.Result{}, nil
	case lifecycle.Begin:
		p.Prediction = Prediction{Revision: *entry, Warnings: slices.Clone(task.Draft.Content.Warnings)}
		err := p.predict(ctx, task.Draft.Content, p.planner.inventoryFor(task))
		described := p.planner.describe(task, p.Steps, p.Dropped)
		if entry.Operation == v1alpha1.OperationUpgrade {
			p.Risks = described.Risks
		}
		return lifecycle.Result{Plan: described}, err
	case lifecycle.RollBack:
		return hookEventsOf(ctx, p.planner.Env, entry)
	case lifecycle.CleanUpHooks:
		if lifecycle.HookFailed(entry) {
			p.Prediction = Prediction{Revision: *entry}
			return lifecycle.Result{}, nil
		}
		return p.predictWork(ctx, task)
	case lifecycle.RunHooks, lifecycle.Apply, lifecycle.RepairDrift:
		return p.predictWork(ctx, task)
	case lifecycle.Prune:
		var undeleted error
		for _, dropped := range p.Dropped {
			undeleted = cmp.Or(undeleted, dropped.undeleted)
		}
		return lifecycle.Result{}, undeleted
	default:
		return lifecycle.Result{}, nil
	}
}

// predictWork plans a revision that has begun, once, and reads each action's end off that plan.
func (p *Predictor) predictWork(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry := &task.Revision
	content, err := p.contentOf(ctx, entry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	if p.Revision.Number != entry.Number || task.Action == lifecycle.RepairDrift {
		p.Prediction = Prediction{Revision: *entry}
		if err := p.predict(ctx, content, p.planner.Status.Inventory()); err != nil {
			return lifecycle.Result{}, err
		}
	}
	result := lifecycle.Result{Hooks: content.HookEvents()}
	if task.Action == lifecycle.Apply {
		awaited, _, err := p.planner.unready(ctx, p.Steps)
		return result, fault.Worst(err, awaiting(0, awaited))
	}
	for _, hook := range p.Hooks {
		if task.Action == lifecycle.RunHooks && hook.Event == lifecycle.HookEvents(entry)[0] && plan.IsRun(hook.Ref) {
			return result, fault.Waiting("the %s hook %s to finish", hook.Event, hook.Ref)
		}
	}
	return result, nil
}

func (p *Predictor) contentOf(ctx context.Context, entry *v1alpha1.Revision) (*revision.Revision, error) {
	if p.confirmed != nil && p.confirmed.Revision.Number == entry.Number {
		return p.confirmed.Draft.Content, nil
	}
	return p.planner.Revisions.Content(ctx, entry)
}

// predict fills in the Prediction, and returns the Stall that the operator would report, or a transient error.
func (p *Predictor) predict(ctx context.Context, content *revision.Revision, inventory plan.Inventory) error {
	entry := &p.Revision
	if _, err := p.planner.healthRules(); err != nil {
		return err
	}
	made, err := p.planner.plan(ctx, entry, content, inventory)
	if err != nil {
		return err
	}
	if made.Denied != nil {
		return made.Denied
	}
	made.Steps = made.Where(func(step *plan.Step) bool { return !handover.IsOverlap(step.Ref) })
	p.Steps, p.Hooks = made.Steps, p.planner.hooksAhead(entry, content)
	for _, step := range made.Steps {
		if step.Live != nil {
			p.planner.Revisions.Redactor.AddObject(step.Live.Object)
		}
	}
	if !lifecycle.UnderWay(entry) {
		var drift *lifecycle.Drift
		p.Steps, drift = withholdRepairs(made.Steps, p.planner.Release.Spec.Drift.Policy, nil, time.Now())
		if drift != nil {
			p.Warnings = append(p.Warnings, "drift is only reported: "+drift.Message)
		}
	}
	var unlisted error
	if lifecycle.Prunes(entry) {
		p.Dropped, unlisted = p.planner.judgeAllDropped(ctx, slices.Concat(made.Dropped, p.planner.droppedRuns(entry, content)))
	}
	observer := p.planner.observer(entry, content)
	return fault.Worst(unlisted, made.Rejection(), observer.DryRunHooks(ctx), observer.ScreenHooks(ctx))
}

// judgeAllDropped says what would become of each child that exists, in the order of the prune.
func (p planner) judgeAllDropped(ctx context.Context, children []v1alpha1.Child) (all []Dropped, _ error) {
	byTier := func(a, b v1alpha1.Child) int { return cmp.Compare(plan.TierOf(b), plan.TierOf(a)) }
	for _, child := range slices.SortedStableFunc(slices.Values(children), byTier) {
		ref := p.Target.APIs().Current(plan.RefOf(child))
		if handover.IsOverlap(ref) {
			continue
		}
		live, err := p.Target.Client.Get(ctx, ref)
		if err != nil && ref.GroupKind() != object.CRD {
			return all, fault.Rejected(ref, err)
		}
		if live == nil || !p.Target.MayDelete(live) {
			continue
		}
		verdict, err := p.judgeDropped(ctx, live)
		if err != nil {
			return all, fault.Rejected(ref, err)
		}
		dropped := Dropped{Ref: ref, Kept: verdict.Stays, PVCs: verdict.PVCs()}
		if verdict.Stays == "" && live.GetDeletionTimestamp() != nil {
			dropped.undeleted = awaitDeletion(live)
		}
		all = append(all, dropped)
	}
	return all, nil
}
