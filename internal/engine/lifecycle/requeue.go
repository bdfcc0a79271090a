package lifecycle

import (
	"cmp"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	firstRetry = 3 * time.Second
	// What cannot be watched is read every unwatchedWaitPoll while a revision waits for it, and else every unwatchedPoll.
	unwatchedWaitPoll = 2 * time.Second
	unwatchedPoll     = time.Minute
	// namespacePoll notices that the namespace is being deleted, where delete hooks can no longer run. It is not watched.
	namespacePoll     = 10 * time.Second
	maxSlowdown       = 30 * time.Second
	maxUninstallRetry = 20 * time.Second
)

// retryLimits is the longest pause for each reason of a stall. One that is not listed ends only by a change that is watched.
var retryLimits = map[string]time.Duration{
	v1alpha1.ReasonClusterUnreachable: 10 * time.Second,
	v1alpha1.ReasonPermissionDenied:   20 * time.Second,
	v1alpha1.ReasonOwnershipConflict:  30 * time.Second,
	v1alpha1.ReasonSourceUnavailable:  time.Minute,
	v1alpha1.ReasonObjectRefused:      time.Minute,
	v1alpha1.ReasonKindNotServed:      5 * time.Minute,
	v1alpha1.ReasonConsentRequired:    5 * time.Minute,
	v1alpha1.ReasonRecreateForbidden:  5 * time.Minute,
	v1alpha1.ReasonRenderFailed:       5 * time.Minute,
	v1alpha1.ReasonSourceRefused:      5 * time.Minute,
	v1alpha1.ReasonChartNotFound:      5 * time.Minute,
	v1alpha1.ReasonVersionNotFound:    5 * time.Minute,
	v1alpha1.ReasonVerificationFailed: 5 * time.Minute,
	v1alpha1.ReasonRevisionLost:       5 * time.Minute,
}

// RetryAfter returns the pause before a stall of some age is tried again, or zero for never. It grows with the age.
func RetryAfter(reason string, age time.Duration) time.Duration {
	return min(max(age, firstRetry), retryLimits[reason])
}

// requeue returns the earliest time that any result or clock asks for, or zero.
func (f Facts) requeue() (after time.Duration) {
	for _, result := range f.Results {
		after = soonest(after, f.requeueFor(result))
	}
	if drift := f.Results.drift().Drift; drift != nil {
		after = soonest(after, drift.Pause)
	}
	if gate := f.closedGate(); gate != nil {
		after = soonest(after, gate.after)
	}
	after = soonest(after, f.untilRetry(), f.untilTestTimeout())
	if stableAt := f.stableAt(); !stableAt.IsZero() {
		after = soonest(after, stableAt.Sub(f.Now))
	}
	if versions := f.Results.of(Resolve).Versions; versions != nil && versions.Stays && f.Unedited() && !HasRetryLeft(f) {
		after = soonest(after, firstRetry) // The edit has begun, and the newer version is now due.
	}
	if f.Unwatched {
		after = soonest(after, unwatchedPoll)
	}
	if f.Results.of(Resolve).taken() {
		after = soonest(after, f.Policy.Period)
	}
	if f.Results.of(Resolve).taken() && f.Policy.Rerender {
		after = soonest(after, f.RenderedAt.Add(f.Policy.Period).Sub(f.Now))
	}
	switch {
	case f.Results.of(StandBy).taken():
		return after
	case StateOf(f) == StatePreDelete, StateOf(f) == StatePostDelete:
		return soonest(after, f.uninstallRequeue(), namespacePoll)
	case f.Deleting:
		return soonest(after, f.uninstallRequeue())
	case UnderWay(f.History.Latest()) && !f.overdue():
		return soonest(after, f.deadline().Sub(f.Now))
	default:
		return after
	}
}

func (f Facts) requeueFor(r Result) time.Duration {
	switch r.Kind {
	case Waiting:
		return f.poll(r.After)
	case Stalled:
		if r.Action == RollBackOnRequest {
			return 0
		}
		if !r.Action.prepares() || !f.needsNoChart() {
			return cmp.Or(r.After, RetryAfter(r.Reason, f.Now.Sub(r.Since)))
		}
		if f.Policy.Repository { // A catalog changes only with the operator.
			return retryLimits[r.Reason]
		}
	case Done, Transient:
	}
	return r.After
}

// poll returns the pause for a wait that asks for after. The longer a revision has taken, the rarer its polls.
func (f Facts) poll(after time.Duration) time.Duration {
	latest := f.History.Latest()
	if latest == nil || latest.Phase == v1alpha1.PhaseDeployed {
		return after
	}
	if after == 0 && f.Unwatched {
		after = unwatchedWaitPoll
	}
	if after == 0 {
		return 0
	}
	return max(after, min(f.Now.Sub(latest.StartedAt.Time)/100, maxSlowdown))
}

func (f Facts) uninstallRequeue() time.Duration {
	if !f.uninstallBlocked() {
		return uninstallPatience
	}
	since := f.Verdict().Since
	if latest := f.History.Latest(); since.IsZero() && latest != nil {
		since = latest.StartedAt.Time
	}
	return min(max(f.Now.Sub(since), firstRetry), maxUninstallRetry)
}

// soonest returns the shortest of the pauses that are positive, or zero.
func soonest(pauses ...time.Duration) (shortest time.Duration) {
	for _, pause := range pauses {
		if pause > 0 && (shortest == 0 || pause < shortest) {
			shortest = pause
		}
	}
	return shortest
}
