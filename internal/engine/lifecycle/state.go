package lifecycle

import (
	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// State names the situation of a release.
type State string

// The states. docs/architecture.md has the table of their transitions.
const (
	// StateNewerOperator is for a release that a newer version of the operator has reconciled.
	StateNewerOperator State = "NewerOperator"
	StateUnreadable    State = "Unreadable"
	StateSuspended     State = "Suspended"

	// StateAbsent has no revision yet.
	StateAbsent      State = "Absent"
	StatePreHooks    State = "PreHooks"
	StateApplying    State = "Applying"
	StatePostHooks   State = "PostHooks"
	StateFinishing   State = "Finishing"
	StateTesting     State = "Testing"
	StateStabilizing State = "Stabilizing"
	StateDeployed    State = "Deployed"
	// StatePreHookFailed has changed nothing: the revision before it still runs.
	StatePreHookFailed  State = "PreHookFailed"
	StatePostHookFailed State = "PostHookFailed"
	StateTestFailed     State = "TestFailed"

	// StateUninstallPending is deleted, but its uninstall has not begun.
	StateUninstallPending State = "UninstallPending"
	StatePreDelete        State = "PreDelete"
	StateDeleting         State = "Deleting"
	StatePostDelete       State = "PostDelete"
	// StateLastHandover is to be orphaned, but would leave pods without a workload.
	StateLastHandover State = "LastHandover"
	StateOrphaning    State = "Orphaning"
)

// StateOf names the state of a release.
func StateOf(f Facts) State {
	latest, orphaned := f.History.Latest(), f.KindDeleted || (f.Deleting && f.Policy.Orphan)
	switch {
	case f.NewerOperator() != "" && !f.Operator.AllowDowngrade:
		return StateNewerOperator
	case f.Unreadable && f.KindDeleted:
		return StateOrphaning
	case f.Unreadable && (!f.Deleting || latest != nil || f.Policy.Packaged):
		return StateUnreadable // Only a release that never made anything can be deleted without its spec.
	case orphaned && f.Handover && latest != nil && latest.Failure == nil && !Uninstalling(latest):
		return StateLastHandover
	case orphaned:
		return StateOrphaning
	case f.Deleting && !Uninstalling(latest):
		return StateUninstallPending
	case f.Suspended && !f.Deleting && !f.Preview:
		return StateSuspended
	case latest == nil, !f.Deleting && Uninstalling(latest):
		return StateAbsent // The latter is a resource restored from a backup with the status of its uninstall.
	default:
		return stateOfRevision(latest)
	}
}

func stateOfRevision(r *v1alpha1.Revision) State {
	switch r.Phase {
	case v1alpha1.PhasePreHooks:
		if HookFailed(r) {
			return StatePreHookFailed
		}
		return StatePreHooks
	case v1alpha1.PhaseApplying:
		return StateApplying
	case v1alpha1.PhasePostHooks:
		if HookFailed(r) {
			return StatePostHookFailed
		}
		return StatePostHooks
	case v1alpha1.PhaseTesting:
		if HookFailed(r) {
			return StateTestFailed
		}
		return StateTesting
	case v1alpha1.PhaseStabilizing:
		return StateStabilizing
	case v1alpha1.PhaseDeployed:
		return StateDeployed
	case v1alpha1.PhasePreDelete:
		return StatePreDelete
	case v1alpha1.PhaseDeleting:
		return StateDeleting
	case v1alpha1.PhasePostDelete:
		return StatePostDelete
	case v1alpha1.PhaseFinishing, v1alpha1.PhaseSuperseded, v1alpha1.PhaseAbandoned:
	}
	// The latest revision has another phase only in a status that somebody edited. Applying it again is safe.
	return StateFinishing
}

// NewerOperator returns the version that last reconciled the release, if that is newer than this one.
func (f Facts) NewerOperator() string {
	last, err := upgrade.ParseStamp(f.Saved.ReconciledVersion)
	if err != nil || f.Saved.ReconciledBy != f.Operator.Name || !last.NewerThan(f.Operator.Version) {
		return ""
	}
	return last.OperatorVersion
}

// Reconciled reports whether this operator has finished this generation.
func (f Facts) Reconciled() bool {
	return f.Saved.ReconciledVersion == f.reconciledVersion() && f.Saved.ReconciledBy == f.Operator.Name
}

func (f Facts) reconciledVersion() string {
	return upgrade.Stamp{OperatorVersion: f.Operator.Version, Generation: f.Generation}.String()
}
