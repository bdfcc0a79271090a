package execute

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// planner makes the plans that an Executor runs and a Predictor shows.
type planner struct {
	*Env
	handovers *handovers
	// forUser is true if the local cluster's identity is a user's, and not the operator's.
	forUser bool
}

// planned is a plan, and the handover under way, if any.
type planned struct {
	*plan.Plan
	handover *handover.Handover
}

func (p planner) plan(ctx context.Context, entry *v1alpha1.Revision, content *revision.Revision, inventory plan.Inventory) (planned, error) {
	underWay, objects, err := p.handovers.resume(ctx, content.Objects, inventory)
	if err != nil {
		return planned{}, err
	}
	previous := p.Status.History().AppliedBefore(entry.Number)
	observer := p.observer(entry, content)
	observer.Objects, observer.Inventory, observer.Journal = objects, inventory, p.handovers.journal
	observer.Previous = func(ref object.Ref) *unstructured.Unstructured { return p.Revisions.Object(ctx, previous, ref) }
	observer.Remembered = sync.OnceValue(func() *revision.Revision {
		content, _ := p.Revisions.Readable(ctx, previous) // The plan can do without.
		return content
	})
	made, err := observer.Plan(ctx)
	return planned{made, underWay}, err
}

// observer can judge a revision's hooks. plan adds what a whole plan takes.
func (p planner) observer(entry *v1alpha1.Revision, content *revision.Revision) *plan.Observer {
	replaces := entry.Operation == v1alpha1.OperationUpgrade || p.Status.History().AppliedBefore(entry.Number) != nil
	goal := &plan.Goal{
		Owner: p.Release.Owner, Spec: &p.Release.Spec, Namespace: p.Release.Namespace(), ChartVersion: content.Chart.Version, Number: entry.Number,
		Settled:        !lifecycle.UnderWay(entry),
		Upgrading:      entry.Operation != v1alpha1.OperationInstall,
		Chosen:         lifecycle.UnderWay(entry) && replaces && (entry.Operation != v1alpha1.OperationRollback || entry.Hold != nil),
		AfterAbandoned: p.followsFailure(entry),
		Thorough:       p.forUser,
		AfterHooks:     entry.Phase == v1alpha1.PhasePreHooks,
	}
	for _, next := range p.hooksAhead(entry, content) {
		goal.Hooks = append(goal.Hooks, next.Hook)
	}
	return &plan.Observer{Goal: goal, Target: p.Target, ChecksOperator: !p.forUser || p.Release.IsRemote()}
}

// followsFailure is also true before the revision has begun, when the one that it replaces is not marked Abandoned yet.
func (p planner) followsFailure(entry *v1alpha1.Revision) bool {
	previous := p.Status.History().AppliedBefore(entry.Number)
	return previous != nil && previous.Phase != v1alpha1.PhaseDeployed
}

// DueHook is a hook, and the event at which it is to run.
type DueHook struct {
	manifest.Hook
	Event string
}

// hooksAhead returns the hooks that a revision has yet to run.
func (p planner) hooksAhead(entry *v1alpha1.Revision, content *revision.Revision) (ahead []DueHook) {
	if lifecycle.HookFailed(entry) {
		return nil
	}
	done := int(entry.HooksDone)
	events := lifecycle.HookEvents(entry)
	isTested := p.Release.Spec.Test.Enable && (entry.Operation == v1alpha1.OperationInstall || entry.Operation == v1alpha1.OperationUpgrade)
	if isTested && lifecycle.UnderWay(entry) && entry.Phase != v1alpha1.PhaseTesting && entry.Phase != v1alpha1.PhaseStabilizing {
		events = append(events, lifecycle.TestEvent)
	}
	for _, event := range events {
		hooks := p.hooksFor(event, content)
		for _, next := range p.unskipped(event, hooks[min(done, len(hooks)):]) {
			ahead = append(ahead, DueHook{next, event})
		}
		done = 0
	}
	return ahead
}

// hooksFor returns an event's hooks, each in its namespace.
func (p planner) hooksFor(event string, content *revision.Revision) []manifest.Hook {
	hooks := manifest.For(event, slices.Concat(content.Hooks, content.Tests))
	for i := range hooks {
		hooks[i].Ref = p.Target.Place(hooks[i].Ref)
	}
	return hooks
}

// inventoryFor returns the inventory as it would be once the task's Draft is accepted.
func (p planner) inventoryFor(task Task) plan.Inventory {
	inventory := p.Status.Inventory()
	if task.Anew {
		inventory.RetryFailedRuns()
	}
	p.addUnlisted(inventory, task.Draft.Unlisted)
	return inventory
}

// addUnlisted adds objects that may be the release's. They get no UID, so only the release's own permissions can ever delete them.
func (p planner) addUnlisted(inventory plan.Inventory, refs []object.Ref) {
	apis := p.Target.APIs()
	for _, ref := range refs {
		ref = p.Target.Place(apis.Current(ref))
		if _, err := apis.Resource(ref.GVK()); err == nil && !inventory.Has(ref) {
			inventory[ref.Key()] = v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(ref)}
		}
	}
}

// droppedRuns lists the Jobs and Pods of hooks that the chart no longer has, such as those named
// after a revision. While a later revision has failed, its hooks' logs are still wanted.
func (p planner) droppedRuns(entry *v1alpha1.Revision, content *revision.Revision) []v1alpha1.Child {
	if latest := p.Status.History().Latest(); latest != nil && latest.Number > entry.Number {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(p.Status.Next.Inventory), func(child v1alpha1.Child) bool {
		ref := plan.RefOf(child)
		return child.Role != v1alpha1.ChildHook || !plan.IsRun(ref) ||
			slices.ContainsFunc(slices.Concat(content.Hooks, content.Tests), func(h manifest.Hook) bool { return p.Target.Place(h.Ref).Key() == ref.Key() })
	})
}
