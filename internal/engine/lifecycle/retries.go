package lifecycle

import (
	"fmt"
	"time"
)

const (
	firstRetryPause = 5 * time.Second
	// MaxRetryPause is what the pause before a retry doubles up to.
	MaxRetryPause = 5 * time.Minute
)

// retryAt returns when the latest revision's inputs are tried again, or zero if they have not failed or have no retry left.
func (f Facts) retryAt() time.Time {
	latest := f.History.Latest()
	switch {
	case latest == nil, latest.Failure == nil, latest.Hold != nil, f.Deleting, rollingBack(latest), f.rollbackDue():
		return time.Time{}
	case f.Policy.Retries >= 0 && latest.Retries >= f.Policy.Retries:
		return time.Time{}
	}
	pause := min(firstRetryPause<<min(latest.Retries, 10), MaxRetryPause)
	switch {
	case latest.FailedAt != nil:
		return latest.FailedAt.Add(pause)
	case UnderWay(latest):
		return f.deadline().Add(pause)
	default: // It was restored, or an older operator saw it fail.
		return latest.StartedAt.Add(pause)
	}
}

// HasRetryLeft reports whether the latest revision's inputs have failed, and are to be tried again.
func HasRetryLeft(f Facts) bool { return !f.retryAt().IsZero() }

// retryDue is false once there are other inputs: those begin without a pause, and with a new count.
func (f Facts) retryDue() bool {
	at := f.retryAt()
	return !at.IsZero() && !f.Now.Before(at) && f.sameChartAndValues()
}

func (f Facts) untilRetry() time.Duration {
	at := f.retryAt()
	if at.IsZero() || !f.Results.of(Resolve).taken() || f.Results.blocker().taken() || (!f.Now.Before(at) && f.closedGate() != nil) {
		return 0
	}
	return max(at.Sub(f.Now), time.Second)
}

// failed is the readiness of a release whose latest revision has. It is not stalled while a retry is left.
func (f Facts) failed() readiness {
	latest, at := f.History.Latest(), f.retryAt()
	if at.IsZero() {
		return stalled(latest.Failure.Reason, latest.Failure.Message)
	}
	retry := fmt.Sprint("retry ", latest.Retries+1)
	if f.Policy.Retries > 0 {
		retry += fmt.Sprint(" of ", f.Policy.Retries)
	}
	return reconciling(latest.Failure.Reason, fmt.Sprintf("%s is due at %s: %s", retry, formatTime(at), latest.Failure.Message))
}
