package engine

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// memory lasts from one pass over a release to the next. It only saves work and
// sets the pace: losing it to a restart changes no outcome.
type memory struct {
	uid types.UID
	// inventory is newer than the one in status, and belongs to the revision with this number.
	inventory       []v1alpha1.Child
	inventoryNumber int32
	// lost is the digest of a revision whose Secret was found altered.
	lost string
	// refusal is why the inputs could not be deployed when they were last tried.
	refusal refusal
	// place is the release's place in a rollout's queue.
	place place
	// stalled backs off the retries of the present stall.
	stalled backoff
	// failures counts passing errors in a row.
	failures int
	// settleUntil gives the API server time to serve what was just written.
	settleUntil time.Time
	// renderedAt is when a periodic rendering last went through.
	renderedAt time.Time
	pace       handover.Pace
	fights     map[object.Key]*fight
}

func (e *Engine) memoryOf(release Release) *memory {
	stored, _ := e.memories.Load(release.Owner)
	if known, ok := stored.(*memory); ok && known.uid == release.UID {
		return known
	}
	fresh := &memory{uid: release.UID}
	e.memories.Store(release.Owner, fresh)
	return fresh
}

type refusal struct {
	inputs string
	err    error
	retry  backoff
	until  time.Time
}

// backoff lets the pause between retries grow with the age of a problem.
type backoff struct {
	problem string
	since   time.Time
}

// retryLimits is the longest pause for each reason. A Stall without one ends
// only by a change that is watched.
var retryLimits = map[string]time.Duration{
	v1alpha1.ReasonClusterUnreachable: 10 * time.Second,
	v1alpha1.ReasonPermissionDenied:   20 * time.Second,
	v1alpha1.ReasonUninstallBlocked:   20 * time.Second,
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
	v1alpha1.ReasonRevisionLost:       5 * time.Minute,
}

const firstRetry = 3 * time.Second

// next returns the pause before trying again, or zero for never.
func (b *backoff) next(problem, reason string) time.Duration {
	if problem += reason; b.problem != problem {
		b.problem, b.since = problem, time.Now()
	}
	return min(max(time.Since(b.since), firstRetry), retryLimits[reason])
}

// A field is fought over once it needed fightRepairs repairs, each within fightGap of the last.
const (
	fightRepairs  = 5
	fightGap      = 10 * time.Second
	firstFightNap = 15 * time.Second
	longFightNap  = 10 * time.Minute
)

type fight struct {
	repairs int
	// from is when the object may next be repaired, or last was.
	from time.Time
}

// holdOff returns how long to put off the repair of an object that is fought over.
func (m *memory) holdOff(key object.Key) time.Duration {
	for other, f := range m.fights {
		if time.Since(f.from) > fightGap {
			delete(m.fights, other)
		}
	}
	if m.fights[key] == nil {
		return 0
	}
	return max(time.Until(m.fights[key].from), 0)
}

func (m *memory) countRepair(key object.Key) {
	if m.fights == nil {
		m.fights = map[object.Key]*fight{}
	}
	if m.fights[key] == nil {
		m.fights[key] = &fight{}
	}
	f := m.fights[key]
	f.repairs, f.from = f.repairs+1, time.Now()
	if rounds := f.repairs - fightRepairs; rounds >= 0 {
		f.from = f.from.Add(min(firstFightNap<<min(rounds, 10), longFightNap))
	}
}
