package lifecycle

import (
	"fmt"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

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

func askForTurn(f Facts) Decision {
	rollout := f.rollout()
	if rollout == "" || f.Results.of(AskForTurn).Rollout == rollout {
		return Decision{}
	}
	return Decision{Action: AskForTurn, Why: "the change comes from the operator, and goes in waves", Rollout: rollout}
}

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

// rollout names the fleet rollout that the change which is due is part of. It returns "" for a
// change that must not queue: the user's own, a fix, a retry, or one that touches no object.
func (f Facts) rollout() string {
	draft, latest := f.due(), f.History.Latest()
	id := draft.ChartName + "-" + draft.Chart.Version + "-" + object.Hash(draft.Inputs.Operator, draft.Inputs.Chart)[:6]
	switch {
	case draft.SameObjects, f.retryDue():
		return ""
	case latest == nil && draft.UneditedSinceHelm:
		return id
	case !f.Unedited() || latest.Phase != v1alpha1.PhaseDeployed:
		return ""
	case latest.Inputs.Operator == draft.Inputs.Operator && latest.Inputs.Chart == draft.Inputs.Chart:
		return ""
	case f.Policy.asksForApproval() || len(f.Policy.Windows) > 0: // It may wait for days, and an edit of other fields meanwhile does not ask for it.
		return id
	}
	last, err := upgrade.ParseStamp(f.Saved.ReconciledVersion)
	if restored := f.Saved.ReconciledVersion == ""; !restored && (err != nil || last.Generation != f.Generation) {
		return ""
	}
	return id
}
