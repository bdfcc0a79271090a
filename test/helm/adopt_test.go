package helm

import (
	"crypto/tls"
	"crypto/x509"
	"io/fs"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

func forEachHelm(t *testing.T, test func(*harness.Case, helmlib.Helm)) {
	t.Parallel()
	for name, serverSide := range map[string]bool{"client-side": false, "server-side": true} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			test(c, helmlib.New(c, c, serverSide))
		})
	}
}

// awaitRollout returns the pods once the Deployment web has only current ones.
func awaitRollout(c *harness.Case) map[string]types.UID {
	c.T.Helper()
	c.Eventually("the rollout", func() error {
		live := web(c)
		return differs([]int64{live.Status.ObservedGeneration, int64(live.Status.UpdatedReplicas), int64(live.Status.ReadyReplicas), int64(len(c.Pods()))},
			[]int64{live.Generation, 1, 1, 1})
	})
	return c.Pods()
}

// shop has what makes adoption hard: generated values, a checksum of them, the
// revision in the pod template, and hooks. The value old turns on what a later upgrade drops.
func shop(version string, crds ...string) fs.FS {
	files := map[string]string{
		"templates/made.yaml": generatedSecret,
		"templates/kept.yaml": `{{ $live := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data:
  password: {{ if $live }}{{ $live.data.password }}{{ else }}{{ randAlphaNum 10 | b64enc }}{{ end }}
stringData:
  user: me
` + when(".Values.old", "  token: x"),
		"templates/web.yaml": strings.Replace(
			deployment(when("not .Values.old", "  strategy: {type: Recreate}"), `env: [{name: A, {{ if .Values.old }}value: x}, {name: OLD, value: x{{ else }}valueFrom: {fieldRef: {fieldPath: metadata.name}}{{ end }} }]`),
			"metadata: {labels: {app: web}}", `metadata:
      labels: {app: web}
      annotations:
        revision: "{{ .Release.Revision }}"
        made: {{ include "app/templates/made.yaml" . | sha256sum | quote }}
        kept: {{ include "app/templates/kept.yaml" . | sha256sum | quote }}`, 1),
		"templates/rest.yaml": join(
			"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}}",
			when(".Values.old", configMap("old", "")), hookMap("migrate", "pre-install,pre-upgrade", 0),
			"apiVersion: v1\nkind: Secret\nmetadata: {name: hooked, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}\nstringData: {password: {{ randAlpha 12 | quote }} }"),
	}
	if len(crds) > 0 {
		files["crds/all.yaml"] = join(crds...)
	}
	return harness.ChartOf("app", version, files)
}

func secrets(c *harness.Case) []map[string]string {
	c.T.Helper()
	return []map[string]string{secretData(c, "made"), {"password": secretData(c, "kept")["password"]}, secretData(c, "hooked")}
}

func wantOldFieldsGone(c *harness.Case) {
	c.T.Helper()
	equal(c, "the env", len(container(c).Env), 1)
	equal(c, "the variable's old value", container(c).Env[0].Value, "")
	equal(c, "the dropped key", secretData(c, "kept")["token"], "")
	c.Must(c.Absent("old", &corev1.ConfigMap{}))
}

func TestAdoptHelmRelease(t *testing.T) {
	forEachHelm(t, func(c *harness.Case, h helmlib.Helm) {
		h.Install(shop("1.0.0"), "old: true")
		if h.ServerSide {
			c.Must(h.Upgrade(shop("1.0.0"), "old: true"))
		}
		c.Edit("other-writer", "web", &appsv1.Deployment{}, "metadata: {labels: {team: blue}}")
		pods, passwords, service := awaitRollout(c), secrets(c), harness.Get[corev1.Service](c, "web").Spec
		o := run(c, shop("1.0.0"), shop("1.1.0"))
		c.Release("app", "chart: {name: app}, values: {old: true}")
		c.Stalled("app", v1alpha1.ReasonOwnershipConflict, "the Helm release", "spec.adopt: HelmRelease")
		c.Must(harness.None(c.ChildWrites(time.Time{})))

		release := c.Deploy("app", "chart: {name: app}, values: {old: true}, adopt: HelmRelease")
		equal(c, "the version", release.Status.ObservedState.Version, "1.0.0")
		equal(c, "the pods", awaitRollout(c), pods)
		equal(c, "the passwords", secrets(c), passwords)
		equal(c, "the Service", harness.Get[corev1.Service](c, "web").Spec, service)
		equal(c, "the hooks run", created(c, "configmaps"), nil)
		equal(c, "Helm's records", h.Records(), 0)
		equal(c, "Helm's annotation", web(c).Annotations["meta.helm.sh/release-name"], "")
		o.upgradeWritesNothing()

		c.Deploy("app", app("1.1.0", "", "adopt: HelmRelease"))
		wantOldFieldsGone(c)
		equal(c, "the passwords after an upgrade", secrets(c), passwords)
		equal(c, "the hooks of the upgrade", created(c, "configmaps"), []string{"migrate"})
		equal(c, "another writer's label", web(c).Labels["team"], "blue")

		// A new certificate cannot be signed by Helm's authority, whose key is lost.
		c.Deploy("app", app("1.1.0", "host: shop"))
		made := secretData(c, "made")
		pair, err := tls.X509KeyPair([]byte(made["tls.crt"]), []byte(made["tls.key"]))
		c.Must(err)
		authorities := x509.NewCertPool()
		authorities.AppendCertsFromPEM([]byte(made["ca.crt"]))
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: authorities, DNSName: "shop"})
		c.Must(err)
		equal(c, "the password and key beside it", made["password"]+made["key"], passwords[0]["password"]+passwords[0]["key"])
	})
}

func TestAdoptAndUpgradeAtOnce(t *testing.T) {
	forEachHelm(t, func(c *harness.Case, h helmlib.Helm) {
		k := kindOf(c)
		h.Install(shop("1.0.0", k.crd("", "size", "v1")), "old: true")
		passwords := secrets(c)
		run(c, shop("1.1.0", k.crd("", "size weight", "v1")))
		release := c.Deploy("app", app("1.1.0", "", "adopt: HelmRelease"))
		equal(c, "the revision", release.Status.History[0].Number, 2)
		wantOldFieldsGone(c)
		equal(c, "the passwords", secrets(c), passwords)
		equal(c, "the CRD's fields", k.fields(), 2)
		equal(c, "Helm's records", h.Records(), 0)
	})
}

func TestAdoptAfterHelmFailed(t *testing.T) {
	c := begin(t)
	h := helmlib.New(c, c, false)
	first := harness.Chart("app", "1.0.0", deployment("", ""))
	second := harness.Chart("app", "2.0.0", strings.ReplaceAll(deployment("", ""), "app: web", "name: web"))
	h.Install(first, "")
	if err := h.Upgrade(second, ""); err == nil || !strings.Contains(err.Error(), "field is immutable") {
		t.Fatalf("Helm did not fail on the selector: %v", err)
	}
	run(c, first, second)
	c.Deploy("app", app("2.0.0", "", "adopt: HelmRelease"))
	equal(c, "the selector", web(c).Spec.Selector.MatchLabels, map[string]string{"name": "web"})
	equal(c, "Helm's records", h.Records(), 0)
}

// Helm 3 stored such lists as they were rendered.
func TestAdoptRepeatedListItems(t *testing.T) {
	c := begin(t)
	tree := harness.Chart("app", "1.0.0", deployment("", `env: [{name: A, value: first}, {name: A, value: "{{ .Values.a }}"}]`))
	helmlib.New(c, c, false).Install(tree, "a: 1")
	pods := awaitRollout(c)
	o := run(c, tree)
	c.Deploy("app", app("1.0.0", "a: 1", "adopt: HelmRelease"))
	equal(c, "the pods", awaitRollout(c), pods)
	o.upgradeWritesNothing()
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "the env after an upgrade", container(c).Env, []corev1.EnvVar{{Name: "A", Value: "2"}})
}

func TestAdoptUnownedObjects(t *testing.T) {
	c := begin(t)
	_, err := c.Env.Kubectl(t.Context(), join(deployment("", "env: [{name: OLD, value: x}]"),
		"{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: chosen by hand}}"), "apply", "-n", c.Namespace, "-f", "-")
	c.Must(err)
	pods := awaitRollout(c)
	serve(c, deployment("", "{{ if .Values.old }}env: [{name: OLD, value: x}]{{ end }}"),
		"apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: {{ randAlphaNum 8 | quote }} }")
	c.Release("app", app("1.0.0", "old: true", "adopt: HelmRelease"))
	c.Stalled("app", v1alpha1.ReasonOwnershipConflict, "spec.adopt: Unowned")

	c.Deploy("app", app("1.0.0", "old: true", "adopt: Unowned"))
	equal(c, "the pods", awaitRollout(c), pods)
	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the env that the chart dropped", container(c).Env, nil)
	equal(c, "the password", secretData(c, "login")["password"], "chosen by hand")

	c.Release("rival", app("1.0.0", "", "adopt: Unowned"))
	c.Stalled("rival", v1alpha1.ReasonOwnershipConflict, "ChartRelease "+c.Namespace+"/app")
}

func TestOrphanAndTakeBack(t *testing.T) {
	c := begin(t)
	serve(c, deployment("", ""), hookMap("farewell", "pre-delete", 0),
		"apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: {{ randAlphaNum 8 | quote }} }")
	c.Deploy("app", app("1.0.0", "", "deletionPolicy: Orphan"))
	pods, password := c.Pods(), secretData(c, "login")
	c.Uninstall("app")
	equal(c, "the delete hooks run", created(c, "configmaps"), nil)

	c.Deploy("app", app("1.0.0", "", "deletionPolicy: Orphan"))
	c.Uninstall("app")
	c.Deploy("heir", app("1.0.0", "", "releaseName: app, adopt: Unowned"))
	equal(c, "the pods", c.Pods(), pods)
	equal(c, "the password", secretData(c, "login"), password)
	c.Uninstall("heir")
	c.Must(c.Absent("web", &appsv1.Deployment{}))
}
