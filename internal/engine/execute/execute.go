// Package execute carries out the lifecycle's actions on a release's objects. It
// reports how each ended, and decides nothing about what comes next.
package execute

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/status"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/storage"
)

// Env is what the actions of one reconcile work with.
type Env struct {
	Release   *release.Release
	Target    *target.Target
	Revisions revision.Reader
	Status    *status.Writer
	Memory    *Memory

	guard storage.Guard
	// rules is nil until healthRules has made it.
	rules map[schema.GroupKind]health.Rule
}

// Task is an action to carry out.
type Task struct {
	lifecycle.Decision
	// Draft is the rendering that Confirm, Assess and Begin are about.
	Draft *resolve.Draft
	// Backup is what Restore is about.
	Backup *resolve.Backup
	// Anew is true for an edit and for a retry, which run failed Jobs again.
	Anew bool
}

// Executor writes to the cluster.
type Executor struct {
	revisions   revisions
	applier     *applier
	hooks       hooks
	uninstaller uninstaller
}

// NewExecutor returns one for a single reconcile.
func NewExecutor(env *Env) *Executor {
	planner := planner{Env: env, handovers: &handovers{Env: env}}
	applier := &applier{Env: env, planner: planner, pruner: pruner{Env: env}}
	hooks := hooks{Env: env, applier: applier}
	return &Executor{
		revisions: revisions{Env: env, applier: applier}, applier: applier, hooks: hooks,
		uninstaller: uninstaller{Env: env, hooks: hooks, pruner: applier.pruner, handovers: planner.handovers},
	}
}

// Do carries out a task. It returns what the action found, and a Stall, a Wait or a transient error if that is not done.
func (x *Executor) Do(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry := &task.Revision
	switch task.Action {
	case lifecycle.Restore:
		return x.revisions.restore(ctx, task.Backup)
	case lifecycle.CheckStored:
		return x.revisions.checkStored(ctx, entry)
	case lifecycle.Confirm:
		return x.revisions.confirm(ctx, task)
	case lifecycle.Assess:
		return x.revisions.assess(ctx, task)
	case lifecycle.Begin:
		return x.revisions.begin(ctx, task)
	case lifecycle.RunHooks, lifecycle.CleanUpHooks:
		if lifecycle.Uninstalling(entry) {
			return x.uninstaller.runHooks(ctx, task)
		}
		return x.hooks.do(ctx, task)
	case lifecycle.Apply, lifecycle.RepairDrift:
		result, err := x.applier.apply(ctx, entry)
		return x.explain(ctx, entry, result, err)
	case lifecycle.RunTests:
		return x.hooks.testOnRequest(ctx, *entry)
	case lifecycle.CheckStability:
		return x.applier.checkStability(ctx, entry)
	case lifecycle.Inspect:
		result, err := inspect(ctx, x.applier.Env)
		if !result.Intact {
			return result, err
		}
		return x.explain(ctx, entry, result, err)
	case lifecycle.RollBackOnRequest:
		return x.revisions.vetRollback(ctx, entry)
	case lifecycle.Prune:
		return lifecycle.Result{}, x.revisions.finish(ctx, entry)
	case lifecycle.RollBack:
		return hookEventsOf(ctx, x.revisions.Env, entry)
	case lifecycle.Sweep:
		return lifecycle.Result{}, x.revisions.sweep(ctx)
	case lifecycle.FindObjects:
		return x.uninstaller.findObjects(ctx)
	case lifecycle.BeginUninstall:
		return x.uninstaller.hookEventsOf(ctx, entry)
	case lifecycle.Uninstall:
		return x.uninstaller.deleteObjects(ctx, entry)
	case lifecycle.Finalize:
		return lifecycle.Result{}, x.uninstaller.finalize(ctx)
	case lifecycle.Orphan:
		return lifecycle.Result{}, x.uninstaller.letGo(ctx)
	case lifecycle.None, lifecycle.StandBy, lifecycle.Connect, lifecycle.Resolve, lifecycle.Render, lifecycle.CheckDependencies, lifecycle.AskForTurn, lifecycle.AwaitDependents:
	}
	return lifecycle.Result{}, fmt.Errorf("the action %q is not about a release's objects", task.Action)
}

// explain adds what pods and controllers say to the end of an action on a revision's objects.
func (x *Executor) explain(ctx context.Context, entry *v1alpha1.Revision, result lifecycle.Result, err error) (lifecycle.Result, error) {
	if err == nil {
		result.Note = x.applier.pausedNote(ctx)
	}
	return result, x.applier.explainWait(ctx, entry, err)
}
