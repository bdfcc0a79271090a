package lifecycle

import (
	"fmt"
	"strings"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// describeWork begins the message about a revision that is under way.
func describeWork(history History) string {
	latest := history.Latest()
	if !UnderWay(latest) {
		return ""
	}
	return Describe(history) + ": "
}

// Describe says what the latest revision does, compared with the last good one.
func Describe(history History) string {
	latest := history.Latest()
	return fmt.Sprintf("%s %s %s", verbFor(latest, history[1:].Deployed()), latest.ChartName, latest.Chart.Version)
}

func verbFor(next, good *v1alpha1.Revision) string {
	switch {
	case next.Operation == v1alpha1.OperationInstall:
		return "installing"
	case next.Operation == v1alpha1.OperationRollback:
		return "rolling back to"
	case next.Operation == v1alpha1.OperationAdopt, good == nil:
		return "taking over"
	case next.ChartName != good.ChartName:
		return "switching from " + good.ChartName + " to"
	case compareVersions(next.Chart.Version, good.Chart.Version) < 0:
		return "downgrading to"
	case next.Chart.Version != good.Chart.Version:
		return "upgrading to"
	case next.Inputs.Request != good.Inputs.Request:
		return "reconfiguring"
	default:
		return "applying a new rendering of"
	}
}

func describeDeployed(f Facts) string {
	latest := f.History.Latest()
	parts := []string{fmt.Sprintf("%s %s is deployed and ready", latest.ChartName, latest.Chart.Version)}
	if noted := f.Results.last(func(r Result) bool { return r.Note != "" }); noted.taken() {
		parts = append(parts, noted.Note)
	}
	if latest.Hold != nil {
		parts = append(parts, describeHold(latest.Hold))
	}
	return strings.Join(parts, "; ")
}

// Ending says in a word what became of an entry of the history.
func Ending(entry *v1alpha1.Revision, isLatest bool) string {
	failed := entry.Failure != nil && entry.Operation != v1alpha1.OperationRollback
	switch {
	case Uninstalling(entry):
		return v1alpha1.ReasonUninstalling
	case entry.Phase == v1alpha1.PhaseDeployed, entry.Phase == v1alpha1.PhaseSuperseded:
		return string(entry.Phase)
	case HookFailed(entry), failed:
		return entry.Failure.Reason
	case isLatest:
		return v1alpha1.ReasonProgressing
	default:
		return string(v1alpha1.PhaseAbandoned)
	}
}
