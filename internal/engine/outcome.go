package engine

import (
	"cmp"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/status"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
)

const (
	conflictPause = 20 * time.Millisecond
	busyPause     = 200 * time.Millisecond
	atOnce        = time.Millisecond
	// After routineConflicts in a row, a conflict is an error like any other: it is backed off, reported and can time out.
	routineConflicts = 10
)

// outcomeOf is the one place that turns an action's error into a value for the lifecycle.
func (r *reconcile) outcomeOf(decision lifecycle.Decision, err error) lifecycle.Outcome {
	wait, waiting := errors.AsType[*fault.Wait](err)
	unsaved := errors.Is(err, status.ErrNotSaved)
	switch {
	case err == nil:
		return lifecycle.Outcome{Kind: lifecycle.Done}
	case errors.Is(err, kube.ErrBusy), r.target.IsPremature(err):
		return lifecycle.Outcome{Kind: lifecycle.Transient, Message: r.explain(err), After: busyPause}
	case fault.ReasonOf(err) != "":
		return r.stalled(decision, err)
	case waiting:
		return lifecycle.Outcome{Kind: lifecycle.Waiting, Message: r.explain(err), After: wait.After, Inconclusive: wait.Inconclusive}
	case !unsaved && r.target.Outage() != nil:
		return r.stalled(decision, cmp.Or(r.target.Outage(), err))
	case isConflict(err) && r.memory.conflicts < routineConflicts:
		return lifecycle.Outcome{Kind: lifecycle.Transient, Message: r.explain(err), After: conflictPause, Final: unsaved}
	default:
		return lifecycle.Outcome{Kind: lifecycle.Transient, Message: r.explain(err), Final: unsaved}
	}
}

func (r *reconcile) stalled(decision lifecycle.Decision, err error) lifecycle.Outcome {
	reason := fault.ReasonOf(err)
	outcome := lifecycle.Outcome{
		Kind: lifecycle.Stalled, Reason: reason, Object: fault.ObjectOf(err), Message: r.explain(err), Since: r.memory.stalledSince(r.release.Generation, reason),
	}
	if known, ok := errors.AsType[*rejected](err); ok && !known.retryAt.IsZero() {
		outcome.After = max(time.Until(known.retryAt), atOnce)
	}
	// The watch does not tell an altered Secret from a good one. The next reconcile renders the revision again.
	current := r.status.History().Current()
	if errors.Is(err, revision.ErrLost) && current != nil && current.Digest == decision.Revision.Digest && r.memory.execute.Lost != current.Digest {
		r.memory.execute.Lost, outcome.After = current.Digest, atOnce
	}
	return outcome
}

// isConflict reports whether a write was decided on an object that has changed since.
func isConflict(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

// explain returns the message of err, with its remedy, and fit to be shown.
func (r *reconcile) explain(err error) string {
	return r.status.Clean(fault.Explain(err, r.release.Wording))
}
