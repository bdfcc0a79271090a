package e2e

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestWithdrawingABadVersionEndsItsRollback(t *testing.T) {
	c := begin(t)
	good := fleetChart("1.0.0", false)
	installFleet(c, 1, "chart: {name: app}, management: Automatic, timeout: 2s, onFailure: Rollback")
	running := c.Start(harness.Setup{Version: "0.2.0", Charts: charts(good, fleetChart("1.1.0", true))})
	c.Stalled("app-00", v1alpha1.ReasonRolledBack)
	running.Stop()

	c.Start(harness.Setup{Version: "0.2.1", Charts: charts(good)})
	c.ReconciledBy("app-00", "0.2.1")
	c.Ready("app-00")
}

func TestARollbackThatIsNotReadyInTimeStalls(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", worker), fleetChart("1.1.0", true))
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	// The chart does not set this field, so it keeps the rollback's pods unavailable too.
	c.Edit("someone", "app", &appsv1.Deployment{}, `{"spec": {"minReadySeconds": 500}}`)
	c.Release("app", "chart: {name: app}, version: 1.1.0, timeout: 2s, onFailure: Rollback")
	c.Stalled("app", v1alpha1.ReasonTimedOut, "the rollback to app 1.0.0 is not ready after 2s")
}

func TestASuspensionDoesNotUseUpTheTimeout(t *testing.T) {
	c := begin(t)
	c.Run(fleetChart("1.0.0", false), fleetChart("1.1.0", true))
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	const upgrade = "chart: {name: app}, version: 1.1.0, onFailure: Rollback"
	c.Release("app", upgrade)
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing)
	c.Release("app", upgrade+", suspend: true")
	began := c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonSuspended).Status.History[0].StartedAt
	c.Throughout(time.Second, "it stays suspended", func() error {
		return inPhase(harness.Get[v1alpha1.ChartRelease](c, "app"), v1alpha1.PhaseFinishing)
	})

	c.Release("app", upgrade)
	if head := c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing).Status.History[0]; !began.Before(&head.StartedAt) {
		t.Errorf("the timeout still counts from %s", head.StartedAt)
	}
}

func TestARevisionThatLosesItsClusterFailsInTime(t *testing.T) {
	c := begin(t)
	path, err := c.KubeconfigFor(c.UserConfig("deployer", "system:masters"))
	c.Must(err)
	c.Kubectl("create", "secret", "generic", "remote", "--from-file=kubeconfig="+path)
	c.Run(fleetChart("1.1.0", true))
	const spec = "chart: {name: app}, target: {kubeconfigSecretRef: {name: remote}}"
	c.Release("app", spec)
	c.Await("app", "to begin", func(r *v1alpha1.ChartRelease) error { return inPhase(r, v1alpha1.PhaseFinishing) })
	c.Delete("remote", &corev1.Secret{})
	c.Stalled("app", v1alpha1.ReasonReferenceNotFound)

	c.Release("app", spec+", timeout: 2s")
	c.Await("app", "to count as failed", func(r *v1alpha1.ChartRelease) error {
		if head := r.Status.History[0]; head.Failure == nil {
			return fmt.Errorf("its revision is %+v", head)
		}
		return nil
	})
}
