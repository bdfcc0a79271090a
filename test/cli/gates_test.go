package cli

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestTheGuideToSafeUpgrades(t *testing.T) {
	c := begin(t)
	kubeconfig, err := c.KubeconfigFor(c.UserConfig("admin", "system:masters"))
	c.Must(err)
	_, err = env.Kubectl(t.Context(), "", "config", "--kubeconfig", kubeconfig, "set-context", "--current", "--namespace", c.Namespace)
	c.Must(err)
	c.Run()
	page := pageOf(t, harness.Root("docs", "safe-upgrades.md"), kubeconfig)
	c.Contains(page.RunRest(), "Risk: Deployment", "is recreated", "Approved plan", "Passed:")
	if version := c.Ready("web").Status.ObservedState.Version; version != "1.0.1" {
		t.Errorf("%s runs at the end of the guide", version)
	}
}

func TestApproveGroupsEqualPlans(t *testing.T) {
	c := begin(t)
	c.Run()
	edits := map[string]string{"a": "version: 1.0.1", "b": "version: 1.0.1", "c": "version: 1.0.0, values: {replicaCount: 0}"}
	for name, edit := range edits {
		c.Deploy(name, "chart: {name: hello}, version: 1.0.0")
		c.Release(name, "chart: {name: hello}, approval: Always, "+edit)
		c.Condition(name, v1alpha1.ConditionUpToDate, v1alpha1.ReasonApprovalRequired)
	}
	refit(c, "", "plan", "a").exits(1).says("Risk: ", "would wait for approval")
	refit(c, "", "status", "a").exits(0).says("refit approve a -n")
	refit(c, "", "approve", "a").exits(1).says("1.0.0 -> 1.0.1", "Not approved")
	refit(c, "y\nn\n", "approve", "-l", "!absent").exits(1).says("These 2 plans are equal", "Not approved")
	c.ReconciledBy("a", harness.FirstVersion)
	c.ReconciledBy("b", harness.FirstVersion)
	refit(c, "", "approve", "a").exits(0).says("No upgrade waits")
	refit(c, "", "approve", "c", "--yes").exits(0).says("Approved plan")
	c.ReconciledBy("c", harness.FirstVersion)
}

func TestTestsRunOnRequest(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", `apiVersion: v1
kind: Pod
metadata:
  name: check
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: hook-succeeded, test.refit.dev/behaviour: "{{ .Values.check }}"}
spec: {restartPolicy: Never, containers: [{name: check, image: check}]}`))
	c.Deploy("app", "chart: {name: app}")
	for range 2 {
		refit(c, "", "test", "app").exits(0).says("Passed: 1 of 1")
		c.Eventually("the test's pod to be deleted", func() error { return c.Absent("check", &corev1.Pod{}) })
	}
	c.Deploy("app", "chart: {name: app}, onFailure: Rollback, values: {check: fail}")
	refit(c, "", "test", "app").exits(1).says("Failed: the test hook Pod", "exit code 1")
	c.Deploy("app", "chart: {name: app}, timeout: 3s, values: {check: hold}")
	refit(c, "", "test", "app").exits(1).says("have not ended after 3s")
	if history := c.Ready("app").Status.History; len(history) != 1 {
		t.Errorf("other tests made a revision: %+v", history)
	}
}
