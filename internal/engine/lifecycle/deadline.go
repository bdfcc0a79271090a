package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	// An operator writes lastObservedAt about heartbeats times within the timeout.
	heartbeats   = 10
	minHeartbeat = 2 * time.Second
	// missedHeartbeats show that no operator was at work, although a process may have existed.
	missedHeartbeats = 3
	// maxBackoff is more than the longest pause after a transient error.
	maxBackoff = time.Minute
)

// Start returns the facts with which a reconcile begins. The timeout of a revision counts only the time in which
// an operator could work on it: it starts again after a suspension, and leaves out an operator's absence.
func Start(f Facts) Facts {
	f.History = slices.Clone(f.Saved.History)
	f.waiveTests()
	if !f.clockRuns() {
		return f
	}
	latest := f.History.Latest()
	if conditionOf(f.Saved.Conditions, v1alpha1.ConditionReady).Reason == v1alpha1.ReasonSuspended {
		latest.StartedAt, latest.LastObservedAt = timestamp(f.Now), nil
		return f
	}
	f.AttendedSince = f.attendedSince()
	seen, back := f.lastObserved(), timestamp(f.AttendedSince)
	if back.After(seen) && seen.Before(f.deadline()) {
		latest.StartedAt, latest.LastObservedAt = timestamp(latest.StartedAt.Add(back.Sub(seen))), &back
	}
	return f
}

// clockRuns reports whether the latest revision is being worked on, and can still become overdue.
func (f Facts) clockRuns() bool {
	latest := f.History.Latest()
	working := []State{StatePreHooks, StateApplying, StatePostHooks, StateFinishing, StateTesting, StateStabilizing, StateLastHandover}
	return slices.Contains(working, StateOf(f)) && UnderWay(latest) && (latest.Failure == nil || rollingBack(latest))
}

// attendedSince returns the end of the last time without an operator.
func (f Facts) attendedSince() time.Time {
	silence := missedHeartbeats * f.Policy.heartbeat()
	if f.Failures > 0 {
		silence += maxBackoff
	}
	if f.Now.Sub(f.lastObserved()) > silence && f.Now.Sub(f.ReconciledAt) > silence {
		return f.Now
	}
	return f.AttendedSince
}

func (p Policy) heartbeat() time.Duration { return max(p.Timeout/heartbeats, minHeartbeat) }

// beat returns the history with a fresh lastObservedAt, if one is due, and the time until the next.
func (f Facts) beat() (History, time.Duration) {
	if !f.clockRuns() || !f.lastObserved().Before(f.deadline()) {
		return f.History, 0
	}
	if left := f.lastObserved().Add(f.Policy.heartbeat()).Sub(f.Now); left > 0 {
		return f.History, left
	}
	history := slices.Clone(f.History)
	history.Latest().LastObservedAt = new(timestamp(f.Now))
	return history, f.Policy.heartbeat()
}

// lastObserved returns the last time at which the status shows an operator at work on the latest revision.
func (f Facts) lastObserved() time.Time {
	latest := f.History.Latest()
	signs := []time.Time{latest.StartedAt.Time, conditionOf(f.Saved.Conditions, v1alpha1.ConditionReady).LastTransitionTime.Time}
	if latest.LastObservedAt != nil {
		signs = append(signs, latest.LastObservedAt.Time)
	}
	return slices.MaxFunc(signs, time.Time.Compare)
}

func (f Facts) deadline() time.Time {
	latest := f.History.Latest()
	if latest.Phase == v1alpha1.PhaseStabilizing {
		return latest.StartedAt.Add(f.Policy.Timeout + f.Policy.StableFor)
	}
	return latest.StartedAt.Add(f.Policy.Timeout)
}

func (f Facts) overdue() bool { return !f.Now.Before(f.deadline()) }

// timestamp has the precision that the API server stores.
func timestamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339) }
