package cli

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func worker(version, behaviour, more string) fs.FS {
	return harness.Chart("app", version, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {app: a}},
  template: {metadata: {labels: {app: a}, annotations: {%s: %q}}, spec: {containers: [{name: app, image: "app:%s"}]}}}}
---
%s`, cluster.BehaviourAnnotation, behaviour, version, more))
}

func hookJob(event, restartPolicy string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: %q}},
  spec: {template: {spec: {restartPolicy: %s, containers: [{name: main, image: migrate}]}}}}`, event, restartPolicy)
}

func TestPlanAndTheOperatorRejectAFlawedHookBeforeAnyWrite(t *testing.T) {
	c := begin(t)
	old, next := worker("1.0.0", "", ""), worker("2.0.0", "", hookJob("post-upgrade", "Always"))
	c.Run(old, next)
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	refit(c, "", "plan", "chartrelease/app", "--version", "2.0.0", "--charts-dir", folderOf(t, old, next)).exits(2).
		says("Refused (ObjectRefused)", "Job", "restartPolicy")

	began := time.Now()
	c.Release("app", "chart: {name: app}, version: 2.0.0")
	c.Stalled("app", v1alpha1.ReasonObjectRefused, "Job", "restartPolicy")
	c.Must(harness.None(c.ChildWrites(began)))
}

func TestPlanPredictsWhyAnInstallWouldStall(t *testing.T) {
	c := begin(t)
	plan := func(more string) result {
		return refit(c, release("app", "chart: {name: app}"), "plan", "-f", "-", "--charts-dir", folderOf(t, worker("1.0.0", "", more)))
	}
	plan("{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {ports: [{port: 80000}]}}").exits(2).says("refuse   Service", "80000")
	plan("{apiVersion: v1, kind: LimitRange, metadata: {name: app}}").exits(1).says("LimitRange", "may need more than the edit role")
	plan(hookJob("pre-install", "Never")).exits(1).omits("Warning")
	c.Apply(hookJob("none", "Never"))
	plan(hookJob("pre-install", "Never")).exits(2).says("Refused (OwnershipConflict)", "migrate")
}

func TestPlanOfAFailedUpgrade(t *testing.T) {
	c := begin(t)
	old, next := worker("1.0.0", "", ""), worker("2.0.0", "never-ready", "")
	charts := folderOf(t, old, next)
	c.Run(old, next)
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	const upgrade = "chart: {name: app}, version: 2.0.0, timeout: 1s"
	c.Release("app", upgrade)
	c.Stalled("app", v1alpha1.ReasonTimedOut)

	refit(c, "", "plan", "--all", "--charts-dir", charts).exits(0).says("the latest revision has failed", "1 failed already, 0 unchanged")
	refit(c, "", "plan", "--all").exits(2).says("--charts-dir", "1 without a chart")
	refit(c, release("app", upgrade+", onFailure: Rollback"), "plan", "-f", "-", "--charts-dir", charts).exits(1).
		says("roll back app 2.0.0 -> 1.0.0", "update   Deployment", `"app:1.0.0"`)
}

// backdate makes the latest revision of the release app overdue.
func backdate(c *harness.Case) {
	c.Kubectl("patch", "chartrelease", "app", "--subresource=status", "--type=json", "--patch",
		`[{"op": "replace", "path": "/status/history/0/startedAt", "value": "2020-01-01T00:00:00Z"}]`)
}

func TestPlanOfAResumedUpgradeGivesItTheWholeTimeout(t *testing.T) {
	c := begin(t)
	old, next := worker("1.0.0", "", ""), worker("2.0.0", "never-ready", "")
	c.Run(old, next)
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	const upgrade = "chart: {name: app}, version: 2.0.0"
	c.Release("app", upgrade)
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "Deployment")
	c.Release("app", upgrade+", suspend: true")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonSuspended)
	backdate(c)
	refit(c, release("app", upgrade+", onFailure: Rollback"), "plan", "-f", "-", "--charts-dir", folderOf(t, old, next)).exits(0).omits("roll back")
}

func TestPlanRollsBackAHookThatHangs(t *testing.T) {
	c := begin(t)
	hanging := strings.Replace(hookJob("post-upgrade", "Never"), "template: {", "template: {metadata: {annotations: {"+cluster.BehaviourAnnotation+": "+cluster.Hold+"}}, ", 1)
	old, next := worker("1.0.0", "", ""), worker("2.0.0", "", hanging)
	c.Run(old, next)
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")
	const upgrade = "chart: {name: app}, version: 2.0.0"
	c.Release("app", upgrade)
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "migrate")
	backdate(c)
	refit(c, release("app", upgrade+", onFailure: Rollback"), "plan", "-f", "-", "--charts-dir", folderOf(t, old, next)).exits(1).says("roll back")
}
