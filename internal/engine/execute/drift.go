package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// inspect checks a deployed release against the watches alone, without its revision
// and without a request. If all is intact, it returns a Wait for what is not ready.
func inspect(ctx context.Context, env *Env) (lifecycle.Result, error) {
	var awaited []awaitedObject
	for i, child := range env.Status.Next.Inventory {
		if child.Role != "" {
			continue
		}
		ref := plan.RefOf(child)
		summary, err := env.Target.View.Child(ctx, ref)
		switch {
		case err == nil && summary == nil && ref.GroupKind() == object.Job && child.Applied != "": // It ran and was deleted.
			continue
		case err != nil || !plan.IntactUnder(&env.Release.Spec, child, summary, env.Release.Owner):
			return lifecycle.Result{}, nil // A plan meets the same error, and reports it.
		case summary.Scalable:
			env.Status.Next.Inventory[i].Replicas = new(summary.Replicas)
		}
		state, err := env.healthOf(ctx, ref, summary)
		if err != nil {
			return lifecycle.Result{Intact: true}, err
		}
		if !state.Ready() && !state.Tolerable {
			awaited = append(awaited, awaitedObject{ref, state})
		}
	}
	return lifecycle.Result{Intact: true}, fault.Worst(followResizes(ctx, env), awaiting(0, awaited))
}

// withholdRepairs leaves out the steps whose drift is only to be reported, or is contested, and those that wait for one of them.
func withholdRepairs(steps []*plan.Step, policy v1alpha1.DriftPolicy, contested contests, now time.Time) ([]*plan.Step, *lifecycle.Drift) {
	var run []*plan.Step
	var drifted []string
	var drift lifecycle.Drift
	var prerequisiteWithheld bool
	for _, step := range steps {
		pause := contested.pause(step.Ref.Key(), now)
		if !step.Drift.Found() || !step.Writes() || (pause == 0 && policy != v1alpha1.DriftReport) {
			run = append(run, step)
			continue
		}
		drifted = append(drifted, fmt.Sprintf("%s: %s", step.Ref, step.Drift))
		prerequisiteWithheld = prerequisiteWithheld || step.Prerequisite
		if pause > 0 && (drift.Pause == 0 || pause < drift.Pause) {
			drift.Pause = pause
		}
	}
	if drifted == nil {
		return steps, nil
	}
	if prerequisiteWithheld {
		run = slices.DeleteFunc(run, isDeferred)
	}
	drift.Message = fault.List(drifted, "; ", 10)
	return run, &drift
}
