package upgrade

import (
	"fmt"
	"slices"
	"time"
)

// Work is a handover or a hook in flight.
type Work struct {
	// Release names the release in messages.
	Release string
	// Since is when the work began.
	Since time.Time
}

// Upgradeable decides whether the operator may be replaced now, and explains
// the answer in message.
//
// It is false only while some work is younger than limit and the operator has
// not been blocked for limit already. So neither one broken release nor a
// stream of them can block the upgrade that would fix them.
//
// blockedSince is when the answer turned false, or zero if it is not blocked.
// Keep it until no work is left: clearing it sooner starts a new period.
//
// recheck is how soon time alone turns a false answer true. It is zero if ok.
func Upgradeable(work []Work, blockedSince, now time.Time, limit time.Duration) (ok bool, message string, recheck time.Duration) {
	if len(work) == 0 {
		return true, "No handover or hook is in flight.", 0
	}
	var blockers []string
	for _, w := range work {
		if left := timeLeft(w.Since, now, limit); left > 0 {
			blockers = append(blockers, w.Release)
			recheck = max(recheck, left)
		}
	}
	if !blockedSince.IsZero() {
		recheck = min(recheck, timeLeft(blockedSince, now, limit))
	}
	if recheck <= 0 {
		return true, fmt.Sprintf("Handovers or hooks have been in flight for %s or longer. The next operator resumes them.", limit), 0
	}
	slices.Sort(blockers)
	return false, fmt.Sprintf("Waiting up to %s for a handover or hook of %s.", limit, listSome(slices.Compact(blockers))), recheck
}

// timeLeft takes a start in the future, which a skewed clock can record, as now.
func timeLeft(since, now time.Time, limit time.Duration) time.Duration {
	return limit - max(now.Sub(since), 0)
}
