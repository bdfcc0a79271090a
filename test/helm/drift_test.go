package helm

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// drift waits until drift is reported with all of parts, and returns the message.
func drift(c *harness.Case, parts ...string) string {
	c.T.Helper()
	release := c.Condition("app", v1alpha1.ConditionDrifted, v1alpha1.ReasonDriftDetected, parts...)
	return meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionDrifted).Message
}

func awaitNoDrift(c *harness.Case) {
	c.T.Helper()
	c.Await("app", "to report no drift", func(release *v1alpha1.ChartRelease) error {
		return differs(meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionDrifted), nil)
	})
}

func TestIgnoredPaths(t *testing.T) {
	c := begin(t)
	const ignore = `drift: {ignore: [{kind: ConfigMap, name: settings, paths: [/data/mode, /data/gone, /data/pinned]},
		{kind: Deployment, paths: ["/spec/template/spec/containers/*/image"]}]}`
	entries := `a: "{{ .Values.a }}", mode: chart, gone: chart, pinned: "{{ .Values.a }}"`
	o := serve(c, configMap("settings", entries), configMap("other", entries),
		deployment("replicas: 0", "")+"\n"+when(".Values.sidecar", "      - {name: sidecar, image: sidecar}"))
	c.Deploy("app", app("1.0.0", "a: 1", ignore))
	c.Kubectl("set", "image", "deployment/web", "main=web:2")
	for _, name := range []string{"settings", "other"} {
		c.Edit("tuner", name, &corev1.ConfigMap{}, "data: {a: tuned, mode: tuned, gone: null}")
		awaitData(c, name, "a", "1")
	}
	equal(c, "the object with a rule", data(c, "settings"), map[string]string{"a": "1", "mode": "tuned", "pinned": "1"})
	equal(c, "the object without", data(c, "other"), map[string]string{"a": "1", "mode": "chart", "gone": "chart", "pinned": "1"})
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", "a: 2, sidecar: true", ignore))
	equal(c, "the object after an upgrade", data(c, "settings"), map[string]string{"a": "2", "mode": "tuned", "pinned": "1"})
	containers := web(c).Spec.Template.Spec.Containers
	equal(c, "the images after an upgrade", []string{containers[0].Image, containers[1].Image}, []string{"web:2", "sidecar"})

	c.Deploy("app", app("1.0.0", "a: 2, sidecar: true"))
	equal(c, "the object once the rule is gone", data(c, "settings"), data(c, "other"))
	equal(c, "the image once the rule is gone", container(c).Image, "web:1")
}

func TestDriftThatIsOnlyReported(t *testing.T) {
	c := begin(t)
	const report = "drift: {policy: Report}"
	serve(c, configMap("settings", `a: "{{ .Values.a }}", b: chart`), configMap("other", ""), deployment("replicas: 0", ""))
	c.Deploy("app", app("1.0.0", "a: 1", report))
	since := time.Now()
	c.Edit("tuner", "settings", &corev1.ConfigMap{}, "data: {a: tuned, b: null}")
	c.Delete("other", &corev1.ConfigMap{})
	drift(c, "data.a", "data.b", "tuner", "other: deleted")
	c.Ready("app")
	c.Must(harness.None(c.ChildWrites(since)))

	c.Deploy("app", app("1.0.0", "a: 1"))
	equal(c, "the object under the policy Repair", data(c, "settings"), map[string]string{"a": "1", "b": "chart"})
	awaitNoDrift(c)

	c.Deploy("app", app("1.0.0", "a: 1", report))
	c.Edit("tuner", "web", &appsv1.Deployment{}, "spec: {replicas: 1}")
	drift(c, "spec.replicas changed by tuner")
	c.Deploy("app", app("1.0.0", "a: 2", report))
	equal(c, "the count after an upgrade", *web(c).Spec.Replicas, 0)
	awaitNoDrift(c)
}

func TestFightOverAField(t *testing.T) {
	c := begin(t)
	install(c, "a: 1", settings, configMap("other", "a: chart"))
	c.Await("app", "to back off", func(release *v1alpha1.ChartRelease) error {
		c.Edit("rival", "settings", &corev1.ConfigMap{}, "data: {a: theirs}")
		return differs(meta.IsStatusConditionTrue(release.Status.Conditions, v1alpha1.ConditionDrifted), true)
	})
	c.Condition("app", v1alpha1.ConditionDrifted, v1alpha1.ReasonFieldConflict, "settings", "data.a changed by rival", "spec.drift.ignore")
	c.Ready("app")
	c.Edit("intruder", "other", &corev1.ConfigMap{}, "data: {a: changed}")
	awaitData(c, "other", "a", "chart")

	c.Deploy("app", app("1.0.0", "a: 1", "drift: {ignore: [{name: settings, paths: [/data/a]}]}"))
	awaitNoDrift(c)
}
