package cli

import (
	"io/fs"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestPlanOfAnOverdueUpgradeThatHasBecomeReady(t *testing.T) {
	c := begin(t)
	old, next := worker("1.0.0", "", ""), worker("2.0.0", cluster.NeverReady, "")
	running := c.Run(old, next)
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	c.Release("app", "chart: {name: app}, version: 2.0.0, timeout: 1s")
	c.Stalled("app", v1alpha1.ReasonTimedOut, "Deployment")
	running.Stop()
	c.Eventually("the Deployment to be ready", func() error {
		var pods corev1.PodList
		c.List(&pods)
		for _, pod := range pods.Items {
			if pod.Annotations[cluster.BehaviourAnnotation] == cluster.NeverReady {
				c.Edit("test", pod.Name, &corev1.Pod{}, "metadata: {annotations: {"+cluster.BehaviourAnnotation+": null}}")
			}
		}
		_, err := c.Env.Kubectl(t.Context(), "", "-n", c.Namespace, "rollout", "status", "deployment/app", "--timeout=2s")
		return err
	})

	refit(c, "", "plan", "app", "--charts-dir", folderOf(t, old, next)).exits(0).omits("failed")
	c.Run(old, next)
	c.Ready("app")
}

func TestPlanOfAReturnToWhatWasRolledBackTo(t *testing.T) {
	c := begin(t)
	old, next := worker("1.0.0", "", ""), worker("2.0.0", cluster.NeverReady, "")
	c.Run(old, next)
	const good = "chart: {name: app}, version: 1.0.0"
	c.Deploy("app", good)
	c.Release("app", "chart: {name: app}, version: 2.0.0, timeout: 1s, onFailure: Rollback")
	c.Event("RollbackFinished")

	refit(c, release("app", good), "plan", "-f", "-", "--charts-dir", folderOf(t, old, next)).exits(0).omits("failed")
	c.Deploy("app", good)
}

// chosen is the chart version that the operator chooses. It is never ready if the values say so.
func chosen(name, version string) fs.FS {
	return harness.Chart(name, version, `{apiVersion: v1, kind: Pod, metadata: {name: chosen-`+name+`, annotations: {`+cluster.BehaviourAnnotation+`: "{{ .Values.behaviour }}"}},
  spec: {containers: [{name: main, image: app}]}}`)
}

// decoy is a version that it does not choose. Its kind shows in the output of render and of rbac.
func decoy(name, version string) fs.FS {
	return harness.Chart(name, version, "{apiVersion: v1, kind: LimitRange, metadata: {name: decoy}}")
}

// renderAndRBACAgree requires that both commands choose as the operator has for the release app.
func renderAndRBACAgree(c *harness.Case, charts []fs.FS) {
	c.T.Helper()
	dir := folderOf(c.T, charts...)
	refit(c, "", "render", "app", "--charts-dir", dir).exits(0).says("name: chosen").omits("LimitRange")
	refit(c, "", "rbac", "app", "--charts-dir", dir).exits(0).says("pods").omits("limitranges")
}

func TestRenderAndRBACHoldTheVersionOfAnUnfinishedInstall(t *testing.T) {
	c := begin(t)
	charts := []fs.FS{chosen("app", "1.0.0"), decoy("app", "2.0.0")}
	first := c.Run(charts[0])
	c.Release("app", "chart: {name: app}, values: {behaviour: "+cluster.NeverReady+"}")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "app 1.0.0")
	first.Stop()
	c.Run(charts...)
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonNewerVersionAvailable, "2.0.0")
	renderAndRBACAgree(c, charts)
}

func TestRenderAndRBACDoNotHoldAnotherChartsVersion(t *testing.T) {
	c := begin(t)
	charts := []fs.FS{chosen("old", "1.0.0"), decoy("new", "1.0.0"), chosen("new", "2.0.0")}
	c.Run(charts...)
	c.Deploy("app", "chart: {name: old}")
	c.Release("app", "chart: {name: new}, values: {behaviour: "+cluster.NeverReady+"}")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "new 2.0.0")
	renderAndRBACAgree(c, charts)
}

func TestRenderAndRBACKeepTheInstalledBuildOfAPinnedVersion(t *testing.T) {
	c := begin(t)
	charts := []fs.FS{chosen("app", "1.0.0+a"), decoy("app", "1.0.0+b")}
	first := c.Run(charts[0])
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	first.Stop()
	c.Start(harness.Setup{Version: "0.2.0", Charts: charts})
	if version := c.ReconciledBy("app", "0.2.0").Status.ObservedState.Version; version != "1.0.0+a" {
		t.Fatalf("the operator has moved to %s", version)
	}
	renderAndRBACAgree(c, charts)
}
