package e2e

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// worker is a Deployment whose pods behave as .Values.behaviour says.
const worker = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {test.refit.dev/behaviour: "{{ .Values.behaviour }}"}
    spec:
      containers: [{name: app, image: "app:{{ .Chart.Version }}"}]
`

func TestObjectsComeInOrderAndGoInReverse(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", worker+`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: {{ .Release.Namespace }}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: {{ .Release.Namespace }}-extra}}`))
	began := time.Now()
	c.Deploy("app", "chart: {name: app}")
	c.Uninstall("app")

	written := map[string][]string{}
	for _, request := range c.ChildWrites(began) {
		if request.Code >= 300 || request.Verb == "update" {
			t.Errorf("%s %s was answered %d", request.Verb, request.Path, request.Code)
		}
		if request.Resource != "secrets" {
			written[request.Verb] = append(written[request.Verb], request.Resource)
		}
	}
	want := []string{"namespaces", "clusterroles", "configmaps", "deployments"}
	if slices.Reverse(written["delete"]); !slices.Equal(written["patch"], want) || !slices.Equal(written["delete"], want) {
		t.Errorf("applied %v and, last first, deleted %v; want %v", written["patch"], written["delete"], want)
	}
	c.Must(c.Absent(c.Namespace, &rbacv1.ClusterRole{}))
}

func TestPruningWaitsForReadiness(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", worker+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"), harness.Chart("app", "2.0.0", worker))
	c.Deploy("app", "chart: {name: app}, version: 1.0.0")

	c.Release("app", "chart: {name: app}, version: 2.0.0, values: {behaviour: never-ready}")
	release := c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "upgrading to app 2.0.0", "Deployment "+c.Namespace+"/app")
	if status := release.Status; status.ReconciledVersion != "0.1.0-1" || status.ObservedGeneration != 2 || status.ObservedState.Version != "1.0.0" {
		t.Errorf("while the pods are not ready: %+v", status)
	}
	c.Must(c.Read("old", &corev1.ConfigMap{}))

	c.Deploy("app", "chart: {name: app}, version: 2.0.0")
	c.Must(c.Absent("old", &corev1.ConfigMap{}))
	c.Event("Pruned", "ConfigMap "+c.Namespace+"/old")
}

func TestRejectedPodsAreExplained(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", worker+"      serviceAccountName: missing"))
	c.Release("app", "chart: {name: app}")
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, `serviceaccount "missing" not found`)
}
