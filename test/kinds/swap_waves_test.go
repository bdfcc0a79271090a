package kinds

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// neverReady is a pod that no node takes.
const neverReady = `---
apiVersion: v1
kind: Pod
metadata: {name: {{ .Release.Name }} }
spec:
  nodeSelector: {example.com/node: none}
  containers: [{name: web, image: example.com/web:1}]
`

const upgradeHook = `---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-migrated
  annotations: {helm.sh/hook: pre-upgrade}
`

// Each chart keeps the version that helm-operator deployed.
func TestASwapToABadChartHalts(t *testing.T) {
	p := begin(t)
	p.scaffold(rendered("", "pods"))
	p.chart("1.0.0", settings(message))
	p.watch("overrideValues: {changed: old, dropped: old}")
	peer := p.helmOperator()
	names := []string{"a", "b", "c", "d"}
	const options = `, annotations: {refit.dev/options: "timeout: 3s"}`
	for _, name := range names {
		p.put("name: "+name+options, "{}")
	}
	for _, name := range names {
		p.condition(name, "Deployed", "InstallSuccessful")
	}
	peer.stop()

	p.chart("1.0.0", settings("message: bad")+neverReady)
	p.watch("overrideValues: {changed: new}")
	bad := p.refit("--rollout-min-failures=1")
	spared := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return len(p.await(name, "to fail or be held back", func(w *web) bool {
			upToDate := meta.FindStatusCondition(w.Status.Conditions, v1alpha1.ConditionUpToDate)
			return w.has("ReleaseFailed") || upToDate != nil && upToDate.Reason == v1alpha1.ReasonRolloutHalted
		}).Status.History) > 0
	})
	if len(spared) != len(names)-1 {
		t.Fatalf("the bad chart spared only %v", spared)
	}
	for _, name := range spared {
		p.Must(p.says(name, "hello")())
		p.condition(name, "Deployed", "InstallSuccessful")
	}
	p.equal("Helm's records", p.helmRecords(), len(names))

	edited, deleted, waiting := spared[0], spared[1], spared[2]
	p.put("name: "+edited+options, "{edited: true}")
	p.comesToSay(edited, "bad")
	p.uninstall(deleted)
	p.Must(p.Absent(deleted, &corev1.ConfigMap{}))
	bad.stop()

	p.chart("1.0.0", settings("message: good")+upgradeHook)
	p.refit()
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == deleted }) {
		p.comesToSay(name, "good")
		p.ready(name)
	}
	last := p.ready(waiting).Status.History[0]
	p.equal("the operation, and whether it went in a rollout", []any{last.Operation, last.Rollout != ""}, []any{v1alpha1.OperationUpgrade, true})
	harness.Get[corev1.ConfigMap](p.Case, waiting+"-migrated")
}
