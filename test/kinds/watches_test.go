package kinds

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/test/internal/cluster"
)

// This test is not parallel, so it runs before the one that installs the CRD.
func TestTwoKindsWithoutChartRelease(t *testing.T) {
	p := newProject(env.Case(t))
	p.Must(p.Absent("chartreleases.refit.dev", &apiextensionsv1.CustomResourceDefinition{}))
	second := *p
	second.ownCRD("Namespaced", anyFields, anyFields)
	p.scaffold(second.scaffolded()...)
	p.chart("1.0.0", settings(message))
	p.chartIn("second", "2.0.0", settings(chartVersion))
	p.write("watches.yaml", fmt.Sprintf(
		"- {group: %s, version: v1, kind: Web, chart: helm-charts/web}\n- {group: %s, version: v1, kind: Web, chart: second}", p.group, second.group))
	p.refit("REFIT_OPERATOR_NAME=web-operator", "REFIT_OPERATOR_VERSION=3.1.0-rc.1")
	p.put("name: one", "{message: first}")
	second.put("name: two", "null")
	p.equal("the operator", p.reconciledBy("one", "3.1.0-rc.1").Status.ReconciledBy, "web-operator")
	second.ready("two")
	p.Must(p.says("one", "first")())
	p.Must(p.says("two", "2.0.0")())
}

func TestIdleUntilSomethingDrifts(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit("--reconcile-period=1s")
	p.put("name: site", "{}")
	p.ready("site")
	p.idles()
	p.tamper("site")
	p.comesToSay("site", "hello")
}

func TestOneChartIsFollowedInWaves(t *testing.T) {
	p := begin(t)
	p.scaffold()
	names := []string{"a", "b", "c"}
	for _, name := range names {
		p.put("name: "+name+", annotations: {refit.dev/version: 1.0.0}", "{}")
	}
	for i, step := range []struct{ version, data, want string }{
		{"1.0.0", chartVersion, "1.0.0"},
		{"3.0.0", chartVersion, "3.0.0"},
		{"3.0.0", message, "hello"},
		{"2.0.0", chartVersion, "2.0.0"},
	} {
		p.chart(step.version, settings(step.data))
		running := p.refit()
		for _, name := range names {
			upgraded := p.await(name, "to follow", func(w *web) bool {
				return len(w.Status.History) == i+1 && w.Status.History[0].Phase == v1alpha1.PhaseDeployed
			})
			p.Must(p.says(name, step.want)())
			p.equal("whether it went in a rollout", upgraded.Status.History[0].Rollout != "", i > 0)
		}
		running.stop()
	}
}

func TestADirectoryOfVersions(t *testing.T) {
	p := begin(t)
	p.scaffold()
	add := func(version string) { p.chartIn("helm-charts/web/"+version, version, settings(chartVersion)) }
	add("1.0.0")
	add("1.1.0")
	first := p.refit()
	p.put("name: held", "{}")
	p.put("name: pinned, annotations: {refit.dev/version: 1.0.0}", "{}")
	p.put("name: automatic, annotations: {refit.dev/management: Automatic}", "{}")
	p.put(`name: ranged, annotations: {refit.dev/management: Automatic, refit.dev/version-range: ">=1"}`, "{}")
	expect := func(operator string, versions map[string]string) {
		for name, version := range versions {
			p.equal(name, p.reconciledBy(name, operator).Status.ObservedState.Version, version)
		}
	}
	expect(version.Version, map[string]string{"held": "1.1.0", "pinned": "1.0.0", "automatic": "1.1.0", "ranged": "1.1.0"})

	first.stop()
	add("1.2.0")
	add("2.0.0")
	p.Must(os.RemoveAll(filepath.Join(p.dir, "helm-charts/web/1.0.0")))
	p.refit("--operator-version=99.0.0")
	expect("99.0.0", map[string]string{"held": "1.1.0", "pinned": "1.0.0", "automatic": "1.2.0", "ranged": "2.0.0"})

	p.put("name: pinned, annotations: {refit.dev/version: 9.0.0}", "{}")
	p.condition("pinned", "Stalled", v1alpha1.ReasonVersionNotFound, "2.0.0, 1.2.0")
	p.put("name: pinned, annotations: {refit.dev/management: automatic}", "{}")
	p.condition("pinned", "Stalled", v1alpha1.ReasonInvalidSpec, "refit.dev/management", "Manual or Automatic")
	p.put("name: pinned, annotations: {refit.dev/version: 2.0.0}", "{}")
	p.comesToSay("pinned", "2.0.0")
}

func TestFromADirectoryToOneChartInWaves(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chartIn("helm-charts/web/1.0.0", "1.0.0", settings(chartVersion))
	first := p.refit()
	p.put("name: pinned, annotations: {refit.dev/version: 1.0.0}", "{}")
	p.reconciledBy("pinned", version.Version)
	first.stop()

	p.Must(os.RemoveAll(filepath.Join(p.dir, "helm-charts")))
	p.chart("2.0.0", settings(chartVersion))
	p.refit("--operator-version=99.0.0")
	moved := p.reconciledBy("pinned", "99.0.0").Status.History[0]
	p.equal("the version, and whether it went in a rollout", []any{moved.Chart.Version, moved.Rollout != ""}, []any{"2.0.0", true})
}

func TestOverridesWin(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(`message: "{{ .Values.image.repository }}:{{ .Values.image.tag }} {{ .Values.image.policy }} {{ .Values.port }}"`))
	p.write("helm-charts/web/values.yaml", "{image: {repository: default, tag: default, policy: default}, port: 80}")
	p.watch(`overrideValues: {image.repository: '{{ ("$IMAGE" | split ":")._0 }}', image.tag: $TAG}`)
	p.put("name: site", "{image: {repository: mine, policy: Always}}")
	peer := p.helmOperator("IMAGE=web:latest", "TAG=1")
	p.condition("site", "Deployed", "InstallSuccessful")
	p.Must(p.says("site", "web:1 Always 80")())
	peer.stop()

	first := p.refit("IMAGE=web:latest", "TAG=1")
	p.equal("the operation with the same overrides", p.ready("site").Status.History[0].Operation, v1alpha1.OperationAdopt)
	p.put("name: site", "{image: {tag: mine}}")
	p.comesToSay("site", "web:1 default 80")
	p.Event("OverrideValuesInUse", `sets "image.tag" to "1"`)
	p.ready("site")
	first.stop()

	p.refit("IMAGE=mirror:latest", "TAG=2", "--suppress-override-values")
	p.comesToSay("site", "mirror:2 default 80")
	p.Event("OverrideValuesInUse", `sets "image.tag" to "****"`)
	p.equal("whether it went in a rollout", p.ready("site").Status.History[0].Rollout != "", true)
}

func TestSelectorAndNamespaces(t *testing.T) {
	p := begin(t)
	second, outside := newProject(env.Case(t)), newProject(env.Case(t))
	p.grant("", p.scaffolded()...)
	p.chart("1.0.0", settings(message))
	p.watch("selector: {matchLabels: {tier: gold}}")
	outside.put("name: gold, labels: {tier: gold}", "{}")
	p.put("name: plain", "{}")
	p.refit("WATCH_NAMESPACE=" + p.Namespace + ", " + second.Namespace)
	for _, served := range []*project{p, second} {
		served.put("name: gold, labels: {tier: gold}", "{}")
		served.ready("gold")
	}
	p.Must(p.Absent("plain", &corev1.ConfigMap{}))
	p.Must(outside.Absent("gold", &corev1.ConfigMap{}))

	p.put("name: gold", "{message: unselected}")
	p.put("name: plain, labels: {tier: gold}", "{}")
	p.ready("plain") // The same watch delivered the edit of gold before this one.
	p.Throughout(quiet, "a release that lost its label to stay as it is", p.says("gold", "hello"))
}

func TestWithoutDependentWatchesDriftWaitsForThePeriod(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.watch("watchDependentResources: false, reconcilePeriod: 1h")
	p.refit("--reconcile-period=1s")
	p.put("name: slow", "{}")
	p.put("name: quick, annotations: {helm.sdk.operatorframework.io/reconcile-period: 1s}", "{}")
	p.ready("slow")
	p.ready("quick")
	p.idles()
	p.tamper("slow")
	p.tamper("quick")
	p.comesToSay("quick", "hello") // The operator has seen this drift, which came after the other.
	p.Throughout(quiet, "the drift to stay", p.says("slow", "tampered"))

	p.put("name: slow, annotations: {helm.sdk.operatorframework.io/reconcile-period: soon}", "{}")
	p.condition("slow", "Irreconcilable", "ReconcileError", "reconcile-period", "90s")
}

func TestAServerDryRunFollowsLookups(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(`message: {{ dig "data" "word" "none" (lookup "v1" "ConfigMap" .Release.Namespace "input") }}`))
	p.watch("dryRunOption: server")
	p.refit("--reconcile-period=1s")
	p.put("name: site", "{}")
	p.ready("site")
	p.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: input}, data: {word: found}}")
	p.comesToSay("site", "found")
	p.asksTwice(time.Now(), "the chart to be rendered again", func(request cluster.AuditEvent) bool { return request.Name == "input" })
	p.Throughout(quiet, "equal renderings to begin no revision", func() error {
		now, err := p.read("site")
		if err == nil && len(now.Status.History) != 2 {
			err = fmt.Errorf("it has %+v", now.Status.History)
		}
		return err
	})
}

func TestAWrongShapeStopsOnlyItself(t *testing.T) {
	p := begin(t)
	p.ownCRD("Namespaced", "{x-kubernetes-preserve-unknown-fields: true}", anyFields)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	long := strings.Repeat("x", 54)
	p.put("name: text", "words")
	p.put("name: "+long, "{}")
	p.put("name: site", "{}")
	p.refit()
	p.ready("site")
	p.condition("text", "ReleaseFailed", "InstallError", "not a map")
	p.condition(long, "ReleaseFailed", "InstallError", "53 characters")

	p.Edit("test", "site", p.blank(), "spec: [a, list]")
	p.condition("site", "Stalled", v1alpha1.ReasonInvalidSpec, "not a map")
	p.tamper("site")
	p.comesToSay("site", "hello")
	p.uninstall("site")
	p.Must(p.Absent("site", &corev1.ConfigMap{}))
}

func TestAKindThatMayNotBeWatched(t *testing.T) {
	p := begin(t)
	p.scaffold(rule("apps", []string{"get", "create", "delete"}, "deployments"), rendered("", "services"))
	p.chart("1.0.0", strings.Split(shop, "---\napiVersion: rbac")[0])
	p.refit()
	p.put("name: shop", shopValues)
	p.condition("shop", "ReleaseFailed", "InstallError", "patch deployments.apps", "grant them to the operator")
	p.Must(p.Absent("shop", &corev1.Secret{}))
	p.grant(p.Namespace, rule("apps", []string{"patch"}, "deployments"))
	p.ready("shop")
}
