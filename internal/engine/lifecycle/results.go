package lifecycle

import (
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// result returns the latest result of an action. If that has not been taken, its Kind is empty.
func (f Facts) result(action Action) Result {
	return f.lastResult(func(r Result) bool { return r.Action == action })
}

// resultFor is result for one revision in its present phase.
func (f Facts) resultFor(action Action, revision *v1alpha1.Revision) Result {
	return f.lastResult(func(r Result) bool { return r.Action == action && r.isFor(revision) })
}

func (f Facts) lastResult(match func(Result) bool) Result {
	for _, result := range slices.Backward(f.Results) {
		if match(result) {
			return result
		}
	}
	return Result{}
}

func (r Result) isFor(revision *v1alpha1.Revision) bool {
	return revision != nil && r.Revision.Number == revision.Number && r.Revision.Phase == revision.Phase
}

func (r Result) taken() bool { return r.Kind != "" }

// stopped reports whether the action was taken and is not done.
func (r Result) stopped() bool { return r.taken() && r.Kind != Done }

// unprepared returns the result that stopped the way to a new revision, if one did.
func (f Facts) unprepared() Result {
	return f.lastResult(func(r Result) bool { return r.Action.prepares() && r.stopped() })
}

// runsOn reports whether the release is in order although the way to a new revision
// stopped: nobody has edited it, and only its chart is unavailable, or slow to come or to render.
func (f Facts) runsOn() bool {
	stop := f.unprepared()
	return f.Unedited() && StateOf(f) != StateAbsent && (stop.Kind == Waiting || (stop.Kind == Stalled && stop.ChartUnavailable))
}

// Blocked returns the result that keeps a change from beginning, if there is one.
func (f Facts) Blocked() (Result, bool) {
	stop := f.unprepared()
	if !stop.taken() || f.runsOn() {
		return Result{}, false
	}
	return stop, true
}

// held reports whether a change may be due, and waits for its chart or at a gate.
func (f Facts) held() bool {
	return f.unprepared().Kind == Waiting || f.closedGate() != nil
}

// setback returns the worst result of the work on the release as it now stands, if that is not all done.
func (f Facts) setback() (worst Result) {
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
	case r.Action.prepares(), r.Action == Sweep, r.Reason == v1alpha1.ReasonHookFailed, r.Skipped:
		return false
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
	setback := f.setback()
	if !isBlocked || (blocked.Kind == Waiting && severity(setback.Kind) > severity(Waiting)) {
		return setback
	}
	return blocked
}
