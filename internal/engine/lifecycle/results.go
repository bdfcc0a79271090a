package lifecycle

import (
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// Results are those of one reconcile, oldest first.
type Results []Result

// of returns the latest result of an action. If that has not been taken, its Kind is empty.
func (all Results) of(action Action) Result {
	return all.last(func(r Result) bool { return r.Action == action })
}

// ofRevision returns the latest result of an action for one revision in its present phase.
func (all Results) ofRevision(action Action, revision *v1alpha1.Revision) Result {
	return all.last(func(r Result) bool { return r.Action == action && r.isFor(revision) })
}

func (all Results) last(match func(Result) bool) Result {
	for _, result := range slices.Backward(all) {
		if match(result) {
			return result
		}
	}
	return Result{}
}

// blocker returns the result that stopped the way to a new revision, if one did.
func (all Results) blocker() Result {
	return all.last(func(r Result) bool { return r.Action.prepares() && r.stopped() })
}

// unsaved reports whether the status could not be saved.
func (all Results) unsaved() bool {
	return slices.ContainsFunc(all, func(r Result) bool { return r.Final })
}

// drift returns the result that says which drift is left in place. Apply leaves some only once its revision has failed.
func (all Results) drift() Result {
	return all.last(func(r Result) bool { return r.Action == RepairDrift || (r.Action == Apply && r.Drift != nil) })
}

func (r Result) isFor(revision *v1alpha1.Revision) bool {
	return revision != nil && r.Revision.Number == revision.Number && r.Revision.Phase == revision.Phase
}

func (r Result) taken() bool { return r.Kind != "" }

// stopped reports whether the action was taken and is not done.
func (r Result) stopped() bool { return r.taken() && r.Kind != Done }

// needsNoChart reports whether the release is in order although the way to a new revision
// stopped: nobody has edited it, and only its chart is unavailable, or slow to come or to render.
func (f Facts) needsNoChart() bool {
	stop := f.Results.blocker()
	return f.Unedited() && StateOf(f) != StateAbsent && (stop.Kind == Waiting || (stop.Kind == Stalled && stop.ChartUnavailable))
}

// Blocked returns the result that keeps a change from beginning, if there is one.
func (f Facts) Blocked() (Result, bool) {
	stop := f.Results.blocker()
	if !stop.taken() || f.needsNoChart() {
		return Result{}, false
	}
	return stop, true
}

// held reports whether a change may be due, and waits for its chart or at a gate.
func (f Facts) held() bool {
	return f.Results.blocker().Kind == Waiting || f.closedGate() != nil
}

// worstResult is that of the work on the release as it now stands. Its Kind is empty if that is all done.
func (f Facts) worstResult() (worst Result) {
	for _, result := range f.Results {
		if f.stillCounts(result) && severity(result.Kind) > severity(worst.Kind) {
			worst = result
		}
	}
	return worst
}

// stillCounts is false for a result that the history has since answered: by a
// next phase, a rollback, or a failure that says the same.
func (f Facts) stillCounts(r Result) bool {
	switch {
	case r.Action.prepares(), r.Action == Sweep, r.Action == RunTests, r.Reason == v1alpha1.ReasonHookFailed, r.Reason == v1alpha1.ReasonUnstable, r.Skipped:
		return false
	case r.Action == RollBackOnRequest: // A rejection is an answer, and leaves the release as it is.
		return r.Kind != Stalled
	case r.Revision.Phase == "", r.Action == RollBack, r.Action == BeginUninstall:
		return true
	default:
		// Why an abandoned revision does not work matters less than why its successor failed.
		return r.isFor(f.History.Latest()) || r.isFor(f.History.Deployed())
	}
}

func severity(kind Kind) int {
	return slices.Index([]Kind{Waiting, Transient, Stalled}, kind)
}

// Verdict returns the result that the Ready condition tells of. Its Kind is empty if all is done.
func (f Facts) Verdict() Result {
	blocked, isBlocked := f.Blocked()
	worst := f.worstResult()
	if !isBlocked || (blocked.Kind == Waiting && severity(worst.Kind) > severity(Waiting)) {
		return worst
	}
	return blocked
}
