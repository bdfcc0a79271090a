package engine

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/execute"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/status"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/engine/window"
	"github.com/refit-operator/refit/internal/fault"
)

// reconcile holds the parts that one reconcile, or one preview, of one release works with.
type reconcile struct {
	engine   *Engine
	release  *release.Release
	memory   *memory
	target   *target.Target
	status   *status.Writer
	resolver *resolve.Resolver
	env      *execute.Env
	// choice is set once a version has been chosen.
	choice *resolve.Choice
	// draft is set once the chart has been rendered.
	draft *resolve.Draft
	// conflicted is set once a write has met a conflict.
	conflicted bool
	// verdict is the backoff's on this reconcile, and probe that of the first error which has one.
	verdict verdict
	probe   fault.Probe
}

// An executor carries out an action, or predicts its end. It returns what the
// action found, and a Stall, a Wait or a transient error if that is not done.
type executor interface {
	do(context.Context, lifecycle.Facts, lifecycle.Decision) (lifecycle.Result, error)
}

func (e *Engine) newReconcile(r *release.Release, resource status.Resource) *reconcile {
	r.Images.Mirrors = e.ImageMirrors
	operator, redactor := e.Local.As(""), &revision.Redactor{}
	home := operator.View(r.Owner)
	revisions := revision.Reader{Redactor: redactor, Store: revision.Store{Client: operator, View: home, Owner: r.Owner, UID: r.UID, Cache: e.Revisions}}
	rec := &reconcile{
		engine: e, release: r, memory: e.memoryOf(r),
		target: &target.Target{Release: r, Local: e.Local, Remotes: e.Remotes, Home: home},
		status: &status.Writer{Resource: resource, Metrics: e.Metrics, Redactor: redactor, Saved: &r.Status, Next: *r.Status.DeepCopy()},
	}
	rec.resolver = &resolve.Resolver{Release: r, Target: rec.target, Revisions: revisions, Repositories: e.Repositories, RenderUntrusted: e.RenderUntrusted}
	rec.env = &execute.Env{Release: r, Target: rec.target, Revisions: revisions, Status: rec.status, Memory: &rec.memory.execute}
	rec.memory.restoreInventory(rec.status)
	return rec
}

// gather returns the facts that are known before the first action.
func (r *reconcile) gather() lifecycle.Facts {
	annotations := r.release.Annotations
	return r.refresh(lifecycle.Facts{
		Operator: r.engine.Operator, Policy: r.policy(), Wording: r.release.Wording,
		Generation: r.release.Generation, Deleting: r.release.Deleting, DeletedAt: r.release.DeletedAt, KindDeleted: r.release.KindDeleted,
		RollbackRequest: annotations[v1alpha1.AnnotationRollback], TestRequest: annotations[v1alpha1.AnnotationTest], ApprovedPlan: annotations[v1alpha1.AnnotationApprove],
		HasDependents: r.release.Deleting && len(r.engine.Dependencies.DependentsOf(r.release.Owner)) > 0,
		Suspended:     r.release.Spec.Suspend, Unreadable: r.release.Undecodable != nil,
		AttendedSince: r.memory.attendedSince, ReconciledAt: r.memory.reconciledAt, Failures: r.memory.failures, RenderedAt: r.memory.renderedAt,
	})
}

func (r *reconcile) policy() lifecycle.Policy {
	spec := &r.release.Spec
	policy := lifecycle.Policy{
		Timeout: r.release.Timeout(), Retries: r.release.Retries(),
		RollBack: spec.OnFailure == v1alpha1.FailureRollback, Orphan: spec.DeletionPolicy == v1alpha1.DeletionOrphan,
		Repository: spec.Chart.Repository != "", HasDependencies: len(spec.DependsOn) > 0, Approval: spec.Approval,
		Test: spec.Test.Enable, IgnoreTestFailures: spec.Test.IgnoreFailures, StableFor: ptr.Deref(spec.Readiness.StableFor, metav1.Duration{}).Duration,
	}
	if packaged := r.release.Packaged; packaged != nil {
		policy.Packaged, policy.Period, policy.Rerender = true, packaged.Period, packaged.Rerender
	}
	windows := spec.Windows
	if len(windows) == 0 {
		windows = r.engine.DefaultWindows
	}
	schedule, err := window.Parse(windows)
	if err != nil {
		policy.BadWindow = err.Error()
	}
	policy.Windows = schedule
	return policy
}

// refresh renews the facts that any action may change.
func (r *reconcile) refresh(f lifecycle.Facts) lifecycle.Facts {
	f.Now, f.Saved, f.Handover = time.Now(), r.status.Saved, r.status.Next.Handover != nil
	f.Unwatched, f.News = r.target.Unwatched(), r.status.HasNews()
	return f
}

// run takes the lifecycle's actions until it has none.
func (r *reconcile) run(ctx context.Context, f lifecycle.Facts, x executor) lifecycle.Facts {
	log := logr.FromContextOrDiscard(ctx).V(1)
	for {
		decision := lifecycle.Next(f)
		log.Info("Next action", "state", decision.State, "action", decision.Action, "reason", decision.Why)
		r.status.Next.History = f.History
		if decision.Action == lifecycle.None {
			return f
		}
		result, err := x.do(ctx, f, decision)
		result.Decision, result.Outcome = decision, r.outcomeOf(decision, err)
		r.conflicted = r.conflicted || isConflict(err)
		if r.probe == nil {
			r.probe = fault.ProbeOf(err)
		}
		if result.Kind != lifecycle.Done {
			log.Info("Action not done", "action", decision.Action, "outcome", result.Kind, "message", result.Message)
		}
		f = lifecycle.After(r.refresh(f), result)
	}
}

// save writes the summary's status. If that fails, it returns the summary of a reconcile that ended so.
func (r *reconcile) save(ctx context.Context, f lifecycle.Facts, summary lifecycle.Summary) lifecycle.Summary {
	r.prepare(f, summary.Status)
	if r.choice != nil {
		r.status.WarnOfVersion(r.choice.Inexact)
	}
	err := r.status.Checkpoint(ctx)
	if err == nil {
		return summary
	}
	r.conflicted = r.conflicted || isConflict(err)
	return lifecycle.Summarize(lifecycle.After(f, lifecycle.Result{Outcome: r.outcomeOf(lifecycle.Decision{}, err)}))
}

// prepare sets what the next save writes.
func (r *reconcile) prepare(f lifecycle.Facts, derived v1alpha1.ChartReleaseStatus) {
	if blocked, _ := f.Blocked(); blocked.Kind == lifecycle.Stalled {
		r.status.Resource.NoteBlocked()
	}
	r.status.Adopt(derived)
}

// leave keeps what the next reconcile can use, and gives up what the release no longer needs.
func (r *reconcile) leave(f lifecycle.Facts, summary lifecycle.Summary) {
	r.memory.keep(f, summary, r.status)
	r.memory.countConflict(r.conflicted)
	saved := lifecycle.History(r.status.Saved.History).Latest()
	// A turn is kept until the fleet has seen the status that shows it used.
	usesTurn := saved != nil && saved.Rollout != "" && saved.Phase != v1alpha1.PhaseDeployed
	if !f.Queued() && !usesTurn {
		r.engine.Fleet.Withdraw(r.release.Owner)
	}
	if summary.Idle {
		r.target.Home.Trim()
		r.target.View.Trim()
	}
}
