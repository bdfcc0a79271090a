package lifecycle

import (
	"strings"

	"github.com/refit-operator/refit/api/v1alpha1"
)

const (
	preDelete  = "pre-delete"
	postDelete = "post-delete"
	// TestEvent is that of a chart's tests.
	TestEvent = "test"
)

func preEvent(operation v1alpha1.Operation) string {
	return "pre-" + strings.ToLower(string(operation))
}
func postEvent(operation v1alpha1.Operation) string {
	return "post-" + strings.ToLower(string(operation))
}

// HookEvents returns Helm's names for the events whose hooks the revision has yet
// to finish, in order. HooksDone counts those of the first.
func HookEvents(r *v1alpha1.Revision) []string {
	switch r.Phase {
	case v1alpha1.PhasePreHooks:
		return []string{preEvent(r.Operation), postEvent(r.Operation)}
	case v1alpha1.PhaseApplying, v1alpha1.PhasePostHooks:
		return []string{postEvent(r.Operation)}
	case v1alpha1.PhaseTesting:
		return []string{TestEvent}
	case v1alpha1.PhasePreDelete:
		return []string{preDelete}
	case v1alpha1.PhasePostDelete:
		return []string{postDelete}
	case v1alpha1.PhaseFinishing, v1alpha1.PhaseStabilizing, v1alpha1.PhaseDeployed, v1alpha1.PhaseSuperseded, v1alpha1.PhaseAbandoned, v1alpha1.PhaseDeleting:
	}
	return nil
}

// Begin returns a revision with these hooks in its first phase.
func (h Hooks) Begin(revision v1alpha1.Revision) v1alpha1.Revision {
	enter(&revision, h.firstPhase(revision.Operation))
	return revision
}

func (h Hooks) firstPhase(operation v1alpha1.Operation) v1alpha1.Phase {
	if h[preEvent(operation)] {
		return v1alpha1.PhasePreHooks
	}
	return h.phaseAfterPreHooks(operation)
}

func (h Hooks) phaseAfterPreHooks(operation v1alpha1.Operation) v1alpha1.Phase {
	if h[postEvent(operation)] {
		return v1alpha1.PhaseApplying
	}
	return v1alpha1.PhaseFinishing
}

func (h Hooks) firstDeletePhase() v1alpha1.Phase {
	if h[preDelete] {
		return v1alpha1.PhasePreDelete
	}
	return v1alpha1.PhaseDeleting
}
