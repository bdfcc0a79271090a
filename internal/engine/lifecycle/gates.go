package lifecycle

import (
	"fmt"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// gates can keep a change that is due from beginning. Each returns nil while it
// is open. The first that is closed is shown in the UpToDate condition.
var gates = []func(Facts) *closed{
	rolloutGate,
}

// closed says why a change waits at a gate.
type closed struct {
	// reason is empty while the wait is too short to be worth a status write.
	reason, message string
	// after asks for a requeue.
	after time.Duration
}

// closedGate returns nil unless a change is known to be due. A preview shows what follows once the gates are open.
func (f Facts) closedGate() *closed {
	rendered := f.Draft != nil && (!f.Draft.Repeats || f.History.Current() == nil) && !f.Results.of(Begin).taken()
	if f.Preview || (!rendered && !f.Queued()) {
		return nil
	}
	for _, gate := range gates {
		if why := gate(f); why != nil {
			return why
		}
	}
	return nil
}

// Turn is the fleet's answer to a release that asks to begin its part in a rollout.
type Turn struct {
	// Queued is false if the release may begin.
	Queued bool
	Halted bool
	// Recheck asks for a requeue, where the fleet will not enqueue the release.
	Recheck time.Duration
	upgrade.Tally
	// QueuedAt is when the release was first told to wait, and MovedAt when the rollout was last seen to make progress.
	QueuedAt, MovedAt time.Time
}

// Queued reports whether the release waits for its turn in a rollout.
func (f Facts) Queued() bool { return f.Results.of(AskForTurn).Turn.Queued }

// A wait goes into the status once the rollout stands still, or it has been long.
// Otherwise a quick rollout would pay a write for each release to say so.
const (
	standstill = 2 * time.Second
	longWait   = time.Minute
)

func rolloutGate(f Facts) *closed {
	asked := f.Results.of(AskForTurn)
	turn := asked.Turn
	if !turn.Queued {
		return nil
	}
	tally := fmt.Sprintf("%d done, %d under way, %d failed", turn.Succeeded, turn.Running, turn.Failed)
	switch {
	case turn.Halted:
		return &closed{reason: v1alpha1.ReasonRolloutHalted, after: turn.Recheck, message: fmt.Sprintf(
			"the rollout %s has halted (%s). It goes on once the failed releases, which `refit status -A` shows stalled, are fixed or each annotated with %s=%[1]s",
			asked.Rollout, tally, v1alpha1.AnnotationResumeRollout)}
	case awaitsRollout(f.Saved.Conditions), f.Now.Sub(turn.MovedAt) >= standstill, f.Now.Sub(turn.QueuedAt) >= longWait:
		return &closed{reason: v1alpha1.ReasonRolloutQueued, message: fmt.Sprintf(
			"waiting for its turn in the rollout %s (%s when last asked)", asked.Rollout, tally)}
	default:
		return &closed{after: max(standstill, f.Now.Sub(turn.QueuedAt))}
	}
}

// rollout names the fleet rollout that the Draft is part of. It returns "" for a
// change that must not queue: the user's own, a fix, or one that touches no object.
func (f Facts) rollout() string {
	draft, latest := f.Draft, f.History.Latest()
	id := draft.ChartName + "-" + draft.Chart.Version + "-" + object.Hash(draft.Inputs.Operator, draft.Inputs.Chart)[:6]
	switch {
	case draft.SameObjects:
		return ""
	case latest == nil && draft.UneditedSinceHelm:
		return id
	case !f.Unedited() || latest.Phase != v1alpha1.PhaseDeployed:
		return ""
	case latest.Inputs.Operator == draft.Inputs.Operator && latest.Inputs.Chart == draft.Inputs.Chart:
		return ""
	}
	last, err := upgrade.ParseStamp(f.Saved.ReconciledVersion)
	if restored := f.Saved.ReconciledVersion == ""; !restored && (err != nil || last.Generation != f.Generation) {
		return ""
	}
	return id
}
