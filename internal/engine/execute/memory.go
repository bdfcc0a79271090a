package execute

import (
	"maps"
	"time"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// Memory lasts from one reconcile of a release to the next. It only saves work
// and sets the pace: losing it to a restart changes no outcome.
type Memory struct {
	// Lost is the digest of a revision whose Secret was found altered.
	Lost string
	// settleUntil gives the API server time to serve what was just written.
	settleUntil time.Time
	pace        handover.Pace
	contests    contests
}

// An object is contested once it needed contestedRepairs repairs, each within contestGap of the last.
const (
	contestedRepairs = 5
	contestGap       = 10 * time.Second
	firstRepairPause = 15 * time.Second
	maxRepairPause   = 10 * time.Minute
)

// contests has the objects that were repaired lately.
type contests map[object.Key]contest

type contest struct {
	repairs int
	// from is when the object may next be repaired, or last was.
	from time.Time
}

func (c contest) isOver(now time.Time) bool { return now.Sub(c.from) > contestGap }

// pause returns how long to put off the repair of an object.
func (c contests) pause(key object.Key, now time.Time) time.Duration {
	return max(c[key].from.Sub(now), 0)
}

func (m *Memory) countRepair(key object.Key, now time.Time) {
	maps.DeleteFunc(m.contests, func(_ object.Key, c contest) bool { return c.isOver(now) })
	if m.contests == nil {
		m.contests = contests{}
	}
	next := contest{repairs: m.contests[key].repairs + 1, from: now}
	if rounds := next.repairs - contestedRepairs; rounds >= 0 {
		next.from = now.Add(min(firstRepairPause<<min(rounds, 10), maxRepairPause))
	}
	m.contests[key] = next
}
