package lifecycle

import (
	"testing"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func TestTheRevisionThatANewOneReplacesStaysInHistory(t *testing.T) {
	history := History{revisionOf(2, v1alpha1.PhaseFinishing), revisionOf(1, v1alpha1.PhaseDeployed)}
	for number := int32(3); number <= 5; number++ {
		history = history.push(failed(revisionOf(number, v1alpha1.PhasePreHooks), v1alpha1.ReasonHookFailed))
	}
	history = history.push(revisionOf(6, v1alpha1.PhaseFinishing))
	if replaced := history.AppliedBefore(6); replaced.Number != 2 || !history.FollowsAbandoned(6) {
		t.Fatalf("revision 6 replaces %+v, want the abandoned revision 2", replaced)
	}
}
