package kinds

import (
	"encoding/base64"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

var fallible = settings(`{{ .Values.key | default "message" }}: hello`) + `{{ if .Values.fail }}{{ fail "asked to" }}{{ end }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {password: {{ randAlphaNum 20 }} }
`

func TestHelmOperatorsStatus(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", fallible)
	p.write("helm-charts/web/templates/NOTES.txt", "the notes")
	p.refit()
	failures := func(w *web) []bool { return []bool{w.has("ReleaseFailed"), w.has("Irreconcilable")} }

	p.put("name: site", "{fail: true}")
	p.equal("Deployed after a failed install", p.condition("site", "ReleaseFailed", "InstallError", "asked to").has("Deployed"), false)

	p.put("name: site", "{}")
	p.Kubectl("wait", "--for=condition=Initialized", "--for=condition=Deployed", "--timeout=2m", "webs.example.com/site")
	installed := p.condition("site", "Deployed", "InstallSuccessful")
	p.equal("the failures after an install", failures(installed), []bool{false, false})
	p.equal("the release", installed.Status.DeployedRelease.Name, "site")
	listed, err := p.Env.Kubectl(t.Context(), installed.Status.DeployedRelease.Manifest, "get", "-f", "-", "-o", "name")
	p.Must(err)
	p.Contains(listed, "configmap/site", "secret/site")
	whole, password := p.Kubectl("get", "webs.example.com/site", "-o", "yaml"), p.password("site")
	if strings.Contains(whole, password) || strings.Contains(whole, base64.StdEncoding.EncodeToString([]byte(password))) {
		t.Errorf("the password is in %s", whole)
	}
	notes := installed.Status.History[0].Secret
	p.Contains(installed.Status.Conditions[1].Message, notes)
	p.equal("the notes", string(harness.Get[corev1.Secret](p.Case, notes).Data["notes"]), "the notes")

	p.put("name: site", "{fail: true}")
	p.condition("site", "Irreconcilable", "ReconcileError", "asked to")
	p.put("name: site", "{key: no key}")
	p.equal("the failures of a rejected object", failures(p.condition("site", "ReleaseFailed", "UpgradeError", "no key")), []bool{true, false})
	p.put("name: site", "{key: greeting}")
	p.equal("the failures after an upgrade", failures(p.condition("site", "Deployed", "UpgradeSuccessful")), []bool{false, false})

	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "none", Namespace: p.Namespace}}
	quota.Spec.Hard = corev1.ResourceList{corev1.ResourceConfigMaps: resource.MustParse("0")}
	p.Must(p.Client.Create(t.Context(), quota))
	p.Kubectl("wait", "--for=jsonpath={.status.hard.configmaps}=0", "--timeout=2m", "quota/none")
	p.Delete("site", &corev1.ConfigMap{})
	p.equal("the failures of a repair", failures(p.condition("site", "Irreconcilable", "ReconcileError", "quota")), []bool{false, true})
}

func TestAnUninstallWaitsForItsObjects(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit()
	p.put(`name: site, annotations: {helm.sdk.operatorframework.io/uninstall-wait: "true"}`, "{}")
	p.ready("site")
	p.Edit("test", "site", &corev1.ConfigMap{}, "metadata: {finalizers: [example.com/hold]}")
	p.Delete("site", p.blank())
	p.equal("Deployed", p.condition("site", "Deployed", "UninstallSuccessful").Status.Conditions[1].Status, metav1.ConditionFalse)
	p.Edit("test", "site", &corev1.ConfigMap{}, "metadata: {finalizers: null}")
	p.gone("site")
}

func TestOptions(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message)+"immutable: true")
	p.refit()
	const force = `helm.sdk.operatorframework.io/upgrade-force: "true"`
	options := func(text string) string {
		return "name: site, annotations: {" + force + ", refit.dev/options: '" + text + "'}"
	}
	p.put(options("recreate: {policy: Never}"), "{}")
	p.ready("site")
	p.put(options("recreate: {policy: Never}"), "{message: new}")
	p.condition("site", "Stalled", v1alpha1.ReasonRecreateForbidden, "recreate.policy: Never (in the annotation refit.dev/options)")
	p.put(options("recreate: {allow: [{kind: ConfigMap, name: site}]}"), "{message: new}")
	p.comesToSay("site", "new")

	p.put(options("deletionPolicy: orphan"), "{message: new}")
	p.Delete("site", p.blank())
	p.condition("site", "ReleaseFailed", "UninstallError", "refit.dev/options", "Delete or Orphan")
	p.put(options("deletionPolicy: Orphan"), "{message: new}")
	p.gone("site")
	p.Must(p.says("site", "new")())
}

func TestRollbackForceAsksForARollback(t *testing.T) {
	p := begin(t)
	p.scaffold(rendered("", "pods"))
	p.chart("1.0.0", settings(message)+`{{ if .Values.stuck }}
---
apiVersion: v1
kind: Pod
metadata: {name: stuck}
spec: {nodeSelector: {disk: none}, containers: [{name: web, image: web}]}
{{ end }}`)
	p.refit()
	const metadata = `name: site, annotations: {helm.sdk.operatorframework.io/rollback-force: "false", refit.dev/options: "timeout: 3s"}`
	p.put(metadata, "{}")
	p.ready("site")
	p.put(metadata, "{message: new, stuck: true}")
	p.condition("site", "ReleaseFailed", "UpgradeError", "rolled back")
	p.Must(p.says("site", "hello")())
}

func TestACRDThatDropsTheStatus(t *testing.T) {
	p := begin(t)
	p.ownCRD("Namespaced", anyFields, "{type: object, properties: {conditions: {type: array, items: "+anyFields+"}}}")
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit()
	p.put("name: site", "{}")
	p.Event("StatusNotKept", "x-kubernetes-preserve-unknown-fields")
	p.Must(p.Absent("site", &corev1.ConfigMap{}))
	p.ownCRD("Namespaced", anyFields, anyFields)
	p.ready("site")
}
