package e2e

import (
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// gatedChart generates a new value from its second version on, which no revision stores while it waits.
func gatedChart(version string) fs.FS {
	return harness.Chart("app", version, scaled(0)+`---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {version: "{{ .Chart.Version }}", text: "{{ .Values.text }}", token: "{{ if ne .Chart.Version "1.0.0" }}{{ randAlphaNum 8 }}{{ end }}"}
`)
}

func gatedUpTo(operatorVersion string, versions ...string) harness.Setup {
	setup := harness.Setup{Version: operatorVersion}
	for _, version := range versions {
		setup.Charts = append(setup.Charts, gatedChart(version))
	}
	return setup
}

func runs(c *harness.Case, version, text string) {
	c.T.Helper()
	if data := harness.Get[corev1.ConfigMap](c, "app").Data; data["version"] != version || data["text"] != text {
		c.T.Fatalf("%v runs, and not %s with %q", data, version, text)
	}
}

func pending(c *harness.Case, parts ...string) *v1alpha1.PendingPlan {
	c.T.Helper()
	c.Ready("app")
	return c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonApprovalRequired, parts...).Status.PendingPlan
}

func approve(c *harness.Case, id, spec string) {
	c.T.Helper()
	c.Edit("test", "app", &v1alpha1.ChartRelease{}, fmt.Sprintf("{metadata: {annotations: {%s: %q}}, spec: {%s}}", v1alpha1.AnnotationApprove, id, spec))
}

// repairsAndRests shows that a waiting release is in repair, and then makes no request.
func repairsAndRests(c *harness.Case) {
	c.T.Helper()
	since := time.Now()
	c.Delete("app", &corev1.ConfigMap{})
	c.Eventually("the repair", func() error { return c.Read("app", &corev1.ConfigMap{}) })
	c.Eventually("the operator to rest", func() error { return harness.None(c.Requests(time.Now().Add(-2 * time.Second))) })
	c.Must(harness.None(slices.DeleteFunc(c.Requests(since), func(request cluster.AuditEvent) bool { return !request.DryRun || request.Resource != "deployments" })))
}

func TestARiskyUpgradeWaitsForItsApproval(t *testing.T) {
	c := begin(t)
	running := c.Start(gatedUpTo("0.1.0", "1.0.0"))
	const spec = "chart: {name: app}, management: Automatic, versionRange: '*', approval: Risky, values: {text: %s}"
	c.Deploy("app", fmt.Sprintf(spec, "a"))
	c.Deploy("app", fmt.Sprintf(spec, "b"))
	runs(c, "1.0.0", "b")

	running.Stop()
	running = c.Start(gatedUpTo("0.2.0", "1.0.0", "2.0.0"))
	first := pending(c, "another major version")
	if first.From.Version != "1.0.0" || first.To.Version != "2.0.0" || first.Counts != (v1alpha1.PlanCounts{Update: 2}) || first.Risks[0].Type != v1alpha1.RiskMajorVersion {
		t.Fatalf("the plan is %+v", first)
	}
	c.Event(v1alpha1.ReasonApprovalRequired, first.ID)
	repairsAndRests(c)

	running.Stop()
	c.Start(gatedUpTo("0.3.0", "1.0.0", "2.0.0"))
	if again := c.Reconcile("app").Status.PendingPlan; again.ID != first.ID {
		t.Fatalf("a new operator changes the id from %s to %s", first.ID, again.ID)
	}
	runs(c, "1.0.0", "b")

	approve(c, first.ID, "values: {text: c}")
	second := pending(c)
	runs(c, "1.0.0", "b")
	approve(c, second.ID, "")
	if status := c.ReconciledBy("app", "0.3.0").Status; status.PendingPlan != nil {
		t.Errorf("the plan is still pending: %+v", status)
	}
	runs(c, "2.0.0", "c")
}

// The values change just after the approval, at a different moment of the operator's work each time.
func TestAnApprovalLetsNoOtherPlanThrough(t *testing.T) {
	c := begin(t)
	c.Start(gatedUpTo("", "1.0.0"))
	set := func(text string) {
		c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: 'text: " + text + "'}}")
	}
	set("first")
	c.Deploy("app", "chart: {name: app}, approval: Always, valuesFrom: [{kind: Secret, name: values}]")
	last := ""
	next := func() string {
		c.T.Helper()
		last = c.Await("app", "to have another plan", func(release *v1alpha1.ChartRelease) error {
			if plan := release.Status.PendingPlan; plan == nil || plan.ID == last || release.Status.History[0].Phase != v1alpha1.PhaseDeployed {
				return fmt.Errorf("it has %+v", plan)
			}
			return nil
		}).Status.PendingPlan.ID
		return last
	}
	for round := range 12 {
		set(fmt.Sprint("approved", round))
		approve(c, next(), "")
		for range round {
			harness.Get[corev1.ConfigMap](c, "app")
		}
		set("unapproved")
		next()
		if text := harness.Get[corev1.ConfigMap](c, "app").Data["text"]; text == "unapproved" {
			t.Fatalf("round %d let the edit through", round)
		}
	}
	set("last")
	approve(c, next(), "")
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonCurrent)
	c.Ready("app")
	runs(c, "1.0.0", "last")
}

func TestAnUpgradeThatNobodyAskedForWaitsForItsWindow(t *testing.T) {
	c := begin(t)
	running := c.Start(gatedUpTo("0.1.0", "1.0.0"))
	const spec = "chart: {name: app}, management: Automatic, values: {text: %s}, windows: [%s]"
	c.Deploy("app", fmt.Sprintf(spec, "a", ""))
	running.Stop()

	zone, err := time.LoadLocation("Asia/Kathmandu")
	c.Must(err)
	later := time.Now().Add(3 * time.Hour).Truncate(time.Minute).In(zone)
	setup := gatedUpTo("0.2.0", "1.0.0", "1.1.0")
	setup.Tune = func(options *operator.Options) {
		options.DefaultWindows = []v1alpha1.Window{{Schedule: later.Format("4 15 * * *"), Duration: metav1.Duration{Duration: time.Hour}, TimeZone: zone.String()}}
	}
	c.Start(setup)
	if next := c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonOutsideWindow).Status.NextWindow; !next.Time.Equal(later) {
		t.Fatalf("the next window is %s, not %s", next, later)
	}
	repairsAndRests(c)

	c.Deploy("app", fmt.Sprintf(spec, "b", ""))
	runs(c, "1.0.0", "b")
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonOutsideWindow, "app 1.1.0")

	c.Deploy("app", fmt.Sprintf(spec, "b", "{schedule: '0 25 * * *', duration: 1h}"))
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonInvalidWindow, `"0 25 * * *"`)
	runs(c, "1.0.0", "b")

	opening := time.Now().Add(5 * time.Second).Truncate(time.Minute).Add(time.Minute)
	c.Release("app", fmt.Sprintf(spec, "b", opening.UTC().Format("{schedule: '4 15 * * *', duration: ")+"1h}"))
	if status := c.ReconciledBy("app", "0.2.0").Status; status.History[0].StartedAt.Time.Before(opening) || status.NextWindow != nil {
		t.Errorf("the window opens at %s, and the status is %+v", opening, status)
	}
	runs(c, "1.1.0", "b")
}

func TestAWaitingReleaseHoldsUpNoWave(t *testing.T) {
	c := begin(t)
	const spec = "chart: {name: app}, management: Automatic"
	installFleet(c, 6, spec)
	for i := range 3 {
		c.Release(fmt.Sprintf("app-%02d", i), spec+", approval: Always")
	}
	c.Start(harness.Setup{Version: "0.2.0", Charts: charts(fleetChart("1.0.0", false), fleetChart("1.1.0", false))})
	awaitFleet(c, "to wait", 3, hasReason(v1alpha1.ConditionUpToDate, v1alpha1.ReasonApprovalRequired))
	awaitFleet(c, "to be upgraded", 3, func(r v1alpha1.ChartRelease) bool { return r.Status.ObservedState.Version == "1.1.0" })
}

func testPod(name, behaviour string) string {
	return `
---
apiVersion: v1
kind: Pod
metadata:
  name: ` + name + `
  annotations: {helm.sh/hook: test, test.refit.dev/behaviour: "` + behaviour + `"}
spec: {restartPolicy: Never, containers: [{name: check, image: check}]}
`
}

func testedChart(version, behaviour string) fs.FS {
	return harness.Chart("app", version, scaled(0)+testPod("{{ .Release.Name }}-test", behaviour))
}

func TestAFailedTestIsAFailedUpgrade(t *testing.T) {
	c := begin(t)
	c.Run(testedChart("1.0.0", ""), testedChart("1.1.0", cluster.Fail))
	c.Deploy("app", "chart: {name: app}, version: 1.0.0, test: {enable: true}")
	if phase := harness.Get[corev1.Pod](c, "app-test").Status.Phase; phase != corev1.PodSucceeded {
		t.Fatalf("the release is ready while its test is %s", phase)
	}
	c.Release("app", "chart: {name: app}, version: 1.1.0, test: {enable: true}, onFailure: Rollback")
	c.Stalled("app", v1alpha1.ReasonRolledBack, "the test hook Pod", "exit code 1")

	c.Release("app", "chart: {name: app}, version: 1.1.0, test: {enable: true}, values: {a: 1}")
	c.Stalled("app", v1alpha1.ReasonTestFailed)
	c.Contains(fmt.Sprint(c.Deploy("app", "chart: {name: app}, version: 1.1.0, test: {enable: true, ignoreFailures: true}, values: {a: 2}").Status.Warnings), "a failed test is ignored")
	c.Deploy("filtered", "chart: {name: app}, test: {enable: true, filters: [{name: filtered-test, exclude: true}]}")
}

func TestAVersionThatFailsItsTestReachesFewOfAFleet(t *testing.T) {
	c := begin(t)
	installFleet(c, 50, "chart: {name: app}, management: Automatic, test: {enable: true}, onFailure: Rollback, retries: 1")
	c.Start(harness.Setup{Version: "0.2.0", Charts: charts(fleetChart("1.0.0", false), testedChart("1.1.0", cluster.Fail))})
	awaitFleet(c, "to have used their retry", 2, hasReason(v1alpha1.ConditionStalled, v1alpha1.ReasonRolledBack))
	awaitFleet(c, "to be spared", 48, hasReason(v1alpha1.ConditionUpToDate, v1alpha1.ReasonRolloutHalted))
	if reached := touched(c); reached > 3 {
		t.Errorf("the version reached %d releases", reached)
	}
}

// checkedChart has a test that behaves as the value check says.
func checkedChart(version, more string) fs.FS {
	return harness.Chart("app", version, `{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {version: "{{ .Chart.Version }}", text: "{{ .Values.text }}"}}`+
		testPod("check", "{{ .Values.check }}")+more)
}

func TestARetryWithANewRiskWaitsForApproval(t *testing.T) {
	c := begin(t)
	c.Run(checkedChart("1.0.0", `---
{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "flag") }}{apiVersion: v1, kind: Secret, metadata: {name: kept}}{{ end }}
---
{{ if .Values.check }}{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}},
  rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}{{ end }}`))
	const spec = "chart: {name: app}, approval: Risky, test: {enable: true}, onFailure: Rollback, retries: 2"
	c.Deploy("app", spec)
	c.Release("app", spec+", values: {check: "+cluster.Fail+"}")
	approve(c, pending(c, "newly grants get secrets").ID, "")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonRolledBack, "retry 2 of 2")
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: flag}}")
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonApprovalRequired, "kept is deleted")
	c.Must(c.Read("kept", &corev1.Secret{}))
}

func TestNoEditTakesAVersionPastItsWindow(t *testing.T) {
	c := begin(t)
	spec := "chart: {name: app}, management: Automatic, versionRange: '*', test: {enable: true}, onFailure: Rollback, retries: 1, " +
		time.Now().Add(6*time.Hour).UTC().Format("windows: [{schedule: '4 15 * * *', duration: ") + "1h}]"
	running := c.Start(harness.Setup{Version: "0.1.0", Charts: charts(checkedChart("1.0.0", ""))})
	c.Deploy("app", spec)
	running.Stop()
	running = c.Start(harness.Setup{Version: "0.2.0", Charts: charts(checkedChart("1.0.0", ""), checkedChart("2.0.0", ""))})

	c.Release("app", spec+", values: {text: bad, check: "+cluster.Fail+"}")
	if retried := c.Stalled("app", v1alpha1.ReasonRolledBack).Status.History[1]; retried.Retries != 1 || retried.Chart.Version != "1.0.0" {
		t.Errorf("the edit was not retried at its version: %+v", retried)
	}
	c.Deploy("app", spec+", values: {text: mended}")
	runs(c, "1.0.0", "mended")

	running.Stop()
	c.Start(harness.Setup{Version: "0.3.0", Charts: charts(checkedChart("2.0.0", ""))})
	c.Release("app", spec+", values: {text: later}")
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonOutsideWindow, "The edit waits with it")
	runs(c, "1.0.0", "mended")
}

func TestTheSettingsOfTestsChangeDuringARun(t *testing.T) {
	c := begin(t)
	c.Run(checkedChart("1.0.0", testPod("last", "{{ .Values.last }}")))
	c.Release("app", "chart: {name: app}, values: {last: "+cluster.Hold+"}, test: {enable: true}")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "/last")
	c.Release("app", "chart: {name: app}, values: {last: "+cluster.Hold+"}, test: {enable: true, filters: [{name: check, exclude: true}]}")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "/last")
	ignored := c.Deploy("app", "chart: {name: app}, values: {last: "+cluster.Hold+"}, test: {enable: true, ignoreFailures: true}, timeout: 3s")
	c.Contains(fmt.Sprint(ignored.Status.Warnings), "outlasted the timeout is ignored")

	c.Release("app", "chart: {name: app}, values: {text: bad, check: "+cluster.Fail+"}, test: {enable: true}")
	c.Stalled("app", v1alpha1.ReasonTestFailed)
	ignored = c.Deploy("app", "chart: {name: app}, values: {text: bad, check: "+cluster.Fail+"}, test: {enable: true, ignoreFailures: true}")
	c.Contains(fmt.Sprint(ignored.Status.Warnings), "a failed test is ignored")
}
