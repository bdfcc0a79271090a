package cli

import (
	"io/fs"
	"net/http/httptest"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// notebook has a rollback hook, a selector that changes with its version, and a password from the values.
func notebook(version string) fs.FS {
	return harness.Chart("notebook", version, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {at: v`+version+`}},
  template: {metadata: {labels: {at: v`+version+`}}, spec: {nodeSelector: {{ .Values.nodes | default dict | toJson }}, containers: [{name: main, image: app}]}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {text: "{{ .Values.text }}", login: "{{ .Values.password }}", pin: "{{ .Values.code }}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: went-back, annotations: {helm.sh/hook: pre-rollback}}}`)
}

func textIs(c *harness.Case, want string) {
	c.T.Helper()
	if got := harness.Get[corev1.ConfigMap](c, "settings").Data["text"]; got != want {
		c.T.Errorf("the text is %q, not %q", got, want)
	}
}

func isHeldAt(c *harness.Case, version string) {
	c.T.Helper()
	c.Reconcile("app")
	c.Ready("app")
	if held := c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonRollbackHeld); held.Status.ObservedState.Version != version {
		c.T.Errorf("it runs %s, not %s", held.Status.ObservedState.Version, version)
	}
}

func TestRollbackUnderAutomaticWithoutTheChart(t *testing.T) {
	c := begin(t)
	first := c.Run(notebook("1.0.0"))
	c.Deploy("app", "chart: {name: notebook}, management: Automatic")
	first.Stop()
	second := c.Start(harness.Setup{Version: "0.2.0", Charts: []fs.FS{notebook("1.1.0")}})
	c.ReconciledBy("app", "0.2.0")

	refit(c, "", "rollback", "app", "--wait").exits(0).says("rolling back to revision 1", "It is ready")
	harness.Get[corev1.ConfigMap](c, "went-back")
	c.Contains(harness.Get[appsv1.Deployment](c, "app").Spec.Selector.String(), "v1.0.0")
	isHeldAt(c, "1.0.0")
	refit(c, "", "history", "app").exits(0).says("Rollback", "back to revision 1, on request")
	refit(c, "", "plan", "app", "--charts-dir", folderOf(t, notebook("1.1.0"))).exits(0).says("rolled back to revision 1")

	// Flux removes what kubectl adds. Neither that nor a new operator ends the hold.
	c.Kubectl("annotate", "chartrelease", "app", v1alpha1.AnnotationRollback+"-")
	second.Stop()
	third := c.Start(harness.Setup{Version: "0.3.0", Charts: []fs.FS{notebook("1.1.0")}})
	isHeldAt(c, "1.0.0")
	third.Stop()

	c.Start(harness.Setup{Version: "0.4.0", Charts: []fs.FS{notebook("1.2.0")}})
	if version := c.ReconciledBy("app", "0.4.0").Status.ObservedState.Version; version != "1.2.0" {
		t.Errorf("a newer chart left it at %s", version)
	}
}

func TestRollbackOfAStuckEditWithKubectl(t *testing.T) {
	c := begin(t)
	c.Run(notebook("1.0.0"))
	c.Deploy("app", "chart: {name: notebook}, values: {text: one}")
	refit(c, "", "rollback", "app").exits(2).says("no earlier revision")
	refit(c, "", "rollback", "app", "7").exits(2).says("the release has 1")
	refit(c, "", "rollback", "app", "1").exits(2).says("rejected", "content of revision 1 already")
	c.Kubectl("annotate", "--overwrite", "chartrelease", "app", v1alpha1.AnnotationRollback+"=last")
	c.Event("RollbackRejected", `"last" is not the number`)

	c.Release("app", "chart: {name: notebook}, values: {text: two, nodes: {disk: tape}}")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "reconfiguring notebook", "cannot be scheduled")
	refit(c, "", "status", "app").exits(0).says("Progressing", "reconciledVersion: 0.1.0-1").omits("Finishing")
	c.Kubectl("annotate", "--overwrite", "chartrelease", "app", v1alpha1.AnnotationRollback+"=1")
	isHeldAt(c, "1.0.0")
	textIs(c, "one")
	refit(c, "", "history", "app").exits(0).says("RolledBack", "cannot be scheduled")

	// The annotation stays, and does not undo the next edit.
	c.Deploy("app", "chart: {name: notebook}, values: {text: three}")
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonCurrent)
	textIs(c, "three")
}

func TestHistoryMasksWhatSecretsGave(t *testing.T) {
	c := begin(t)
	c.Run(notebook("1.0.0"))
	for _, step := range []string{"first", "second"} {
		c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: " + step + "}, stringData: {values.yaml: '{password: " + step + "-password, code: " + step[:3] + "7, pin: 4711, unused: [" + step + "-unused]}'}}")
		c.Deploy("app", "chart: {name: notebook}, values: {text: "+step+" text}, valuesFrom: [{kind: Secret, name: "+step+"}]")
	}
	c.Delete("first", &corev1.Secret{})
	secrets := []string{"-password", "-unused", "4711", "fir7", "sec7"}
	refit(c, "", "history", "app", "1").exits(0).says("text: first text", "password: '***'").omits(secrets...)
	refit(c, "", "history", "app", "1", "2").exits(0).omits(secrets...).
		says(`~ text: "first text" -> "second text"`, `~ password: "***" -> "***"`, "ConfigMap settings").omits("~ pin:")
	refit(c, "", "history", "app", "1", "2", "-o", "json").exits(0).omits(secrets...)
	refit(c, "", "history", "app", "--kubeconfig", userWith(c, "view")).exits(0).says("Superseded", "Deployed")
}

func TestARollbackHoldsAgainstOtherContentOfTheSameVersion(t *testing.T) {
	c := begin(t)
	c.Run()
	for _, text := range []string{"original", "fork"} {
		server := httptest.NewServer(c.Repository(map[string]string{"app": "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {text: " + text + "}}"}))
		t.Cleanup(server.Close)
		c.Deploy("app", "chart: {name: app, repository: '"+server.URL+"'}")
	}
	refit(c, "", "rollback", "app", "--wait").exits(0)
	isHeldAt(c, "1.0.0")
	textIs(c, "original")

	refit(c, "", "rollback", "app").exits(2).says("no earlier revision")
	refit(c, "", "rollback", "app", "2", "--wait").exits(0)
	c.Condition("app", v1alpha1.ConditionUpToDate, v1alpha1.ReasonCurrent)
}

func TestARollbackChangesNoPasswordLater(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", `apiVersion: v1
kind: Secret
metadata: {name: login, labels: {edit: "{{ .Values.edit }}"}}
stringData:
  first: {{ randAlpha 12 }}
  {{ if .Values.second }}second: {{ randAlpha 12 }}{{ end }}`))
	password := func(key string) string { return string(harness.Get[corev1.Secret](c, "login").Data[key]) }
	c.Deploy("app", "chart: {name: app}, values: {edit: a}")
	first := password("first")
	c.Kubectl("annotate", "chartrelease", "app", v1alpha1.AnnotationRenewGenerated+"=1")
	c.Deploy("app", "chart: {name: app}, values: {edit: a, second: true}")
	second := password("second")
	refit(c, "", "rollback", "app", "1", "--wait").exits(0)
	c.Deploy("app", "chart: {name: app}, values: {edit: b, second: true}")
	if password("first") != first || password("second") != second {
		t.Error("an edit after the rollback has changed a password")
	}
}

func TestAFailedRollbackIsTriedAgain(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {text: "{{ .Values.text }}"}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: undo, annotations: {helm.sh/hook: pre-rollback}}, spec: {backoffLimit: 0,
  template: {metadata: {annotations: {`+cluster.BehaviourAnnotation+`: `+cluster.Fail+`}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}`))
	c.Deploy("app", "chart: {name: app}, values: {text: good}")
	c.Deploy("app", "chart: {name: app}, values: {text: bad}")
	refit(c, "", "rollback", "app", "--wait").exits(2).says("exit code 1", "The rollback has stopped").omits(v1alpha1.AnnotationRetry, `"kind":"Status"`)
	refit(c, "", "rollback", "app").exits(0)
	if history := harness.Get[v1alpha1.ChartRelease](c, "app").Status.History; history[0].Number != 4 || history[0].Digest != history[3].Digest {
		t.Errorf("the second rollback is not to the first revision: %+v", history)
	}
}
