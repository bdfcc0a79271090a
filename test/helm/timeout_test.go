package helm

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// seed is a Job that an upgrade adds, and waits for.
var seed = when(".Values.seed", job("seed", "", ""))

// beginHeldUpgrade starts an upgrade that is not ready until the Job seed is let finish.
func beginHeldUpgrade(c *harness.Case, timeout time.Duration, more ...string) *runner {
	c.T.Helper()
	o := install(c, "a: 1", settings, seed)
	c.Release("app", app("1.0.0", "a: 2, seed: hold", append(more, "timeout: "+timeout.String())...))
	awaitData(c, "settings", "a", "2")
	return o
}

// outlast waits until a period has passed. It is for tests about the passing of time.
func outlast(c *harness.Case, period time.Duration, check func(*v1alpha1.ChartRelease) error) {
	c.T.Helper()
	c.Throughout(period, "while time passes", func() error { return check(harness.Get[v1alpha1.ChartRelease](c, "app")) })
}

func hasNotFailed(release *v1alpha1.ChartRelease) error {
	if latest := release.Status.History[0]; latest.Failure != nil {
		return fmt.Errorf("revision %d has failed: %s", latest.Number, latest.Failure.Message)
	}
	return nil
}

func hasTimedOut(release *v1alpha1.ChartRelease) error {
	if latest := release.Status.History[0]; latest.Failure == nil || latest.Failure.Reason != v1alpha1.ReasonTimedOut {
		return fmt.Errorf("revision %d has the failure %+v", latest.Number, latest.Failure)
	}
	return nil
}

func TestTimeWithoutAnOperatorDoesNotCount(t *testing.T) {
	c := begin(t)
	const timeout = 20 * time.Second
	o := beginHeldUpgrade(c, timeout, "onFailure: Rollback")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "seed")
	o.Stop()
	outlast(c, timeout, hasNotFailed)

	// The repair shows that the new operator has seen the upgrade while it was still not ready.
	o.restart()
	equal(c, "the value once the operator is back", repaired(c)["a"], "2")
	equal(c, "the value in its next reconcile", repaired(c)["a"], "2")
	letFinish(c, "seed")
	latest := c.Ready("app").Status.History[0]
	equal(c, "the latest revision", []any{latest.Number, latest.Operation}, []any{int32(2), v1alpha1.OperationUpgrade})
}

func TestAnUpgradeThatIsNeverReadyRollsBackAfterAnOutage(t *testing.T) {
	c := begin(t)
	const timeout = 5 * time.Second
	o := beginHeldUpgrade(c, timeout, "onFailure: Rollback")
	o.Stop()
	outlast(c, timeout, func(release *v1alpha1.ChartRelease) error {
		return differs(release.Status.ReconciledVersion, "0.1.0-1")
	})
	o.restart()
	c.Stalled("app", v1alpha1.ReasonRolledBack, "not ready after 5s")
	awaitData(c, "settings", "a", "1")
}

func TestARestartDoesNotUndoATimeout(t *testing.T) {
	c := begin(t)
	const timeout = 4 * time.Second
	o := beginHeldUpgrade(c, timeout)
	c.Stalled("app", v1alpha1.ReasonTimedOut, "not ready after 4s", "seed")
	o.Stop()
	outlast(c, timeout, hasTimedOut)

	o.restart()
	for range 2 { // The second repair shows that the first one's status has been saved.
		repaired(c)
		c.Must(hasTimedOut(harness.Get[v1alpha1.ChartRelease](c, "app")))
	}
}

func TestAnOperatorThatKeepsRestartingStillTimesOut(t *testing.T) {
	c := begin(t)
	const timeout = 8 * time.Second
	o := beginHeldUpgrade(c, timeout)
	started := time.Now()
	c.Await("app", "to time out", func(release *v1alpha1.ChartRelease) error {
		if time.Since(started) > timeout/2 {
			o.restart()
			started = time.Now()
		}
		return hasTimedOut(release)
	})
}

func TestAHookThatNeverEndsDoesNotStopRepairs(t *testing.T) {
	for event, running := range map[string]string{"pre-upgrade": "1", "post-upgrade": "2"} {
		t.Run(event, func(t *testing.T) {
			c := begin(t)
			install(c, "a: 1", settings, job("migrate", "helm.sh/hook: "+event, ""))
			c.Release("app", app("1.0.0", "a: 2, migrate: hold", "timeout: 2s"))
			c.Stalled("app", v1alpha1.ReasonTimedOut, "migrate")
			equal(c, "the repaired value", repaired(c)["a"], running)
			c.Stalled("app", v1alpha1.ReasonTimedOut, "migrate")
			letFinish(c, "migrate")
			c.Ready("app")
		})
	}
}

func TestASlowRollbackThatTheSpecAsksForTurnsReady(t *testing.T) {
	c := begin(t)
	const policy = "onFailure: Rollback, timeout: 5s"
	install(c, "a: 1, restore: hold", settings, seed, job("restore", "helm.sh/hook: post-rollback", ""))
	c.Release("app", app("1.0.0", "a: 2, restore: hold, seed: hold", policy))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "rolling back")
	c.Release("app", app("1.0.0", "a: 1, restore: hold", policy))
	c.Stalled("app", v1alpha1.ReasonTimedOut, "restore")
	letFinish(c, "restore")
	awaitRevision(c, 3)
	c.Ready("app")
}

func TestPlanTellsOfATimeoutThatTheOperatorKeeps(t *testing.T) {
	c := begin(t)
	o := install(c, "old: true", settings, when(".Values.old", configMap("old", "")))
	c.Edit("backup", "old", &corev1.ConfigMap{}, "metadata: {finalizers: [example.com/hold]}")
	spec := app("1.0.0", "old: false", "timeout: 2s")
	c.Release("app", spec)
	c.Stalled("app", v1alpha1.ReasonTimedOut, "example.com/hold")
	c.Contains(c.Plan("app", spec, o.charts...).Failure, "example.com/hold")
}
