package execute

import (
	"maps"
	"time"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/succession"
)

// Memory lasts from one reconcile of a release to the next. It only saves work
// and sets the pace: losing it to a restart changes no outcome.
type Memory struct {
	// Lost is the digest of a revision whose Secret was found altered.
	Lost string
	// settleUntil gives the cluster time to act on what was just written, and settling says on what.
	settleUntil time.Time
	settling    string
	// gaveWayAt is when a dropped object was last deleted to make room, and prunedAt when a workload was last pruned.
	gaveWayAt, prunedAt    time.Time
	room                   map[object.Key]succession.Pace
	standstill             standstill
	pace                   handover.Pace
	contests               contests
	findings, testFindings findings
}

// settle returns a Wait, and keeps the next plan from being made before it is over.
func (m *Memory) settle(what string) error {
	m.settleUntil, m.settling = time.Now().Add(prerequisiteLag), what
	return fault.Polling(prerequisiteLag, "%s", what)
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
