package execute

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// hooks runs the hooks of a revision's phase in turn, and keeps their objects in the inventory.
type hooks struct {
	*Env
	applier *applier
	// request is the value of the annotation that asks for tests, while those are run.
	request string
}

// do carries out RunHooks or CleanUpHooks.
func (h hooks) do(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry := &task.Revision
	content, err := h.Revisions.Content(ctx, entry)
	if errors.Is(err, revision.ErrLost) && lifecycle.HookFailed(entry) {
		return lifecycle.Result{}, nil // Their objects stay in the inventory, for the uninstall.
	}
	if err != nil {
		return lifecycle.Result{}, err
	}
	if task.Action == lifecycle.RunHooks && entry.Phase == v1alpha1.PhasePreHooks && entry.HooksDone == 0 {
		if err := h.applier.layFoundation(ctx, entry, content); err != nil {
			return lifecycle.Result{}, err
		}
	}
	if task.Action == lifecycle.RunHooks && entry.Phase == v1alpha1.PhaseTesting {
		return h.testAsGate(ctx, task, content)
	}
	return h.doWith(ctx, task, content)
}

func (h hooks) doWith(ctx context.Context, task Task, content *revision.Revision) (result lifecycle.Result, err error) {
	entry := &task.Revision
	event := lifecycle.HookEvents(entry)[0]
	runner := hookRunner{
		Observer: h.applier.planner.observer(entry, content), env: h.Env,
		event: event, id: object.Hash(entry.Digest, strconv.Itoa(int(entry.Number)), event+h.request), early: entry.EarlyHooks,
	}
	all := h.applier.planner.hooksFor(event, content)
	done := min(int(entry.HooksDone), len(all))
	result.Hooks = content.HookEvents()
	if task.Action == lifecycle.RunHooks {
		done, err = h.run(ctx, runner, all, done)
		if err != nil {
			result.Log, err = h.explainHook(ctx, entry, all[done].Ref, err)
		}
		result.HooksDone = int32(done)
		result.FailedEarly = fault.ReasonOf(err) == v1alpha1.ReasonHookFailed && entry.Phase == v1alpha1.PhasePostHooks && entry.EarlyHooks == v1alpha1.EarlyHooksStarted
		if result.FailedEarly {
			h.Status.Warn(err.Error() + ". It had not waited for the other objects, and runs again once those are ready")
			err = fault.Polling(replanPause, "the objects that %s needs", all[done].Ref)
		}
		return result, err
	}
	// The hook after those that are done is the one that failed, if any.
	failed := all[done:min(done+1, len(all))]
	return result, fault.Worst(h.cleanUp(ctx, runner, all[:done], onSuccess), h.cleanUp(ctx, runner, failed, onFailure))
}

// run goes on after the hooks that are done, and returns how many are then.
func (h hooks) run(ctx context.Context, runner hookRunner, all []manifest.Hook, done int) (int, error) {
	for _, next := range h.applier.planner.unskipped(runner.event, all[done:]) {
		h.list(next.Ref, nil)
	}
	for ; done < len(all); done++ {
		if h.applier.planner.skips(runner.event, all[done]) {
			continue
		}
		if err := h.runOne(ctx, runner, all, all[done]); err != nil {
			return done, err
		}
	}
	return done, nil
}

// runOne runs one of all. An earlier one may only just have defined its kind.
func (h hooks) runOne(ctx context.Context, runner hookRunner, all []manifest.Hook, next manifest.Hook) error {
	if !h.Target.Serves(next.Ref) {
		if err := h.Target.Client.Cluster().Discover(prerequisiteLag); err != nil {
			return err
		}
		if _, err := h.Target.View.APIs().Resource(next.Ref.GVK()); errors.Is(err, kube.ErrNotServed) {
			return h.explainUnserved(runner.event, all, next)
		}
	}
	next.Ref = h.Target.Place(next.Ref)
	h.list(next.Ref, nil)
	if err := h.Status.CheckpointNewChildren(ctx); err != nil {
		return err
	}
	live, err := runner.run(ctx, next)
	h.list(next.Ref, live)
	return err
}

// explainUnserved says why a hook cannot run. An uninstall goes on without it.
func (h hooks) explainUnserved(event string, all []manifest.Hook, unserved manifest.Hook) error {
	defined, err := plan.DefinedKinds(manifest.ObjectsOf(all))
	if _, coming := defined[unserved.Ref.GVK()]; coming {
		return fault.Polling(prerequisiteLag, "the cluster to serve the kind of the %s hook %s", event, unserved.Ref)
	}
	if err != nil || h.Release.Deleting {
		return err
	}
	return fault.Stalled(v1alpha1.ReasonKindNotServed, "the %s hook %w", event, plan.NotServed(unserved.Object))
}

// cleanUp applies a delete policy to hooks that have finished.
func (h hooks) cleanUp(ctx context.Context, runner hookRunner, finished []manifest.Hook, policy string) error {
	listed := h.Status.Inventory()
	for _, hook := range slices.Backward(finished) {
		if listed[hook.Ref.Key()].Role != v1alpha1.ChildHook {
			continue // It has been deleted already.
		}
		deleted, err := runner.cleanUp(ctx, hook, policy)
		if err != nil {
			return err
		}
		if deleted {
			h.Status.EditInventory(func(inventory plan.Inventory) { delete(inventory, hook.Ref.Key()) })
		}
	}
	return nil
}

// list puts a hook's object into the inventory. live may be nil.
func (h hooks) list(ref object.Ref, live *unstructured.Unstructured) {
	h.Status.EditInventory(func(inventory plan.Inventory) {
		before := inventory[ref.Key()]
		if !h.Target.Serves(ref) || (inventory.Has(ref) && before.Role == "" && live == nil) {
			return
		}
		// If the chart also has it as an ordinary object, the next plan makes it one again.
		child := v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(ref), UID: before.UID, Role: v1alpha1.ChildHook}
		if live != nil {
			child.UID = string(live.GetUID())
		}
		inventory[ref.Key()] = child
	})
}
