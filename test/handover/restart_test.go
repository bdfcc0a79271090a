package handover

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// runUntil runs an operator until it has reached a limit, or the release
// is ready. It returns the writes, and whether the operator was stopped by them.
func (s *scene) runUntil(reached harness.Limit) (made []string, stopped bool) {
	s.T.Helper()
	f := &harness.Fuse{Limit: reached}
	s.restart(harness.Setup{Wrap: f.Wrap})
	s.Await(release, "to be ready, or its operator to stop", func(r *v1alpha1.ChartRelease) error {
		ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
		if stopped = f.Blown(); stopped || (ready.Reason == v1alpha1.ReasonDeployed && ready.ObservedGeneration == r.Generation) {
			return nil
		}
		return errors.New(ready.Message)
	})
	s.operator.Stop()
	return f.Writes(), stopped
}

// interrupted asks for a change while no operator runs, lets interrupt run
// operators, and requires that a last one ends as if nothing had happened.
func (s *scene) interrupted(c change, interrupt func()) {
	s.T.Helper()
	kept := s.serving(c.from.manifest(), replicas, rollingFloor[c.to.kind])
	s.operator.Stop()
	since, finish := time.Now(), s.beginUpgrade(c.to.manifest())
	interrupt()
	s.restart(harness.Setup{})
	finish()
	s.runs(c.to)
	s.hasNoHistory()
	s.deletedOnce(since, c.to.kind)
	kept()
}

// restartCases is a hard change of each kind, and in a long run the whole matrix.
func restartCases() (all []change) {
	for _, kind := range workloadKinds {
		if all = append(all, hardChange(kind)); long {
			all = append(all, selectorChanges(kind)...)
		}
	}
	return all
}

// mostWrites is far more than a handover makes.
const mostWrites = 150

// stopAfterEveryWrite runs one operator for each write until the release is ready, and returns the writes.
func (s *scene) stopAfterEveryWrite() (all []string) {
	s.T.Helper()
	// Where a start takes over a second, each operator first saves the time without one. That alone is no progress.
	for stopped, limit := true, 1; stopped; {
		var made []string
		made, stopped = s.runUntil(harness.After(limit))
		limit = 1
		if len(all) > 0 && !slices.ContainsFunc(append(made, all[len(all)-1]), func(write string) bool { return !strings.HasSuffix(write, "/status") }) {
			limit = 2
		}
		all = append(all, made...)
		if len(all) > mostWrites {
			s.T.Fatalf("the upgrade does not end: %q", all)
		}
	}
	s.T.Logf("stopped after each of %d writes: %q", len(all), all)
	return all
}

func TestRestartAfterEveryWrite(t *testing.T) {
	t.Parallel()
	for _, c := range restartCases() {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t)
			var all []string
			s.interrupted(c, func() { all = s.stopAfterEveryWrite() })
			s.Contains(strings.Join(all, ","), "DELETE "+strings.ToLower(c.to.kind)+"s/web")
		})
	}
}

// afterEachWrite runs test for one write, then two, and so on while the handover has that many.
func afterEachWrite(t *testing.T, test func(s *scene, writes int) (stopped bool)) {
	t.Parallel()
	const shards = 4
	for shard := range shards {
		t.Run(fmt.Sprint("shard ", shard), func(t *testing.T) {
			t.Parallel()
			for writes, more := 1+shard, true; more && writes < mostWrites; writes += shards {
				more = false
				t.Run(fmt.Sprint("write ", writes), func(t *testing.T) { more = test(newScene(t, harness.Setup{}), writes) })
			}
		})
	}
}

func needsLong(t *testing.T) {
	t.Helper()
	if !long {
		t.Skip("set REFIT_LONG=1 to run it")
	}
}

func TestRestartAfterOneWrite(t *testing.T) {
	needsLong(t)
	t.Parallel()
	for _, c := range restartCases() {
		t.Run(c.name, func(t *testing.T) {
			afterEachWrite(t, func(s *scene, writes int) (stopped bool) {
				s.interrupted(c, func() { _, stopped = s.runUntil(harness.After(writes)) })
				return stopped
			})
		})
	}
}

// changeOfMind stops a handover after some writes, and then reverts it, moves on, or uninstalls.
func (s *scene) changeOfMind(kind, mind string, reached harness.Limit) (stopped bool) {
	s.T.Helper()
	c := hardChange(kind)
	c.to.spec = c.from.spec // A claim that has grown cannot be reverted.
	kept := s.serving(c.from.manifest(), replicas, rollingFloor[kind])
	s.operator.Stop()
	s.Edit("billing", "web", blank(kind), "metadata: {labels: {team: blue}}")
	s.request(c.to.manifest())
	made, stopped := s.runUntil(reached)
	s.T.Logf("stopped after %q", made)
	last := c.from
	switch mind {
	case "uninstall":
		s.Delete(release, &v1alpha1.ChartRelease{})
		s.restart(harness.Setup{})
		s.uninstall()
		return stopped
	case "third":
		last = c.to.next("app=web,component=leader")
	}
	finish := s.beginUpgrade(last.manifest())
	s.restart(harness.Setup{})
	finish()
	s.runs(last)
	s.Contains(asJSON(s.object(kind, "web")), `"team":"blue"`, `"manager":"billing"`)
	kept()
	return stopped
}

func TestChangeOfMindWhileThereIsNoWorkload(t *testing.T) {
	t.Parallel()
	for _, kind := range workloadKinds {
		deleted := "DELETE " + strings.ToLower(kind) + "s/web"
		onePodRelabelled, serviceHalfSwitched := harness.UpTo(deleted, "PATCH pods/"), harness.UpTo(deleted, "PATCH services/")
		for mind, reached := range map[string]harness.Limit{"revert": serviceHalfSwitched, "third": onePodRelabelled, "uninstall": onePodRelabelled} {
			t.Run(kind+"/"+mind, func(t *testing.T) {
				if !begin(t).changeOfMind(kind, mind, reached) {
					t.Error("the operator was never stopped")
				}
			})
		}
	}
}

func TestThirdVersionRightAfterTheSuccessorIsMade(t *testing.T) {
	if !begin(t).changeOfMind(deployment, "third", harness.UpTo("DELETE deployments/web", "PATCH deployments/web")) {
		t.Error("the operator was never stopped")
	}
}

func TestChangeOfMindAfterEachWrite(t *testing.T) {
	needsLong(t)
	t.Parallel()
	for _, kind := range workloadKinds {
		for _, mind := range []string{"revert", "third", "uninstall"} {
			t.Run(kind+"/"+mind, func(t *testing.T) {
				afterEachWrite(t, func(s *scene, writes int) bool { return s.changeOfMind(kind, mind, harness.After(writes)) })
			})
		}
	}
}
