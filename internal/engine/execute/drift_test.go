package execute

import (
	"slices"
	"testing"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
)

func TestWithheldRepairs(t *testing.T) {
	now := time.Now()
	step := func(name string, action plan.Action, deleted bool) *plan.Step {
		made := &plan.Step{Action: action, Drift: ssa.Drift{Deleted: deleted}, Prerequisite: name == "crd"}
		made.Ref = object.Ref{APIVersion: "v1", Kind: "ConfigMap", Name: name}
		return made
	}
	steps := []*plan.Step{step("crd", plan.Create, true), step("custom", plan.Defer, false), step("deleted", plan.Create, true), step("changed", plan.Update, false)}
	for name, c := range map[string]struct {
		policy  v1alpha1.DriftPolicy
		repairs int
		ago     time.Duration
		want    []string
		pause   time.Duration
	}{
		"repair":                {v1alpha1.DriftRepair, 0, 0, []string{"crd", "custom", "deleted", "changed"}, 0},
		"report":                {v1alpha1.DriftReport, 0, 0, []string{"changed"}, 0},
		"not yet contested":     {"", contestedRepairs - 1, 0, []string{"crd", "custom", "deleted", "changed"}, 0},
		"contested":             {"", contestedRepairs, 0, []string{"crd", "custom", "changed"}, firstRepairPause},
		"contested once more":   {"", contestedRepairs + 1, 0, []string{"crd", "custom", "changed"}, 2 * firstRepairPause},
		"contested a while ago": {"", contestedRepairs, firstRepairPause, []string{"crd", "custom", "deleted", "changed"}, 0},
	} {
		var memory Memory
		for range c.repairs {
			memory.countRepair(steps[2].Ref.Key(), now.Add(-c.ago))
		}
		run, drift := withholdRepairs(steps, c.policy, memory.contests, now)
		var got []string
		for _, step := range run {
			got = append(got, step.Ref.Name)
		}
		if !slices.Equal(got, c.want) || (drift != nil) != (len(run) < len(steps)) || (drift != nil && drift.Pause != c.pause) {
			t.Errorf("%s: got %v and %+v, want %v and a pause of %s", name, got, drift, c.want, c.pause)
		}
	}
}
