package lifecycle

import (
	"github.com/refit-operator/refit/api/v1alpha1"
)

// change begins a new revision if the inputs call for one, its gates are open, and its plan passes.
func change(f Facts, _ State) Decision {
	_, blocked := f.Blocked()
	rollback := f.Results.of(RollBackOnRequest)
	switch {
	case f.Preview && (blocked || f.Results.of(Begin).taken()):
		return end("the preview is complete")
	case f.Results.blocker().taken(), f.Results.of(Begin).taken(), f.Results.of(Confirm).taken(),
		f.Results.of(RollBack).taken(), rollback.taken() && rollback.Kind != Stalled:
		return Decision{}
	case !f.Results.of(Resolve).taken():
		return Decision{Action: Resolve, Why: "the values or the chart may have changed"}
	}
	switch question, gate := f.atGate(); {
	case question.Action != "", gate != nil:
		return question
	case f.Draft == nil:
		return render(f)
	case f.due() == nil:
		return Decision{Action: Confirm, Why: "the chart renders the same", Revision: *f.History.Current()}
	default:
		return Decision{Action: Begin, Why: "the chart renders something new", Revision: f.newRevision()}
	}
}

func render(f Facts) Decision {
	why := whyRender(f)
	switch {
	case why == "" && f.keepsRevision():
		return Decision{}
	case why == "":
		return f.onceFor(CheckStored, f.History.Current(), "the inputs are those of the latest revision")
	default:
		return Decision{Action: Render, Why: why, Retry: f.isRetry()}
	}
}

// due returns the rendering that calls for a new revision, as far as that is known, or nil.
func (f Facts) due() *Draft {
	draft := f.Draft
	if draft == nil && f.Inputs != nil && whyRender(f) != "" {
		draft = f.Inputs.Draft
	}
	if draft == nil || f.Deleting || f.Results.of(Begin).taken() || (draft.Repeats && f.History.Current() != nil) {
		return nil
	}
	return draft
}

// whyRender returns "" if the chart need not be rendered.
func whyRender(f Facts) string {
	switch {
	case StateOf(f) == StateAbsent:
		return "there is no revision"
	case f.retryDue():
		return "the pause after a failure is over"
	case f.keepsRevision():
		return ""
	case !f.Unedited():
		return "the release was edited"
	case f.History.Latest().Inputs != f.Inputs.Inputs:
		return "the chart, the operator or the cluster's APIs changed"
	case f.RerenderDue():
		return "the period is over"
	case f.Results.of(CheckStored).Lost:
		return "the stored revision is lost"
	default:
		return ""
	}
}

// sameChartAndValues reports whether the inputs differ from the latest revision's at most by the operator and the cluster.
func (f Facts) sameChartAndValues() bool {
	return f.Unedited() && f.History.Latest().Inputs.Chart == f.Inputs.Chart
}

// keepsRevision reports whether the inputs would fail the same way again, or have been rolled back by hand.
func (f Facts) keepsRevision() bool {
	return isHeld(f) || (f.sameChartAndValues() && gaveUp(f.History.Latest()))
}

// isRetry reports whether a retry is due, or an edit or another chart follows a failure. After a
// rollback the latter is no retry, as it may ask for just what was rolled back to.
func (f Facts) isRetry() bool {
	latest := f.History.Latest()
	if latest == nil || Uninstalling(latest) {
		return latest != nil
	}
	rolledBack := latest.Operation == v1alpha1.OperationRollback && latest == f.History.Current()
	return f.retryDue() || (latest.Failure != nil && !f.sameChartAndValues() && !rolledBack)
}

// newRevision returns the revision that the Draft would begin.
func (f Facts) newRevision() v1alpha1.Revision {
	draft := f.Draft
	revision := v1alpha1.Revision{
		Number: draft.Number, Operation: v1alpha1.OperationInstall, StartedAt: timestamp(f.Now),
		ChartName: draft.ChartName, Chart: draft.Chart, Inputs: draft.Inputs, Rollout: f.rollout(), ApprovedRisks: f.approvedRisks(),
	}
	switch {
	case draft.Repeats:
		revision.Operation = v1alpha1.OperationAdopt
	case draft.Upgrade:
		revision.Operation = v1alpha1.OperationUpgrade
	}
	if f.retryDue() {
		revision.Retries, revision.Rollout = f.History.Latest().Retries+1, f.History.Latest().Rollout
	}
	revision.Phase = draft.Hooks.firstPhase(revision.Operation)
	if draft.SkipHooks {
		revision.Phase = v1alpha1.PhaseFinishing
	}
	return revision
}
