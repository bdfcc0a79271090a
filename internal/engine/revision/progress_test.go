package revision

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
)

func TestProgressSaysWhatTheNewestRevisionDoesNot(t *testing.T) {
	entry := func(secret string, operation v1alpha1.Operation, phase v1alpha1.Phase) v1alpha1.Revision {
		return v1alpha1.Revision{Secret: secret, Operation: operation, Phase: phase, Digest: "sha256:1", StartedAt: metav1.Now()}
	}
	const install, upgrade = v1alpha1.OperationInstall, v1alpha1.OperationUpgrade
	good, old := entry("v2", upgrade, v1alpha1.PhaseDeployed), entry("v1", install, v1alpha1.PhaseSuperseded)
	overdue := entry("v1", install, v1alpha1.PhaseFinishing)
	overdue.Failure = &v1alpha1.Failure{Reason: v1alpha1.ReasonTimedOut}
	for name, c := range map[string]struct {
		history lifecycle.History
		halted  string
		want    []string
	}{
		"deployed":              {lifecycle.History{good, old}, "", nil},
		"a plain install":       {lifecycle.History{entry("v1", install, v1alpha1.PhaseFinishing)}, "", nil},
		"an install with hooks": {lifecycle.History{entry("v1", install, v1alpha1.PhasePreHooks)}, "", []string{"v1"}},
		"an overdue install":    {lifecycle.History{overdue}, "", []string{"v1"}},
		"an upgrade":            {lifecycle.History{entry("v3", upgrade, v1alpha1.PhaseFinishing), good, old}, "", []string{"v3", "v2"}},
		"a rollback":            {lifecycle.History{entry("v1", v1alpha1.OperationRollback, v1alpha1.PhaseDeployed), old}, "", []string{"v1"}},
		"a halted rollout":      {lifecycle.History{good, old}, "web-2", []string{"v2"}},
	} {
		const bearer = "v3"
		annotation := ProgressOf(c.history, c.halted).encode(bearer)
		decoded := decodeProgress(annotation, bearer)
		var secrets []string
		for _, kept := range decoded.History {
			secrets = append(secrets, kept.Secret)
		}
		if !slices.Equal(secrets, c.want) || decoded.HaltedRollout != c.halted || strings.Contains(annotation, "sha256:1") {
			t.Errorf("%s: got %s", name, annotation)
		}
	}
}

func TestADamagedProgressSaysNothing(t *testing.T) {
	for _, annotation := range []string{"", "{", `{"history": 1}`, `{"history": [{}, {}, {}, {}, {}, {}]}`} {
		if got := decodeProgress(annotation, "v1"); len(got.History) > 0 {
			t.Errorf("%s: got %+v", annotation, got)
		}
	}
}
