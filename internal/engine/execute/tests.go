package execute

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/diagnosis"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// skips applies the filters to tests, as `helm test --filter` does. A hook that is skipped still
// counts as done, so that an edit of the filters cannot shift that count to another.
func (p planner) skips(event string, hook manifest.Hook) bool {
	filters := p.Release.Spec.Test.Filters
	includesSome := slices.ContainsFunc(filters, func(filter v1alpha1.TestFilter) bool { return !filter.Exclude })
	isIncluded := slices.Contains(filters, v1alpha1.TestFilter{Name: hook.Ref.Name})
	isExcluded := slices.Contains(filters, v1alpha1.TestFilter{Name: hook.Ref.Name, Exclude: true})
	return event == lifecycle.TestEvent && (isExcluded || (includesSome && !isIncluded))
}

// unskipped returns those of an event's hooks that are run.
func (p planner) unskipped(event string, hooks []manifest.Hook) []manifest.Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(hook manifest.Hook) bool { return p.skips(event, hook) })
}

func (h hooks) runTests(ctx context.Context, task Task, content *revision.Revision) (lifecycle.Result, error) {
	if content.Untestable != "" {
		return lifecycle.Result{}, fault.Stalled(v1alpha1.ReasonHookFailed, "%s", content.Untestable)
	}
	result, err := h.doWith(ctx, task, content)
	planner := h.applier.planner
	result.Tests = len(planner.unskipped(lifecycle.TestEvent, planner.hooksFor(lifecycle.TestEvent, content)))
	return result, err
}

// testAsGate carries out RunHooks for a revision that is Testing.
func (h hooks) testAsGate(ctx context.Context, task Task, content *revision.Revision) (lifecycle.Result, error) {
	if len(content.Tests) > 0 && task.Revision.HooksDone == 0 && !task.Overdue {
		if err := h.awaitOldPods(ctx, &task.Revision); err != nil {
			return lifecycle.Result{Hooks: content.HookEvents()}, err
		}
	}
	result, err := h.runTests(ctx, task, content)
	switch {
	case err == nil && result.Tests == 0:
		h.Status.Warn("tests are enabled, but the chart has none to run")
	case fault.ReasonOf(err) == v1alpha1.ReasonHookFailed && h.Release.Spec.Test.IgnoreFailures:
		h.Status.Warn("a failed test is ignored: " + err.Error())
		return result, nil
	case fault.IsWait(err) && task.Overdue && h.Release.Spec.Test.IgnoreFailures:
		h.Status.Warn("a test that has outlasted the timeout is ignored: " + err.Error())
		return result, nil
	}
	return result, err
}

// testOnRequest needs no count of the tests that are done: their objects say so, and stay until the run has ended.
func (h hooks) testOnRequest(ctx context.Context, entry v1alpha1.Revision) (lifecycle.Result, error) {
	content, err := h.Revisions.Content(ctx, &entry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	// What is known of the tests' pods is kept apart, as each look at the release's own objects resets that.
	h.Memory.findings, h.Memory.testFindings = h.Memory.testFindings, h.Memory.findings
	defer func() { h.Memory.findings, h.Memory.testFindings = h.Memory.testFindings, h.Memory.findings }()

	h.request = "@" + h.Release.Annotations[v1alpha1.AnnotationTest]
	task := Task{Decision: lifecycle.Decision{Action: lifecycle.RunHooks, Revision: lifecycle.AsTesting(entry)}}
	result, outcome := h.runTests(ctx, task, content)
	if outcome != nil && fault.ReasonOf(outcome) != v1alpha1.ReasonHookFailed {
		return result, outcome
	}
	task.Action, task.Revision.HooksDone = lifecycle.CleanUpHooks, result.HooksDone
	_, err = h.doWith(ctx, task, content)
	return result, cmp.Or(outcome, err)
}

// checkStability returns a Stall for the first container that has crashed since the revision was ready.
func (e *Env) checkStability(ctx context.Context, entry *v1alpha1.Revision) (lifecycle.Result, error) {
	since := ptr.Deref(entry.CrashFreeSince, entry.StartedAt).Time
	for _, child := range e.Status.Next.Inventory {
		ref := plan.RefOf(child)
		if child.Role != "" || !immutable.IsWorkload(ref.GroupKind()) || !plan.Awaits(&e.Release.Spec, ref) {
			continue
		}
		crash, err := diagnosis.CrashSince(ctx, e.Target.Client, ref, since)
		if err != nil {
			return lifecycle.Result{}, fault.Rejected(ref, err)
		}
		if crash.Found() {
			found := e.describe(ctx, entry, crash)
			return lifecycle.Result{Log: found.log}, fault.Stalled(v1alpha1.ReasonUnstable, "%s", found.text)
		}
	}
	return lifecycle.Result{}, nil
}
