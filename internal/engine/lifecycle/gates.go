package lifecycle

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// gates can keep a change that is due from beginning. They are passed in order, so that
// a plan can be approved ahead of its window, and a release that waits takes no turn in a rollout.
var gates = []gate{
	{askForDependencies, dependencyGate},
	{askForPlan, approvalGate},
	{askNothing, windowGate},
	{askForTurn, rolloutGate},
}

type gate struct {
	// ask returns the action that finds what the gate has yet to know, or the zero Decision.
	ask func(Facts) Decision
	// closed returns nil if the change may pass.
	closed func(Facts) *closed
}

// closed says why a change waits at a gate. The UpToDate condition shows that.
type closed struct {
	// reason is empty while the wait is too short to be worth a status write.
	reason, message string
	// unready is true if an edit that waits here makes the release not ready.
	unready bool
	// after asks for a requeue.
	after time.Duration
}

// atGate returns what the first gate that a due change has not passed asks for, or else why
// it is closed. A preview shows what follows once the gates are open.
func (f Facts) atGate() (Decision, *closed) {
	if f.Preview || f.due() == nil || f.Results.blocker().taken() {
		return Decision{}, nil
	}
	for _, gate := range gates {
		if question := gate.ask(f); question.Action != "" {
			return question, nil
		}
		if why := gate.closed(f); why != nil {
			return Decision{}, why
		}
	}
	return Decision{}, nil
}

func (f Facts) closedGate() *closed {
	_, why := f.atGate()
	return why
}

// WouldWait says, for a preview of a Draft with a plan, at which gates of the spec the operator would wait.
func WouldWait(f Facts, plan *v1alpha1.PendingPlan) (waits []string) {
	if f.needsApproval(plan) {
		waits = append(waits, "the upgrade would wait for approval")
	}
	if why := windowGate(f); why != nil {
		waits = append(waits, why.message)
	}
	return waits
}

func askNothing(Facts) Decision { return Decision{} }

func askForDependencies(f Facts) Decision {
	if !f.Policy.HasDependencies {
		return Decision{}
	}
	return f.once(CheckDependencies, "the change must wait for other releases")
}

func dependencyGate(f Facts) *closed {
	awaited := f.Results.of(CheckDependencies).Awaited
	if awaited == "" {
		return nil
	}
	return &closed{reason: v1alpha1.ReasonDependencyNotReady, message: "waiting for " + awaited, unready: true}
}

// isUpgrade reports whether the change that is due would alter something that runs.
func (f Facts) isUpgrade() bool {
	draft, current := f.due(), f.History.Current()
	isIdle := draft.SkipHooks && current != nil && current.Chart.Version == draft.Chart.Version
	// An install that has only its trials to pass may be serving, and may hold data.
	isServing := current != nil && current.Chart.Version != draft.Chart.Version && (current.Phase == v1alpha1.PhaseTesting || current.Phase == v1alpha1.PhaseStabilizing)
	return (draft.Upgrade || isServing) && !draft.Repeats && !isIdle
}

func describeUpgrade(f Facts) string {
	return fmt.Sprintf("the upgrade to %s %s", f.due().ChartName, f.due().Chart.Version)
}

func windowGate(f Facts) *closed {
	if !f.isUnasked() || !f.isUpgrade() || !WindowsClosed(f) {
		return nil
	}
	opening := f.Policy.Windows.Opening(f.Now)
	why := &closed{reason: v1alpha1.ReasonOutsideWindow, after: opening.Sub(f.Now),
		message: fmt.Sprintf("%s waits for the maintenance window that opens at %s", describeUpgrade(f), formatTime(opening))}
	if f.Policy.BadWindow != "" {
		why = &closed{reason: v1alpha1.ReasonInvalidWindow, message: describeUpgrade(f) + " waits, because " + f.Policy.BadWindow}
	}
	if f.History.Latest() != nil && !f.Unedited() {
		why.message += ". The edit waits with it, as the version that runs is no longer available: to apply both now, add a window that is open"
	}
	return why
}

// isUnasked reports whether the change that is due, or its chart version, comes from no edit.
func (f Facts) isUnasked() bool {
	if f.retryDue() { // The retry of an edit was asked for, and that of a half-made upgrade finishes it.
		return f.History.Latest().Rollout != "" && f.History.Current() == f.History.Deployed()
	}
	return f.Unedited() || f.due().UneditedSinceHelm || (f.History.Latest() != nil && f.Inputs.Unasked)
}

// WindowsClosed reports whether an upgrade that no edit asked for would have to wait.
func WindowsClosed(f Facts) bool {
	return f.Policy.BadWindow != "" || f.Policy.Windows.Opening(f.Now).After(f.Now)
}

// nextWindow returns status.nextWindow.
func (f Facts) nextWindow(conditions []metav1.Condition) *metav1.Time {
	if conditionOf(conditions, v1alpha1.ConditionUpToDate).Reason != v1alpha1.ReasonOutsideWindow || !WindowsClosed(f) {
		return nil
	}
	return new(timestamp(f.Policy.Windows.Opening(f.Now)))
}
