package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/dependency"
	"github.com/refit-operator/refit/internal/engine/execute"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/status"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// A preview waits for downloads and for remote clusters to connect.
const (
	previewPoll     = 100 * time.Millisecond
	previewPatience = 2 * time.Minute
)

// Preview is what reconciling a release would do. It holds Secret values: pass all that is shown through Clean.
type Preview struct {
	// Prediction's Revision is zero if none could be rendered.
	execute.Prediction
	// From is the version that runs, if any.
	From string
	// Rejection is the Stall that the operator would report.
	Rejection error
	// WithoutChart is why the chart is unavailable, so that only the running revision was planned.
	WithoutChart error
	// Failure is that of the latest revision, if no other would begin.
	Failure *v1alpha1.Failure
	// Previous returns an object as the running revision rendered it, or nil.
	Previous func(object.Ref) *unstructured.Unstructured
	// Clean hides the Secret values in a text.
	Clean func(string) string
	// CleanName hides only those that the user gave, as others are often part of a name.
	CleanName func(string) string
}

// Preview runs the loop of Reconcile with an executor that only reads and dry-runs. The
// engine's local cluster may be a user's connection, without watches. The release must not be deleted.
func (e *Engine) Preview(ctx context.Context, r *release.Release) (*Preview, error) {
	var preview *Preview
	var last error
	err := wait.PollUntilContextTimeout(ctx, previewPoll, previewPatience, true, func(context.Context) (bool, error) {
		preview, last = e.previewOnce(ctx, r)
		return !fault.IsWait(last) && !isConflict(last), nil
	})
	return preview, cmp.Or(last, err)
}

// predict is a preview's executor.
type predict struct {
	*reconcile
	predictor *execute.Predictor
	warnings  []string
	// errs has the error with which each action last ended.
	errs map[lifecycle.Action]error
}

// silent takes the place of the resource, of which a preview uses nothing else.
type silent struct{ status.Resource }

func (silent) Event(_, _, _ string) {}

func (e *Engine) previewOnce(ctx context.Context, r *release.Release) (*Preview, error) {
	rec := e.newReconcile(r, silent{})
	defer rec.resolver.Close()
	p := &predict{reconcile: rec, predictor: execute.NewPredictor(rec.env), errs: map[lifecycle.Action]error{}}
	before := rec.gather()
	before.Preview, before.AttendedSince = true, time.Time{}
	if newer := before.NewerOperator(); newer != "" && e.AllowDowngrade {
		p.warnings = append(p.warnings, fmt.Sprintf("the operator is %s, and this plan is that of the older %s", newer, e.Version))
	}
	return p.describe(ctx, rec.run(ctx, lifecycle.Start(before), p))
}

func (p *predict) do(ctx context.Context, f lifecycle.Facts, decision lifecycle.Decision) (result lifecycle.Result, err error) {
	switch decision.Action {
	case lifecycle.StandBy:
		err = p.whyStandBy(f)
	case lifecycle.Connect:
		err = p.connect(ctx)
	case lifecycle.Restore:
		result, err = p.restore(ctx, f, decision, p.predictor.Do)
	case lifecycle.Resolve:
		result, err = p.resolve(ctx, f)
	case lifecycle.Render:
		result, err = p.render(ctx, decision)
	case lifecycle.Begin:
		result, err = p.predictor.Do(ctx, p.task(f, decision))
		p.warnOfGates(ctx, f, result.Plan)
	default:
		result, err = p.predictor.Do(ctx, p.task(f, decision))
	}
	p.errs[decision.Action] = err
	return result, err
}

// warnOfGates says what the operator would wait for. The plan shows what follows after that.
func (p *predict) warnOfGates(ctx context.Context, f lifecycle.Facts, plan *v1alpha1.PendingPlan) {
	awaited, err := dependency.Awaited(ctx, p.target)
	if err != nil {
		p.warnings = append(p.warnings, p.explain(err))
	} else if awaited != "" {
		p.warnings = append(p.warnings, "it would wait for "+awaited)
	}
	p.warnings = append(p.warnings, lifecycle.WouldWait(f, plan)...)
}

func (p *predict) connect(ctx context.Context) error {
	warning, err := p.target.ConnectForUser(ctx)
	if warning != "" {
		p.warnings = append(p.warnings, warning)
	}
	return err
}

func (p *predict) describe(ctx context.Context, f lifecycle.Facts) (*Preview, error) {
	applied := lifecycle.History(p.release.Status.History).Applied()
	p.env.Revisions.HideValuesOf(ctx, p.release.Status.History)
	preview := &Preview{
		Prediction: p.predictor.Prediction, From: p.resolver.RunningVersion(), Clean: p.status.Redactor.Clean, CleanName: p.status.Redactor.CleanName,
		Previous: func(ref object.Ref) *unstructured.Unstructured { return p.env.Revisions.Object(ctx, applied, ref) },
	}
	preview.Warnings = append(p.warnings, preview.Warnings...)
	if p.choice != nil {
		preview.Warnings = append(preview.Warnings, p.choice.Warnings()...)
	}
	if hold := lifecycle.HoldOf(f); hold != "" {
		preview.Warnings = append(preview.Warnings, hold)
	}
	verdict := f.Verdict()
	for _, result := range f.Results {
		switch err := p.errs[result.Action]; {
		case result.Inconclusive, result.Kind == lifecycle.Transient && result.After > 0: // Preview tries again.
			return nil, err
		case result.Kind == lifecycle.Transient:
			return nil, errors.New(result.Message)
		case result.ChartUnavailable && verdict.Action != result.Action:
			preview.WithoutChart = err
		}
	}
	if verdict.Kind == lifecycle.Stalled {
		preview.Rejection = p.errs[verdict.Action]
	}
	latest, saved := f.History.Latest(), lifecycle.History(p.release.Status.History).Latest()
	if _, blocked := f.Blocked(); !blocked && saved != nil && latest.Number == saved.Number && f.Inputs != nil {
		preview.Failure = latest.Failure
	}
	return preview, nil
}
