package cli

import (
	"errors"
	"fmt"
	"maps"
	"net/http/httptest"
	"os"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/eject"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

const vault = `apiVersion: v1
kind: Secret
metadata: {name: password}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace "password").data }}
data: {password: {{ get (default dict $kept) "password" | default (randAlphaNum 16 | b64enc) }} }
---
apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {token: {{ randAlphaNum 16 }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {version: "{{ .Chart.Version }}", text: "{{ .Values.text }}" {{ if ne .Chart.Version "3.0.0" }}, dropped: later{{ end }} }
---
{{ if ne .Chart.Version "3.0.0" }}{apiVersion: v1, kind: ServiceAccount, metadata: {name: dropped}}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  minReadySeconds: {{ if eq .Chart.Version "3.0.0" }}2{{ else }}1{{ end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: web}]}
`

func TestARoundTripWithHelm(t *testing.T) {
	for name, variant := range map[string]struct {
		tool  string
		flags []string
	}{"Helm 3": {"helm3", nil}, "Helm 4": {"helm", nil}, "server-side": {"helm", []string{"--server-side=true"}}} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			charts := folderOf(t, harness.Chart("app", "1.0.0", vault), harness.Chart("app", "2.0.0", vault), harness.Chart("app", "3.0.0", vault))
			helm := c.Tool(variant.tool, charts)
			helm("install", "app", "0/app", "--set", "text=mine", "--wait")
			pods, password := c.Pods(), harness.Get[corev1.Secret](c, "password").Data
			keeps := func(version string) {
				t.Helper()
				settings := harness.Get[corev1.ConfigMap](c, "settings").Data
				if !maps.Equal(c.Pods(), pods) || !reflect.DeepEqual(harness.Get[corev1.Secret](c, "password").Data, password) || settings["version"] != version || settings["text"] != "mine" {
					t.Fatalf("at %s the pods or the password have changed, or the settings are %v", version, settings)
				}
			}

			c.Run(os.DirFS(charts))
			c.Apply(refit(c, "", "adopt", "app", "--charts-dir", charts).exits(0).out)
			c.Ready("app")
			keeps("1.0.0")
			c.Edit("test", "app", &v1alpha1.ChartRelease{}, "spec: {version: 2.0.0}")
			c.Ready("app")
			keeps("2.0.0")

			refit(c, "", "eject", "app", "--charts-dir", charts, "--dry-run").exits(0).says("data.token of Secret token", "Nothing was changed").omits("Secret password")
			refit(c, "", "eject", "app", "--charts-dir", charts).exits(0).says("Helm now has")
			refit(c, "", "eject", "app").exits(0).says("Helm has the release")
			keeps("2.0.0")
			c.Contains(helm("list"), "app-2.0.0", "deployed")

			helm(append([]string{"upgrade", "app", "2/app"}, variant.flags...)...)
			keeps("3.0.0")
			c.Must(c.Absent("dropped", &corev1.ServiceAccount{}))
			settings := harness.Get[corev1.ConfigMap](c, "settings")
			if left := fmt.Sprint(settings.Data, settings.Labels, settings.Annotations, settings.ManagedFields); strings.Contains(left, "dropped") || strings.Contains(left, "refit") {
				t.Errorf("the dropped field, or a mark of Refit, is left: %s", left)
			}
			helm("uninstall", "app")
			c.Must(c.Absent("settings", &corev1.ConfigMap{}))
		})
	}
}

// Each run is cut off after one more write than the last, and all begin from what the last one left.
func TestAnInterruptedEjectCanBeRunAgain(t *testing.T) {
	for _, noOperator := range []bool{false, true} {
		t.Run(fmt.Sprint("without an operator: ", noOperator), func(t *testing.T) {
			c := begin(t)
			chart := harness.Chart("app", "1.0.0", vault)
			running := c.Run(chart)
			c.Deploy("app", "chart: {name: app}")
			if noOperator {
				running.Stop()
			}
			pods := c.Pods()
			catalog, err := source.NewCatalog(chart)
			c.Must(err)
			runs := 0
			c.Eventually("the eject to finish", func() error {
				runs++
				config := rest.CopyConfig(c.Config)
				config.Wrap((&harness.Fuse{Limit: harness.After(min(runs, 2) + runs/20)}).Wrap)
				connection, err := kube.NewCluster(t.Context(), config, kube.Options{})
				c.Must(errors.Join(err, connection.Discover(0)))
				_, err = eject.Ejector{
					Cluster: connection, Namespace: c.Namespace, Name: "app", NoOperator: noOperator, Renderer: &offline.Renderer{Catalog: catalog}, Warn: func(string) {},
				}.Eject(t.Context())
				return err
			})
			c.Gone("app")
			if runs < 10 || !maps.Equal(c.Pods(), pods) {
				t.Errorf("after %d runs the pods are %v, not %v", runs, c.Pods(), pods)
			}
			c.Tool("helm", folderOf(t, harness.Chart("app", "3.0.0", vault)))("upgrade", "app", "0/app", "--server-side=true")
			if left := c.Kubectl("get", "secrets", "--selector", v1alpha1.LabelOrigin, "-o", "name"); left != "" {
				t.Errorf("these Secrets are still Refit's: %s", left)
			}
		})
	}
}

func TestEjectSaysWhatItLeavesBehind(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", vault))
	const spec = "chart: {name: app}, target: {storageNamespace: flux}, drift: {ignore: [{kind: Deployment, paths: [/spec/replicas]}]}"
	c.Deploy("app", spec)
	c.Release("app", spec+", version: 9.9.9")
	c.Stalled("app", v1alpha1.ReasonVersionNotFound)
	c.Release("web", "chart: {name: other}, dependsOn: [{name: app}]")
	refit(c, "", "eject", "app", "--dry-run").exits(0).says("only Flux can use it", "/web would wait", "drift.ignore", "not deployed")
	refit(c, "", "eject", "app", "--storage-namespace", c.Namespace).exits(0).omits("only Flux")
	c.Contains(c.Tool("helm", t.TempDir())("list"), "app-1.0.0")
}

func TestAnEstateMovesFromFlux(t *testing.T) {
	c := begin(t)
	storage := env.CaseIn(t, c.Namespace+"-storage")
	for _, kind := range [][3]string{{"helm", "HelmRelease", "helmreleases"}, {"source", "HelmRepository", "helmrepositories"}} {
		c.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s.toolkit.fluxcd.io},
  spec: {group: %[1]s.toolkit.fluxcd.io, scope: Namespaced, names: {kind: %[2]s, plural: %[3]s},
    versions: [{name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind[0], kind[1], kind[2]))
	}
	template := vault + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}}"
	repository := httptest.NewServer(c.Repository(map[string]string{"app": template}))
	t.Cleanup(repository.Close)
	// This is how Flux leaves a chart from a registry: with a digest in its version, and its labels on the objects.
	fluxs := strings.Replace(template, "{name: settings}", "\n  name: settings\n  labels:\n    helm.toolkit.fluxcd.io/name: app", 1)
	helm := helmlib.New(c, storage, true)
	helm.Install(harness.Chart("app", "1.0.0+0123456789ab", fluxs), "text: mine")
	c.Delete("hook", &corev1.ConfigMap{})
	password := harness.Get[corev1.Secret](c, "token").Data
	refit(c, "", "adopt", "-A").exits(0).says(storage.Namespace + "/app is skipped, as Flux made it")

	c.Eventually("Flux's kinds to be served", func() error {
		return c.TryApply("test", fmt.Sprintf(`
{apiVersion: source.toolkit.fluxcd.io/v2, kind: HelmRepository, metadata: {name: charts}, spec: {url: %q}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: app}, spec: {interval: 1h, storageNamespace: %s, values: {text: mine},
  commonMetadata: {labels: {team: shop}}, chart: {spec: {chart: app, version: 1.x, sourceRef: {kind: HelmRepository, name: charts}}}}}`, repository.URL, storage.Namespace))
	})
	var converted result
	c.Eventually("the release to be converted", func() error {
		converted = refit(c, "", "convert", "-A")
		if !strings.Contains(converted.err, "1 exact") {
			return errors.New(converted.err)
		}
		return nil
	})
	refit(c, "", "convert", "-A", "-o", "json").exits(0).says(`"format": "refit.dev/convert.v1"`, `"result": "Exact"`, `"notes": []`)
	refit(c, converted.out, "plan", "-f", "-").exits(1).says("adopt app 1.0.0")
	c.Run()
	c.Apply(converted.out)
	c.Ready("app")
	c.Must(c.Absent("hook", &corev1.ConfigMap{}))
	if labels := harness.Get[appsv1.Deployment](c, "web").Labels; helm.Records() > 0 || labels["team"] != "shop" || !reflect.DeepEqual(harness.Get[corev1.Secret](c, "token").Data, password) {
		t.Errorf("Helm has %d records, the labels are %v, or the token has changed", helm.Records(), labels)
	}
}

func TestAdoptAll(t *testing.T) {
	c := begin(t)
	helm := c.Tool("helm", folderOf(t, harness.Chart("everything", "1.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Release.Name }}"}}`)))
	helm("install", "first", "0/everything", "--set", "password=hush")
	helm("install", "second", "0/everything")
	refit(c, "", "adopt", "-A", "--chart-repository", "everything=oci://reg.test/team", "--values-secret", "values").exits(0).
		says("name: first\n", "name: first-values\n", "name: second\n", "repository: oci://reg.test/team").omits("hush")
}

func TestRenderAndRBACHeedTheSpec(t *testing.T) {
	c := begin(t)
	chart := harness.ChartOf("app", "1.0.0", map[string]string{
		"prod.yaml": "text: production", "values.schema.json": "false",
		"crds/widget.yaml": "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}}",
		"templates/all.yaml": vault + `---
{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test}}, spec: {restartPolicy: Never, containers: [{name: a, image: "{{ .Values.check }}"}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}}`,
	})
	platform := env.CaseIn(t, c.Namespace+"-platform")
	platform.Run()
	platform.Deploy("db", "chart: {name: hello}")
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: images}, data: {check: 'quay.io/check:1'}}")
	file := release("app", fmt.Sprintf(`chart: {name: app}, serviceAccountName: installer, target: {namespace: %s-new, createNamespace: true},
  dependsOn: [{name: db, namespace: %s}], crds: Skip, disableHooks: true, disableSchemaValidation: true, valuesFiles: [prod.yaml], test: {enable: true},
  valuesFrom: [{kind: ConfigMap, name: images, key: check, targetPath: check}], images: [{name: web, newTag: "9"}],
  patches: [{target: {kind: ServiceAccount}, patch: "{kind: Any, metadata: {name: any}, $patch: delete}"}]`, c.Namespace, platform.Namespace))
	charts := folderOf(t, chart)
	refit(c, file, "render", "-f", "-", "--charts-dir", charts, "--image-mirror", "quay.io=mirror.test").exits(0).
		says("kind: Namespace", "text: production", "image: web:9", "image: mirror.test/check:1").omits("widgets", "migrate", "ServiceAccount")
	refit(c, file, "plan", "-f", "-", "--charts-dir", charts).exits(2).says(v1alpha1.ReasonPermissionDenied)

	c.Apply(refit(c, file, "rbac", "-f", "-", "--charts-dir", charts).exits(0).omits("customresourcedefinitions", "jobs", "serviceaccounts").out)
	c.Run(chart)
	c.Apply(file)
	c.Ready("app")
	c.Uninstall("app")
}
