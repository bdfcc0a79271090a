package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/hook"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// operationDelete stands for an uninstall where hooks are chosen. It begins no revision.
const operationDelete v1alpha1.Operation = "Delete"

func eventName(when string, operation v1alpha1.Operation) string {
	return when + "-" + strings.ToLower(string(operation))
}

func hooksOf(content *revision.Revision, when string, operation v1alpha1.Operation) []manifest.Hook {
	return manifest.For(eventName(when, operation), content.Hooks)
}

// dueHook is a hook, and the event at which it is to run.
type dueHook struct {
	manifest.Hook
	event string
}

// hooksAhead returns the hooks that a revision has yet to run, each in its namespace.
func (p *pass) hooksAhead(record *v1alpha1.Revision, content *revision.Revision) (ahead []dueHook) {
	add := func(when string, done int32) {
		hooks := hooksOf(content, when, record.Operation)
		for _, next := range hooks[min(int(done), len(hooks)):] {
			next.Ref = p.place(next.Ref)
			ahead = append(ahead, dueHook{next, eventName(when, record.Operation)})
		}
	}
	switch {
	case hookFailed(record):
	case record.Phase == v1alpha1.PhasePreHooks:
		add("pre", record.HooksDone)
		add("post", 0)
	case record.Phase == v1alpha1.PhaseApplying, record.Phase == v1alpha1.PhasePostHooks:
		add("post", record.HooksDone)
	}
	return ahead
}

func (p *pass) hookRunner(record *v1alpha1.Revision, content *revision.Revision, when string) (hook.Runner, []manifest.Hook) {
	operation := record.Operation
	if record.Phase == v1alpha1.PhasePreDelete || record.Phase == v1alpha1.PhasePostDelete {
		operation = operationDelete
	}
	event := eventName(when, operation)
	hooks := hooksOf(content, when, operation)
	for i := range hooks {
		hooks[i].Ref = p.place(hooks[i].Ref)
	}
	return hook.Runner{
		Client: p.client, View: p.view, Owner: p.Owner, Event: event, Admit: p.planner(record, content).AdmitHook, Warn: p.warn,
		ID: object.Hash(record.Digest, strconv.Itoa(int(record.Number)), event),
	}, hooks
}

// runHooks runs an event's hooks in turn. Their objects are cleared away only
// once the status says that all are done, so none can be taken for not yet run.
func (p *pass) runHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision, when string) error {
	runner, hooks := p.hookRunner(record, content, when)
	for _, next := range hooks[min(int(record.HooksDone), len(hooks)):] {
		p.listHook(next.Ref, nil)
	}
	if err := p.recordIdentities(ctx); err != nil {
		return err
	}
	for int(record.HooksDone) < len(hooks) {
		err := p.runHook(ctx, runner, hooks, &hooks[record.HooksDone])
		if fault.ReasonOf(err) == v1alpha1.ReasonHookFailed {
			record.Failure = &v1alpha1.Failure{Reason: v1alpha1.ReasonHookFailed, Message: p.clean(err.Error())}
			if !p.Deleting {
				record.Failure.Message += ". See its logs; then change the release, or annotate it with " + v1alpha1.AnnotationRetry
			}
			if err = p.checkpoint(ctx); err == nil {
				err = p.cleanFailedHooks(ctx, record, content, when)
			}
		}
		if err != nil {
			return err
		}
		record.HooksDone++
	}
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	return p.cleanHooks(ctx, runner, hooks, hook.OnSuccess)
}

// runHook runs one of hooks. An earlier one may only just have defined its kind.
func (p *pass) runHook(ctx context.Context, runner hook.Runner, hooks []manifest.Hook, next *manifest.Hook) error {
	if !p.serves(next.Ref) {
		if err := p.client.Cluster().Discover(prerequisiteLag); err != nil {
			return err
		}
		if p.view.APIs(); !p.serves(next.Ref) {
			return p.unservedHook(runner.Event, hooks, next)
		}
	}
	next.Ref = p.place(next.Ref)
	p.listHook(next.Ref, nil)
	if err := p.recordIdentities(ctx); err != nil {
		return err
	}
	live, err := runner.Run(ctx, *next)
	p.listHook(next.Ref, live)
	return err
}

func (p *pass) serves(ref object.Ref) bool {
	_, err := p.client.Cluster().APIs().Resource(ref.GVK())
	return !errors.Is(err, kube.ErrNotServed)
}

// unservedHook says why a hook cannot run. An uninstall goes on without it.
func (p *pass) unservedHook(event string, hooks []manifest.Hook, unserved *manifest.Hook) error {
	objects := make([]manifest.Object, len(hooks))
	for i := range hooks {
		objects[i] = hooks[i].Object
	}
	defined, err := plan.DefinedKinds(objects)
	if _, coming := defined[unserved.Ref.GVK()]; coming {
		return fault.Polling(prerequisiteLag, "the cluster to serve the kind of the %s hook %s", event, unserved.Ref)
	}
	if err != nil || p.Deleting {
		return err
	}
	return fault.Stalled(v1alpha1.ReasonKindNotServed,
		"the %s hook %s of %s needs the API %s, which the cluster does not serve: install what provides it, or turn it off in the values",
		event, unserved.Ref, unserved.Template, unserved.Ref.APIVersion)
}

// cleanFailedHooks applies the delete policies after a failure has been saved, and returns that failure.
func (p *pass) cleanFailedHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision, when string) error {
	runner, hooks := p.hookRunner(record, content, when)
	if done := int(record.HooksDone); done < len(hooks) {
		if err := fault.Worst(p.cleanHooks(ctx, runner, hooks[:done], hook.OnSuccess), p.cleanHooks(ctx, runner, hooks[done:done+1], hook.OnFailure)); err != nil {
			return err
		}
	}
	return fault.Stalled(record.Failure.Reason, "%s", record.Failure.Message)
}

func (p *pass) cleanHooks(ctx context.Context, runner hook.Runner, hooks []manifest.Hook, policy string) error {
	listed := indexChildren(p.Status.Inventory)
	for _, finished := range slices.Backward(hooks) {
		if listed[finished.Ref.Key()].Role != v1alpha1.ChildHook {
			continue // It has been deleted already.
		}
		deleted, err := runner.Clean(ctx, finished, policy)
		if err != nil {
			return err
		}
		if deleted {
			p.forget(finished.Ref.Key())
		}
	}
	return nil
}

// listHook puts a hook's object into the inventory.
func (p *pass) listHook(ref object.Ref, live *unstructured.Unstructured) {
	index := indexChildren(p.Status.Inventory)
	child, listed := index[ref.Key()]
	if _, err := p.client.Cluster().APIs().Resource(ref.GVK()); err != nil || (listed && child.Role == "" && live == nil) {
		return
	}
	// If the chart also has it as an ordinary object, the next plan makes it one again.
	child = v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(ref), UID: child.UID, Role: v1alpha1.ChildHook}
	if live != nil {
		child.UID = string(live.GetUID())
	}
	index[ref.Key()] = child
	p.Status.Inventory = sortedChildren(index)
}

// droppedRuns lists the Jobs and Pods of hooks that the chart no longer has, such as those named after a revision.
func (p *pass) droppedRuns(content *revision.Revision) []v1alpha1.Child {
	return slices.DeleteFunc(slices.Clone(p.Status.Inventory), func(child v1alpha1.Child) bool {
		ref := refOf(child)
		return child.Role != v1alpha1.ChildHook || !hook.IsRun(ref) ||
			slices.ContainsFunc(content.Hooks, func(h manifest.Hook) bool { return p.place(h.Ref).Key() == ref.Key() })
	})
}
