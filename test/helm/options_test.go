package helm

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/harness"
)

func imageOf(c *harness.Case) string {
	c.T.Helper()
	return harness.Get[appsv1.Deployment](c, "web").Spec.Template.Spec.Containers[0].Image
}

func TestPatchesAndImagesAreInputs(t *testing.T) {
	c := begin(t)
	o := serve(c, deployment("", ""), job("migrate", "helm.sh/hook: pre-install", ""))
	const patches = `patches: [
  {target: {kind: "Deployment|Job"}, patch: "- {op: add, path: /metadata/labels, value: {team: shop}}"},
  {patch: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2}}"}`
	c.Deploy("app", app("1.0.0", "", patches+"]", "images: [{name: task, newName: reg.test/task}]"))
	hook := harness.Get[batchv1.Job](c, "migrate")
	equal(c, "the hook", []string{hook.Labels["team"], hook.Spec.Template.Spec.Containers[0].Image}, []string{"shop", "reg.test/task"})
	equal(c, "the replicas", *harness.Get[appsv1.Deployment](c, "web").Spec.Replicas, 2)
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", "", patches+`, {target: {kind: Ingress}, patch: "- {op: remove, path: /spec}"}]`, "images: [{name: task, newName: reg.test/task}]"))
	c.Contains(warnings(c), "patches[2] matches nothing")

	edit := app("1.0.0", "", patches+"]", `images: [{name: web, newTag: "2"}]`)
	verify := c.AsPlanned("app", edit, o.charts...)
	c.Deploy("app", edit)
	verify()
	equal(c, "the image and the warnings", []string{imageOf(c), warnings(c)}, []string{"web:2", ""})

	c.Release("app", app("1.0.0", "", `patches: [{target: {kind: Deployment}, patch: "- {op: remove, path: /spec/absent}"}]`))
	c.Stalled("app", v1alpha1.ReasonRenderFailed, "patches[0] cannot be applied to Deployment web")
	equal(c, "the image", imageOf(c), "web:2")
}

func TestAPatchThatGrowsWithoutEndIsStopped(t *testing.T) {
	c := begin(t)
	pool := sandbox.NewPool(1)
	t.Cleanup(pool.Close)
	c.Start(harness.Setup{Tune: func(options *operator.Options) { options.RenderUntrusted = pool.Render }})
	var doubling []string
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf("{op: copy, from: /data, path: /data/k%d}", i))
	}
	c.Release("app", fmt.Sprintf(`chart: {name: hello}, patches: [{target: {kind: ConfigMap}, patch: "[%s]"}]`, strings.Join(doubling, ", ")))
	c.Stalled("app", v1alpha1.ReasonLimitExceeded)
	c.Deploy("app", "chart: {name: hello}")
}

func TestTheOperatorsMirrorRewritesImages(t *testing.T) {
	c := begin(t)
	repository := newRepository(c)
	repository.publishTemplate("1.0.0", deployment("", ""))
	repository.saveLogin("right")
	before := c.Run()
	c.Deploy("app", repository.chart("oci"))
	before.Stop()

	mirrored := harness.Setup{Tune: func(options *operator.Options) {
		options.ImageMirrors = map[string]string{"docker.io": "mirror.test/hub"}
	}}
	running := c.Start(mirrored)
	awaitRevision(c, 2)
	equal(c, "the image", imageOf(c), "mirror.test/hub/library/web:1")
	inputs := c.Ready("app").Status.History[0].Inputs
	running.Stop()
	c.Start(mirrored)
	equal(c, "the inputs after a restart", c.Reconcile("app").Status.History[0].Inputs, inputs)
}

func TestValuesFilesAndTargetPaths(t *testing.T) {
	c := begin(t)
	c.Run(harness.ChartOf("app", "1.0.0", map[string]string{
		"values.yaml": "{a: default, b: default}", "env/prod.yaml": "{b: prod}",
		"values.schema.json": `{"properties": {"a": {"enum": ["default"]}}}`,
		"templates/all.yaml": configMap("settings", `values: {{ toJson .Values | quote }}`) + `{{ if .Values.fail }}{{ fail .Values.auth.password }}{{ end }}`,
	}))
	shows := func(spec, want string) {
		c.T.Helper()
		c.Deploy("app", app("1.0.0", "", spec))
		equal(c, spec, data(c, "settings")["values"], want)
	}
	shows("valuesFiles: [values.yaml, ./env/prod.yaml]", `{"a":"default","b":"prod"}`)
	shows("valuesFiles: [env/prod.yaml, absent.yaml], ignoreMissingValuesFiles: true", `{"b":"prod"}`)
	c.Release("app", app("1.0.0", "", "valuesFiles: [absent.yaml]"))
	c.Stalled("app", v1alpha1.ReasonInvalidValues, `no file "absent.yaml"`)

	c.Release("app", app("1.0.0", "a: other"))
	c.Stalled("app", v1alpha1.ReasonInvalidValues, "values.schema.json")
	shows("values: {a: other}, disableSchemaValidation: true", `{"a":"other","b":"default"}`)

	c.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: "s3cret,x={y}", port: "5432"}}`)
	const from = `valuesFrom: [{kind: Secret, name: db, key: password, targetPath: auth.password}, {kind: Secret, name: db, key: port, targetPath: b, typed: true},
  {kind: Secret, name: db, key: absent, targetPath: a, optional: true}]`
	shows(from+", values: {auth: {user: me, password: inline}}", `{"a":"default","auth":{"password":"s3cret,x={y}","user":"me"},"b":5432}`)
	c.Release("app", app("1.0.0", "fail: true", from))
	if status := fmt.Sprint(c.Stalled("app", v1alpha1.ReasonRenderFailed).Status); strings.Contains(status, "s3cret") {
		t.Errorf("the status has the password: %s", status)
	}
}

func TestCRDsAndHooksCanBeLeftOut(t *testing.T) {
	c := begin(t)
	name := "widgets." + c.Namespace + ".example.com"
	chart := func(version string) fs.FS {
		return harness.ChartOf("app", version, map[string]string{
			"crds/widget.yaml": fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s, labels: {from: "%s"}},
  spec: {group: %s.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`, name, version, c.Namespace),
			"templates/all.yaml": join(configMap("settings", `v: "{{ .Chart.Version }}"`), hookMap("hook", "pre-install,pre-upgrade", 0)),
		})
	}
	c.Run(chart("1.0.0"), chart("2.0.0"), chart("3.0.0"))
	c.Deploy("app", app("1.0.0", "", "crds: Skip, disableHooks: true"))
	c.Must(c.Absent(name, &apiextensionsv1.CustomResourceDefinition{}))
	equal(c, "what was created", created(c, "configmaps"), []string{"settings"})
	for _, step := range [][3]string{{"1.0.0", "Create", "1.0.0"}, {"2.0.0", "Create", "1.0.0"}, {"3.0.0", "Apply", "3.0.0"}} {
		c.Deploy("app", app(step[0], "", "crds: "+step[1]))
		equal(c, fmt.Sprint("the CRD after ", step), harness.Get[apiextensionsv1.CustomResourceDefinition](c, name).Labels["from"], step[2])
	}
}

func TestTheTargetNamespaceIsCreatedWithTheReleasesPermissions(t *testing.T) {
	c := begin(t)
	target := c.Namespace + "-new"
	c.Run(harness.Chart("app", "1.0.0", join(configMap("{{ .Release.Name }} ", ""), hookMap("hook", "pre-install", 0),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "{{ .Release.Name }}"}}`)))
	spec := app("1.0.0", "", "target: {namespace: "+target+", createNamespace: true}")
	c.Release("app", spec+", serviceAccountName: default")
	c.Stalled("app", v1alpha1.ReasonPermissionDenied, "namespaces cluster-wide")
	c.Must(c.Absent(target, &corev1.Namespace{}))

	c.Deploy("app", spec)
	c.Deploy("second", spec)
	c.Uninstall("app")
	c.Uninstall("second")
	equal(c, "the namespace's phase", harness.Get[corev1.Namespace](c, target).Status.Phase, corev1.NamespaceActive)
}
