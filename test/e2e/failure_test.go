package e2e

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const neverReady = "podAnnotations: {test.refit.dev/behaviour: never-ready}"

func TestAnUpgradeThatIsNotReadyInTimeStalls(t *testing.T) {
	c := begin(t)
	c.Run()
	c.Deploy("web", "chart: {name: hello}")
	keptEndpoints := c.KeepsEndpoints("web", 2, 2)
	c.Release("web", "chart: {name: hello}, timeout: 2s, values: {"+neverReady+"}")
	c.Stalled("web", v1alpha1.ReasonTimedOut, "not ready after 2s", "Deployment "+c.Namespace+"/web")
	c.Deploy("web", "chart: {name: hello}")
	keptEndpoints()
}

func TestRollbackAcrossASelectorChange(t *testing.T) {
	c := begin(t)
	first := c.Run()
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	selector := harness.Get[appsv1.Deployment](c, "web").Spec.Selector.MatchLabels
	keptEndpoints := c.KeepsEndpoints("web", 2, 2)

	c.Release("web", "chart: {name: hello}, version: 1.0.1, timeout: 8s, onFailure: Rollback, values: {"+neverReady+"}")
	c.Stalled("web", v1alpha1.ReasonRolledBack, "rolled back to hello 1.0.0", "not ready after 8s")
	release := c.Await("web", "to finish the rollback", func(r *v1alpha1.ChartRelease) error { return inPhase(r, v1alpha1.PhaseDeployed) })
	keptEndpoints()
	if history := release.Status.History; len(history) != 3 || history[0].Operation != v1alpha1.OperationRollback || history[1].Phase != v1alpha1.PhaseAbandoned ||
		release.Status.ObservedState.Version != "1.0.0" || release.Status.Handover != nil {
		t.Errorf("after the rollback: %+v", release.Status)
	}
	if !maps.Equal(harness.Get[appsv1.Deployment](c, "web").Spec.Selector.MatchLabels, selector) {
		t.Error("the old selector is not back")
	}

	first.Stop()
	restarted := time.Now()
	c.Start(harness.Setup{Version: "0.2.0"})
	c.Delete("web", &corev1.ConfigMap{})
	c.Event("DriftRepaired")
	c.Stalled("web", v1alpha1.ReasonRolledBack)
	if writes := c.ChildWrites(restarted); len(writes) != 1 {
		t.Errorf("the same inputs were tried again: %v", harness.None(writes))
	}

	c.Deploy("web", "chart: {name: hello}, version: 1.0.1, onFailure: Rollback")
	keptEndpoints()
}

func inPhase(release *v1alpha1.ChartRelease, phase v1alpha1.Phase) error {
	if history := release.Status.History; len(history) == 0 || history[0].Phase != phase {
		return fmt.Errorf("its history is %+v", history)
	}
	return nil
}

func TestHistoryIsShort(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", sharedName))
	var release *v1alpha1.ChartRelease
	for edit := range 8 {
		release = c.Deploy("app", fmt.Sprintf("chart: {name: app}, values: {edit: %d}", edit))
	}
	if history := release.Status.History; len(history) != 5 || history[0].Number != 8 {
		t.Errorf("history: %+v", history)
	}
	c.Eventually("old revisions to be deleted", func() error {
		var secrets corev1.SecretList
		if c.List(&secrets); len(secrets.Items) != 5 {
			return fmt.Errorf("there are %d", len(secrets.Items))
		}
		return nil
	})
}

func TestSuspendStopsAllWrites(t *testing.T) {
	c := begin(t)
	c.Run(settings("1.0.0"), settings("1.1.0"))
	c.Deploy("app", "chart: {name: settings}, version: 1.0.0")
	caughtUp := c.Witness("")
	suspended := time.Now()
	c.Release("app", "chart: {name: settings}, version: 1.1.0, suspend: true")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonSuspended)
	c.Delete("app", &corev1.ConfigMap{})
	caughtUp()
	c.Reconcile("app")
	c.Throughout(2*time.Second, "nothing is written", func() error {
		return harness.None(slices.DeleteFunc(c.ChildWrites(suspended), func(write cluster.AuditEvent) bool { return write.Name == harness.WitnessName }))
	})

	c.Deploy("app", "chart: {name: settings}, version: 1.1.0")
	if version := harness.Get[corev1.ConfigMap](c, "app").Data["version"]; version != "1.1.0" {
		t.Errorf("after resuming, %s runs", version)
	}
}

func TestAVersionThatLeftTheCatalogKeepsRunning(t *testing.T) {
	c := begin(t)
	first := c.Run(settings("1.0.0"))
	c.Deploy("app", "chart: {name: settings}, version: 1.0.0")
	first.Stop()
	c.Start(harness.Setup{Version: "0.2.0", Charts: charts(settings("2.0.0"))})
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonVersionNotFound, "keeps running", "1.0.0", "2.0.0")
	if release := c.ReconciledBy("app", "0.2.0"); release.Status.AvailableVersion != "2.0.0" {
		t.Errorf("%q is reported as available", release.Status.AvailableVersion)
	}

	c.Delete("app", &corev1.ConfigMap{})
	c.Event("DriftRepaired")
	if version := harness.Get[corev1.ConfigMap](c, "app").Data["version"]; version != "1.0.0" {
		t.Errorf("it was repaired to %s", version)
	}
	c.Ready("app")
}

func TestAnOlderOperatorChangesNothing(t *testing.T) {
	c := begin(t)
	catalog := charts(settings("1.0.0"))
	running := c.Start(harness.Setup{Version: "0.10.0", Charts: catalog})
	c.Deploy("app", "chart: {name: settings}")
	running.Stop()

	c.Delete("app", &corev1.ConfigMap{})
	downgraded := time.Now()
	running = c.Start(harness.Setup{Version: "0.9.0", Charts: catalog})
	c.Stalled("app", v1alpha1.ReasonNewerOperator, "0.10.0", "0.9.0", "--allow-downgrade")
	running.Stop()
	c.Must(harness.None(c.ChildWrites(downgraded)))

	c.Start(harness.Setup{Version: "0.9.0", Charts: catalog, Tune: func(o *operator.Options) { o.AllowDowngrade = true }})
	c.ReconciledBy("app", "0.9.0")
	c.Must(c.Read("app", &corev1.ConfigMap{}))
}

func TestTouchingAValuesObjectIsNoEdit(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", sharedName))
	c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: 'edit: 1'}}")
	const spec = "chart: {name: app}, valuesFrom: [{kind: Secret, name: values}]"
	before := c.Deploy("app", spec).Status.History[0].Inputs
	c.Edit("their-syncer", "values", &corev1.Secret{}, "{metadata: {annotations: {synced: again}}, stringData: {other: key}}")
	if after := c.Deploy("app", spec+", timeout: 5m").Status.History[0].Inputs; after != before {
		t.Errorf("the inputs moved from %+v to %+v, which would retry a failed revision", before, after)
	}
}
