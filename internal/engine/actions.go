package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/execute"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/fault"
)

// The actions here write nothing, so the operator and a preview share them.

// whyStandBy returns the Stall of a release that is not to be touched, or nil if it is only suspended.
func (r *reconcile) whyStandBy(f lifecycle.Facts) error {
	switch state := lifecycle.StateOf(f); state {
	case lifecycle.StateNewerOperator:
		return &fault.Stall{
			Reason: v1alpha1.ReasonNewerOperator, Remedy: fault.Remedy{Kind: fault.UseNewerOperator, Version: f.NewerOperator()},
			Cause: fmt.Errorf("%s %s reconciled this release, and this is the older %s, which changes nothing", f.Operator.Name, f.NewerOperator(), f.Operator.Version),
		}
	case lifecycle.StateUnreadable:
		if errors.Is(r.release.Undecodable, expansion.ErrLimit) {
			return fault.Stalled(v1alpha1.ReasonLimitExceeded, "the spec cannot be read, so nothing is changed: %w", r.release.Undecodable)
		}
		return fault.Stalled(v1alpha1.ReasonInvalidSpec, "the spec cannot be read, so nothing is changed: %w. Correct the field", r.release.Undecodable)
	default:
		return nil
	}
}

// restore leaves the storing of what it has rendered again to an executor.
func (r *reconcile) restore(ctx context.Context, f lifecycle.Facts, decision lifecycle.Decision,
	do func(context.Context, execute.Task) (lifecycle.Result, error),
) (lifecycle.Result, error) {
	backup, err := r.resolver.Restore(ctx, f)
	if backup == nil {
		return lifecycle.Result{}, err
	}
	if backup.HaltedRollout != "" {
		r.memory.presumedHalt = presumedHalt{rollout: backup.HaltedRollout, until: f.Now.Add(restorePatience)}
	}
	return do(ctx, execute.Task{Decision: decision, Backup: backup})
}

func (r *reconcile) resolve(ctx context.Context, f lifecycle.Facts) (lifecycle.Result, error) {
	found, err := r.resolver.Resolve(ctx, f)
	result := lifecycle.Result{ChartUnavailable: found.ChartUnavailable}
	if found.Inputs != nil {
		result.Inputs = r.memory.recognize(*found.Inputs)
		result.Inputs.Version = r.release.Spec.Version
	}
	if choice := found.Choice; choice != nil {
		result.Versions = &lifecycle.Versions{ChartName: r.release.Spec.Chart.Name, Newer: choice.Newer, Stays: choice.Stays, OutOfRange: choice.OutOfRange}
		r.choice, result.Inputs.Version = choice, cmp.Or(choice.Version, result.Inputs.Version)
		result.Inputs.Unasked = choice.Unasked
		if choice.Unlisted != nil {
			result.Versions.Unlisted = &lifecycle.Outcome{Kind: lifecycle.Stalled, Reason: fault.ReasonOf(choice.Unlisted), Message: r.explain(choice.Unlisted)}
		}
	}
	return result, err
}

func (r *reconcile) render(ctx context.Context, decision lifecycle.Decision) (lifecycle.Result, error) {
	chart, err := r.resolver.Chart(ctx)
	if err != nil {
		return lifecycle.Result{ChartUnavailable: true}, err
	}
	draft, err := r.resolver.Render(ctx, chart, decision.Retry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	r.draft = draft
	return lifecycle.Result{Draft: &draft.Draft}, nil
}

func (r *reconcile) task(f lifecycle.Facts, decision lifecycle.Decision) execute.Task {
	return execute.Task{Decision: decision, Draft: r.draft, Anew: !f.Unedited() || decision.Revision.Retries > 0}
}
