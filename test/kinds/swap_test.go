package kinds

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/doctest"
	"github.com/refit-operator/refit/test/internal/harness"
)

// shop is a chart with pods, a generated password and a cluster-scoped object.
// Version 2 changes the selector, and drops a field and an object.
const shop = `
{{- $old := semverCompare "<2" .Chart.Version }}
{{- $selector := dict "app" .Release.Name "generation" (ternary "one" "two" $old) | toJson }}
{{- $password := dig "data" "password" (randAlphaNum 20 | b64enc) (lookup "v1" "Secret" .Release.Namespace .Release.Name) }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
data: {password: {{ $password }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  replicas: {{ .Values.replicas }}
  {{- if $old }}
  minReadySeconds: 1
  {{- end }}
  selector: {matchLabels: {{ $selector }} }
  template:
    metadata:
      labels: {{ $selector }}
      annotations: {checksum/password: "{{ sha256sum $password }}"}
    spec:
      containers:
      - name: web
        image: example.com/web:1
        env:
        - {name: MAX_BYTES, value: "{{ .Values.maxBytes }}"}
        {{- if $old }}
        - {name: LEGACY, value: "on"}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name }} }
spec: {selector: {{ $selector }}, ports: [{port: 80}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }} }
{{- if $old }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
{{- end }}
`

// shopValues has a number that prints as 1e+07 unless it stays an integer.
const shopValues = "{replicas: 2, maxBytes: 10000000}"

// openShop sets the project up as the scaffold would for the chart shop.
func (p *project) openShop() {
	p.T.Helper()
	p.chart("1.0.0", shop)
	p.watch("dryRunOption: server")
	p.grant("", p.scaffolded(rendered("", "services"), rendered("apps", "deployments"), rendered(rbacv1.GroupName, "clusterroles"))...)
}

func (p *project) helmRecords() int {
	p.T.Helper()
	var records corev1.SecretList
	p.List(&records, client.MatchingLabels{"owner": "helm"})
	return len(records.Items)
}

func (p *project) password(name string) string {
	p.T.Helper()
	return string(harness.Get[corev1.Secret](p.Case, name).Data["password"])
}

func TestSwapWithHelmOperator(t *testing.T) {
	p := begin(t)
	p.ownCRD("Namespaced", anyFields, anyFields)
	p.openShop()
	p.allowElection()
	args := []string{"WATCH_NAMESPACE=", "--leader-elect", "--leader-election-id=web-operator", "--leader-election-namespace=" + p.Namespace}
	peer := p.helmOperator(args...)
	p.put("name: shop", shopValues)
	theirs := p.condition("shop", "Deployed", "InstallSuccessful")
	keptEndpoints := p.KeepsEndpoints("shop", 2, 2)
	pods, password, holder := p.Pods(), p.password("shop"), p.leases()["web-operator"]
	old := harness.Get[appsv1.Deployment](p.Case, "shop")
	p.equal("helm-operator's owner references and records", []int{len(old.OwnerReferences), p.helmRecords()}, []int{1, 1})

	started := time.Now()
	first := p.refit(args...)
	p.asksTwice(started, "Refit to ask for the lease", func(request cluster.AuditEvent) bool {
		return request.Resource == "leases" && !strings.HasPrefix(request.UserAgent, "helm-operator")
	})
	p.Throughout(quiet, "Refit to wait for the lease", func() error {
		now, err := p.read("shop")
		if err == nil && (now.Status.ObservedGeneration > 0 || p.leases()["web-operator"] != holder) {
			return errors.New("both operators are at work")
		}
		return err
	})
	peer.stop()
	ours := p.ready("shop")
	p.equal("the operation", ours.Status.History[0].Operation, v1alpha1.OperationAdopt)
	p.equal("the finalizers", ours.Finalizers, []string{v1alpha1.Finalizer})
	p.equal("Helm's records", p.helmRecords(), 0)
	for i, was := range theirs.Status.Conditions {
		is := ours.Status.Conditions[i]
		is.Message = was.Message
		p.equal("a condition of helm-operator's", is, was)
	}
	adopted := harness.Get[appsv1.Deployment](p.Case, "shop")
	p.equal("the pod template", adopted.Spec.Template.String(), old.Spec.Template.String())
	p.equal("the pods", p.Pods(), pods)
	p.equal("the password", p.password("shop"), password)
	p.equal("the owner references", len(adopted.OwnerReferences), 0)
	for _, manager := range adopted.ManagedFields {
		if manager.Manager == "helm-operator" {
			t.Errorf("helm-operator still owns %s", manager.FieldsV1)
		}
	}
	p.equal("the owner annotation", harness.Get[rbacv1.ClusterRole](p.Case, p.Namespace).Annotations["operator-sdk/primary-resource"], "")

	first.stop()
	p.chart("2.0.0", shop)
	upgraded := time.Now()
	p.refit(args...)
	rejected := p.condition("shop", "ReleaseFailed", "UpgradeError", "replicasets.apps", "pods")
	p.Must(p.childWrites(upgraded))
	if !meta.IsStatusConditionTrue(rejected.Status.Conditions, "Deployed") {
		t.Error("a rejected upgrade ended Deployed")
	}
	p.grant("", rule("", []string{"list", "patch", "delete"}, "pods"), rule("apps", []string{"list", "create", "patch", "delete"}, "replicasets"))
	done := p.condition("shop", "Deployed", "UpgradeSuccessful", "2.0.0")
	keptEndpoints()
	recreated := harness.Get[appsv1.Deployment](p.Case, "shop")
	p.equal("the selector", recreated.Spec.Selector.MatchLabels["generation"], "two")
	p.equal("the dropped fields", []int{int(recreated.Spec.MinReadySeconds), len(recreated.Spec.Template.Spec.Containers[0].Env)}, []int{0, 1})
	p.equal("ReleaseFailed", done.has("ReleaseFailed"), false)
	p.equal("the password", p.password("shop"), password)
	p.Must(p.Absent("shop", &corev1.ConfigMap{}))

	p.uninstall("shop")
	p.Must(p.Absent("shop", &appsv1.Deployment{}))
	p.Must(p.Absent(p.Namespace, &rbacv1.ClusterRole{}))
	var secrets corev1.SecretList
	p.List(&secrets)
	p.equal("the Secrets left", len(secrets.Items), 0)
}

// No object is recreated here, so only the transfer of helm-operator's fields can remove one.
func TestASwapThatAlsoUpgrades(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message+"\n  dropped: soon")+"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: dropped}")
	peer := p.helmOperator()
	p.put("name: site", "{}")
	p.condition("site", "Deployed", "InstallSuccessful")
	peer.stop()
	p.Edit("somebody", "site", &corev1.ConfigMap{}, "data: {theirs: kept}")
	p.Edit("test", "site", p.blank(), "metadata: {finalizers: [uninstall-helm-release, example.com/other]}")

	p.chart("1.1.0", settings(message))
	p.refit()
	taken := p.condition("site", "Deployed", "UpgradeSuccessful")
	p.equal("the data", harness.Get[corev1.ConfigMap](p.Case, "site").Data, map[string]string{"message": "hello", "theirs": "kept"})
	p.equal("the finalizers", taken.Finalizers, []string{"example.com/other", v1alpha1.Finalizer})
	p.equal("the revision", taken.Status.History[0].Number, 2)
	p.Must(p.Absent("dropped", &corev1.ConfigMap{}))
}

// helm-operator upgrades such a chart without end, so it is stopped at any point of an upgrade.
func TestASwapKeepsAPasswordThatIsNotLookedUp(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", fallible)
	peer := p.helmOperator()
	p.put("name: site", "{}")
	p.condition("site", "Deployed", "UpgradeSuccessful")
	peer.stop()
	password := p.password("site")

	p.refit()
	p.ready("site")
	p.put("name: site", "{key: greeting}")
	p.ready("site")
	p.equal("the password", p.password("site"), password)
	p.equal("Helm's records", p.helmRecords(), 0)
}

func TestASwapDoesNotResetValuesThatHelmKept(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", settings(message))
	peer := p.helmOperator()
	p.put("name: site", "{message: kept}")
	p.condition("site", "Deployed", "InstallSuccessful")
	p.put("name: site", "{}")
	p.tamper("site")
	p.comesToSay("site", "kept") // The repair shows that it has reconciled since the edit.
	p.Throughout(quiet, "helm-operator to keep the value", p.says("site", "kept"))
	peer.stop()

	p.refit()
	p.condition("site", "Stalled", v1alpha1.ReasonInvalidSpec, "helm get values site")
	p.Must(p.says("site", "kept")())
	p.put("name: site", "{message: kept}")
	p.equal("the operation", p.ready("site").Status.History[0].Operation, v1alpha1.OperationAdopt)
}

const farewell = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ .Release.Namespace }}-{{ .Release.Name }} }
{{- if .Values.hook }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: farewell
  annotations: {helm.sh/hook: pre-delete, helm.sh/resource-policy: keep}
{{- end }}
`

func TestDeletedBetweenTheOperators(t *testing.T) {
	p := begin(t)
	p.grant("", p.scaffolded(rendered(rbacv1.GroupName, "clusterroles"))...)
	p.chart("1.0.0", farewell)
	peer := p.helmOperator()
	p.put("name: hooked", "{hook: true}")
	p.put("name: legacy", "{}")
	p.condition("hooked", "Deployed", "InstallSuccessful")
	p.condition("legacy", "Deployed", "InstallSuccessful")
	peer.stop()
	p.Edit("test", "legacy", p.blank(), "metadata: {finalizers: [uninstall-helm-release]}")
	p.Delete("hooked", p.blank())
	p.Delete("legacy", p.blank())

	p.refit()
	for _, name := range []string{"hooked", "legacy"} {
		p.gone(name)
		p.Must(p.Absent(p.Namespace+"-"+name, &rbacv1.ClusterRole{}))
	}
	harness.Get[corev1.ConfigMap](p.Case, "farewell")
}

func TestAHelmReleaseThatOnlySharesTheNameIsLeftAlone(t *testing.T) {
	p := begin(t)
	p.scaffold()
	p.chart("1.0.0", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: theirs}")
	p.write("helm-charts/web/Chart.yaml", "{apiVersion: v2, name: other, version: 1.0.0}")
	peer := p.helmOperator()
	p.put("name: site", "{}")
	p.condition("site", "Deployed", "InstallSuccessful")
	peer.stop()
	// What remains is a release as the helm command leaves it.
	p.Edit("test", "sh.helm.release.v1.site.v1", &corev1.Secret{}, "metadata: {ownerReferences: null}")
	p.Edit("test", "theirs", &corev1.ConfigMap{}, "metadata: {ownerReferences: null}")
	p.Edit("test", "site", p.blank(), "metadata: {finalizers: null}")
	p.uninstall("site")

	p.chart("1.0.0", settings(message))
	p.refit()
	p.put("name: site, finalizers: [uninstall-helm-release]", "{}")
	p.condition("site", "ReleaseFailed", "InstallError", "is of the chart other")
	p.uninstall("site")
	harness.Get[corev1.ConfigMap](p.Case, "theirs")
	p.equal("Helm's records", p.helmRecords(), 1)
}

func TestTheGuide(t *testing.T) {
	p := begin(t)
	p.user = "system:serviceaccount:web-operator-system:web-operator-controller-manager"
	p.openShop()
	p.write("Dockerfile", "FROM quay.io/operator-framework/helm-operator:v1.42.0\nENV HOME=/opt/helm\n")
	peer := p.helmOperator()
	p.put("name: shop", shopValues)
	p.condition("shop", "Deployed", "InstallSuccessful")
	keptEndpoints := p.KeepsEndpoints("shop", 2, 2)
	pods := p.Pods()

	guide := doctest.Open(t, harness.Root("docs", "move-from-helm-operator.md"))
	kubectl, err := cluster.Tool(t.Context(), "kubectl")
	p.Must(err)
	guide.Provide("kubectl", kubectl)
	guide.Dir, guide.Env = p.dir, []string{"KUBECONFIG=" + p.Kubeconfig, "NAMESPACE=" + p.Namespace, "REFIT_IMAGE=example.com/refit:0.1.0"}
	guide.Run("1. Change the base image")
	dockerfile, err := os.ReadFile(filepath.Join(p.dir, "Dockerfile"))
	p.Must(err)
	p.equal("the first line", strings.Split(string(dockerfile), "\n")[0], "FROM example.com/refit:0.1.0")
	guide.Run("2. Grant what a handover needs")

	peer.stop()
	first := p.refit()
	p.Contains(guide.Run("4. See the takeover"), "shop", "refit", "Adopt")
	p.equal("the pods", p.Pods(), pods)

	first.stop()
	p.chart("2.0.0", shop)
	p.refit()
	p.condition("shop", "Deployed", "UpgradeSuccessful", "2.0.0")
	keptEndpoints()
}
