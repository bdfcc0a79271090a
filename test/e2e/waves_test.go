package e2e

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

// fleetChart has no pods at 1.0.0, which keeps large fleets cheap. A broken version has one that never turns ready.
func fleetChart(version string, broken bool) fs.FS {
	if broken {
		return harness.Chart("app", version, strings.Replace(scaled(1), ".Values.behaviour", `.Values.behaviour | default "never-ready"`, 1))
	}
	return harness.Chart("app", version, scaled(0))
}

func scaled(replicas int) string {
	return strings.Replace(worker, "spec:\n", fmt.Sprintf("spec:\n  replicas: %d\n", replicas), 1)
}

func installFleet(c *harness.Case, size int, spec string) {
	running := c.Run(fleetChart("1.0.0", false))
	for i := range size {
		c.Release(fmt.Sprintf("app-%02d", i), spec)
	}
	awaitFleet(c, "to be installed", size, func(r v1alpha1.ChartRelease) bool { return r.Status.ReconciledVersion != "" })
	running.Stop()
}

// awaitFleet waits until exactly count releases match, and returns them.
func awaitFleet(c *harness.Case, what string, count int, match func(v1alpha1.ChartRelease) bool) (matching []v1alpha1.ChartRelease) {
	c.T.Helper()
	c.Eventually(fmt.Sprintf("%d releases %s", count, what), func() error {
		var releases v1alpha1.ChartReleaseList
		c.List(&releases)
		if matching = slices.DeleteFunc(releases.Items, func(r v1alpha1.ChartRelease) bool { return !match(r) }); len(matching) != count {
			return fmt.Errorf("%d do", len(matching))
		}
		return nil
	})
	return matching
}

func hasReason(conditionType, reason string) func(v1alpha1.ChartRelease) bool {
	return func(release v1alpha1.ChartRelease) bool {
		condition := meta.FindStatusCondition(release.Status.Conditions, conditionType)
		return condition != nil && condition.Reason == reason
	}
}

func touched(c *harness.Case) (count int) {
	var deployments appsv1.DeploymentList
	c.List(&deployments)
	for _, deployment := range deployments.Items {
		if deployment.Generation > 1 {
			count++
		}
	}
	return count
}

func TestABadVersionHaltsItsRollout(t *testing.T) {
	c := begin(t)
	const spec = "chart: {name: app}, management: Automatic"
	installFleet(c, 50, spec+", timeout: 2s")

	bad := harness.Setup{Version: "0.2.0", Charts: charts(fleetChart("1.0.0", false), fleetChart("1.1.0", true))}
	running := c.Start(bad)
	halted := awaitFleet(c, "to see the halt", 48, hasReason(v1alpha1.ConditionUpToDate, v1alpha1.ReasonRolloutHalted))
	failed := awaitFleet(c, "to have failed", 2, hasReason(v1alpha1.ConditionStalled, v1alpha1.ReasonTimedOut))
	awaitFleet(c, "to be still ready", 48, hasReason(v1alpha1.ConditionReady, v1alpha1.ReasonDeployed))
	c.Event(v1alpha1.ReasonRolloutHalted, "2 failed", v1alpha1.AnnotationResumeRollout)

	running.Stop()
	running = c.Start(bad)
	c.Deploy(halted[0].Name, spec+", timeout: 5m, values: {behaviour: fine}") // A user's own edit does not queue.
	if count := touched(c); count != 3 {
		t.Errorf("after a restart and one edit, %d releases are touched", count)
	}

	c.Kubectl("annotate", "chartrelease", failed[0].Name, v1alpha1.AnnotationResumeRollout+"="+failed[0].Status.History[0].Rollout)
	awaitFleet(c, "to have failed after the resume", 3, hasReason(v1alpha1.ConditionStalled, v1alpha1.ReasonTimedOut))
	awaitFleet(c, "to see the second halt", 46, hasReason(v1alpha1.ConditionUpToDate, v1alpha1.ReasonRolloutHalted))
	if count := touched(c); count > 5 {
		t.Errorf("%d releases are touched", count)
	}

	running.Stop()
	c.Start(harness.Setup{Version: "0.2.1", Charts: append(bad.Charts, fleetChart("1.1.1", false))})
	awaitFleet(c, "to run the fix", 50, func(r v1alpha1.ChartRelease) bool {
		return r.Status.ObservedState.Version == "1.1.1" && strings.HasPrefix(r.Status.ReconciledVersion, "0.2.1-")
	})
}

func TestWavesBeginWithACanaryAndWiden(t *testing.T) {
	c := begin(t)
	const size, limit = 12, 4
	installFleet(c, size, "chart: {name: app}, management: Automatic")
	first := c.Run(fleetChart("1.0.0", false))
	c.Deploy("pinned", "chart: {name: app}, version: 1.0.0")
	first.Stop()

	changes, err := c.Client.Watch(t.Context(), &v1alpha1.ChartReleaseList{}, client.InNamespace(c.Namespace))
	c.Must(err)
	defer changes.Stop()
	c.Start(harness.Setup{
		Version: "0.2.0", Charts: charts(fleetChart("1.0.0", false), harness.Chart("app", "1.1.0", scaled(1))),
		Tune: func(o *operator.Options) { o.Waves.MaxParallel = limit },
	})
	running, done, widest := sets.New[string](), sets.New[string](), 0
	for deadline := time.After(c.Patience); done.Len() < size; {
		select {
		case <-deadline:
			t.Fatalf("%d releases were upgraded", done.Len())
		case change := <-changes.ResultChan():
			release, ok := change.Object.(*v1alpha1.ChartRelease)
			if !ok {
				t.Fatalf("the watch ended: %v", change)
			}
			if release.Name == "pinned" && release.Status.ReconciledVersion == "0.2.0-1" && done.Len() > limit {
				t.Error("a release that renders the same waited for the rollout")
			}
			if len(release.Status.History) < 2 {
				continue
			}
			if running.Insert(release.Name); inPhase(release, v1alpha1.PhaseDeployed) == nil {
				running.Delete(release.Name)
				done.Insert(release.Name)
			}
		}
		if widest = max(widest, running.Len()); running.Len() > min(done.Len()+1, limit) {
			t.Fatalf("%d upgrades run after %d successes", running.Len(), done.Len())
		}
	}
	if widest < 2 {
		t.Error("the waves never widened")
	}
	c.ReconciledBy("pinned", "0.2.0")
}
