package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func rollBack(f Facts, _ State) Decision {
	if !f.rollbackDue() || f.worstResult().isRoutine() {
		return Decision{}
	}
	return f.onceFor(RollBack, f.History.Deployed(), "the upgrade failed, and the policy is to roll back")
}

func (f Facts) rollbackDue() bool {
	latest := f.History.Latest()
	// An upgrade whose first hooks failed has changed nothing, so there is nothing to undo.
	failed := latest.Failure != nil && latest.Operation == v1alpha1.OperationUpgrade && latest == f.History.Current()
	return f.Policy.RollBack && failed && f.History.Deployed() != nil
}

// returnTo returns a revision with the content of an earlier one. It keeps the latest one's inputs, so that only new inputs begin another upgrade.
func returnTo(f Facts, earlier v1alpha1.Revision) v1alpha1.Revision {
	latest := f.History.Latest()
	return v1alpha1.Revision{
		Number: latest.Number + 1, Operation: v1alpha1.OperationRollback, StartedAt: timestamp(f.Now), Inputs: latest.Inputs, Rollout: latest.Rollout,
		ChartName: earlier.ChartName, Chart: earlier.Chart, Secret: earlier.Secret, Digest: earlier.Digest,
	}
}

func undoFailure(f Facts, good v1alpha1.Revision) v1alpha1.Revision {
	rollback := returnTo(f, good)
	rollback.Retries, rollback.ApprovedRisks = f.History.Latest().Retries, f.History.Latest().ApprovedRisks
	rollback.Failure = failure(v1alpha1.ReasonRolledBack, fmt.Sprintf(
		"rolled back to %s %s; change the release, or annotate it with %s, to try again. The upgrade failed: %s",
		good.ChartName, good.Chart.Version, v1alpha1.AnnotationRetry, f.History.Latest().Failure.Message))
	return rollback
}

// rollBackOnRequest needs no chart. It resolves the inputs only to hold them, be they ones that have yet to begin.
func rollBackOnRequest(f Facts, _ State) Decision {
	if !isRequestOpen(f) || f.Preview {
		return Decision{}
	}
	target, rejection := requestedRevision(f)
	switch {
	case rejection != "", f.Results.of(RollBackOnRequest).taken():
		return Decision{}
	case !f.Results.of(Resolve).taken():
		return Decision{Action: Resolve, Why: "a rollback holds the present inputs"}
	}
	latest, rollback := f.History.Latest(), returnTo(f, *target)
	rollback.Hold = &v1alpha1.Hold{Revision: target.Number, Version: latest.Chart.Version}
	if latest.Hold != nil {
		rollback.Hold.Version = latest.Hold.Version
	}
	if f.Inputs != nil {
		rollback.Inputs = f.Inputs.Inputs
		if compareVersions(f.Inputs.Version, rollback.Hold.Version) > 0 {
			rollback.Hold.Version = f.Inputs.Version
		}
	}
	return Decision{Action: RollBackOnRequest, Why: "the release is annotated with " + v1alpha1.AnnotationRollback, Revision: rollback}
}

// isRequestOpen is false for an annotation that came with a new or restored resource: it was meant for another history.
func isRequestOpen(f Facts) bool {
	answered := f.Saved.RollbackRequest
	return f.RollbackRequest != "" && len(f.Saved.History) > 0 && (answered == nil || answered.Value != f.RollbackRequest)
}

// requestedRevision returns the one that the annotation names, or why there is no going back to it.
func requestedRevision(f Facts) (target *v1alpha1.Revision, rejection string) {
	history := History(f.Saved.History)
	wanted, _, _ := strings.Cut(strings.TrimSpace(f.RollbackRequest), "@")
	var numbers []string
	for i, entry := range history {
		numbers = append(numbers, fmt.Sprint(entry.Number))
		if numbers[i] == wanted {
			target = &history[i]
		}
	}
	switch latest := history.Latest(); {
	case target == nil:
		return nil, fmt.Sprintf("%.40q is not the number of a stored revision: choose from %s", wanted, strings.Join(numbers, ", "))
	case target.Digest == latest.Digest && !HookFailed(latest):
		return nil, fmt.Sprintf("the release has the content of revision %d already", target.Number)
	default:
		return target, ""
	}
}

// beginRequested keeps in the history what the latest revision was waiting for, as the rollback removes the evidence.
func beginRequested(f Facts, result Result) History {
	latest, ready := f.History.Latest(), conditionOf(f.Saved.Conditions, v1alpha1.ConditionReady)
	switch {
	case latest.Failure != nil:
	case ready.Reason == v1alpha1.ReasonDegraded:
		latest.Failure = failure(ready.Reason, "it was rolled back on request while "+ready.Message)
	case UnderWay(latest):
		latest.Failure = failure(v1alpha1.ReasonRolledBack, "it was rolled back on request; the release then said: "+ready.Message)
	}
	return f.History.push(result.Hooks.Begin(result.Revision))
}

// returnsToSpec reports whether the latest revision is a rollback to just what the spec asks for, which needs no hold.
func returnsToSpec(history History) bool {
	latest := history.Latest()
	return latest.Hold != nil && slices.ContainsFunc(history, func(entry v1alpha1.Revision) bool {
		return entry.Operation != v1alpha1.OperationRollback && entry.Digest == latest.Digest &&
			entry.Inputs.Request == latest.Inputs.Request && entry.Inputs.Chart == latest.Inputs.Chart
	})
}

// answerRequest returns status.rollbackRequest.
func answerRequest(f Facts) *v1alpha1.RollbackRequest {
	answer, asked := &v1alpha1.RollbackRequest{Value: f.RollbackRequest}, f.Results.of(RollBackOnRequest)
	switch {
	case f.RollbackRequest == "":
		return nil
	case len(f.Saved.History) == 0:
		answer.Rejection = "the annotation came with the resource, before it had a history"
	case !isRequestOpen(f):
		return f.Saved.RollbackRequest
	case asked.Kind == Stalled:
		answer.Rejection = asked.Message
	case asked.Kind != Done:
		_, answer.Rejection = requestedRevision(f)
		if answer.Rejection == "" {
			return f.Saved.RollbackRequest
		}
	}
	return answer
}

// isHeld reports whether a rollback that was asked for still stands: there is no edit, and no newer chart.
func isHeld(f Facts) bool {
	if !f.Unedited() || f.History.Latest().Hold == nil {
		return false
	}
	latest := f.History.Latest()
	order := compareVersions(f.Inputs.Version, latest.Hold.Version)
	bothKnown := latest.Inputs.Chart != "" && f.Inputs.Chart != ""
	return order < 0 || (order == 0 && (!bothKnown || latest.Inputs.Chart == f.Inputs.Chart))
}

// HoldOf says that a rollback which was asked for still stands, or is "".
func HoldOf(f Facts) string {
	if !isHeld(f) || HookFailed(f.History.Latest()) {
		return ""
	}
	return describeHold(f.History.Latest().Hold)
}

func describeHold(hold *v1alpha1.Hold) string {
	return fmt.Sprintf("it was rolled back to revision %d on request. That holds until the chart or the values change, or it is annotated with %s",
		hold.Revision, v1alpha1.AnnotationRetry)
}

// compareVersions returns 0 for versions that have no order.
func compareVersions(a, b string) int {
	x, errX := semver.NewVersion(a)
	y, errY := semver.NewVersion(b)
	if errX != nil || errY != nil {
		return 0
	}
	return x.Compare(y)
}
