package tenancy

import (
	"io/fs"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/test/internal/harness"
)

func versionsOfApp(versions ...string) (trees []fs.FS) {
	for _, version := range versions {
		trees = append(trees, harness.Chart("app", version, generatedSecret+workload("Deployment")+hookJob("pre-install,pre-upgrade")+
			configMap("app", "v{{ .Chart.Version }}-{{ .Release.Revision }}")+"{{ if .Values.extra }}"+configMap("extra", "a")+"{{ end }}"))
	}
	return trees
}

func TestRestoreIntoAnotherCluster(t *testing.T) {
	t.Parallel()
	for name, restores := range map[string]func(*unstructured.Unstructured) bool{
		"everything": func(*unstructured.Unstructured) bool { return true },
		"no children": func(obj *unstructured.Unstructured) bool {
			return obj.GetKind() == v1alpha1.ChartReleaseKind || obj.Object["type"] == revision.SecretType
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			first := tenant(c, versionsOfApp("1.0.0")...)
			c.Deploy("app", "chart: {name: app}, values: {track: blue}")
			c.Deploy("app", "chart: {name: app}, values: {track: blue, extra: true}")
			first.Stop()

			other, err := remoteEnv()
			c.Must(err)
			restored := other.CaseIn(t, c.Namespace)
			var deployment types.UID
			for _, obj := range c.BackUp("secrets,configmaps,deployments,chartreleases") {
				if obj := harness.ExportOf(&obj); restores(obj) {
					c.Must(restored.Client.Create(t.Context(), obj))
					if obj.GetKind() == "Deployment" {
						deployment = obj.GetUID()
					}
				}
			}
			tenant(restored, versionsOfApp("1.0.0", "1.1.0")...)
			status := restored.Ready("app").Status
			if status.ObservedState.Version != "1.0.0" || status.AvailableVersion != "1.1.0" || password(restored) != password(c) {
				t.Errorf("the password was kept: %t; the status is %+v", password(restored) == password(c), status)
			}
			c.Must(hasValue(restored, "app", "v1.0.0-2")())
			if live := harness.Get[appsv1.Deployment](restored, "deployment"); live.Generation > 2 || (deployment != "" && live.UID != deployment) {
				t.Errorf("the restored Deployment was replaced or changed: %+v", live.ObjectMeta)
			}
			if jobs := restored.Kubectl("get", "jobs", "-o=name"); strings.TrimSpace(jobs) != "" {
				t.Errorf("a hook ran again: %s", jobs)
			}

			restored.Deploy("app", "chart: {name: app}, version: 1.1.0, values: {track: green, extra: false}")
			c.Must(restored.Absent("extra", &corev1.ConfigMap{}))
			if password(restored) != password(c) {
				t.Error("the next upgrade changed the password")
			}
			restored.Uninstall("app")
			c.Must(restored.Absent("login", &corev1.Secret{}))
		})
	}
}

func TestRestoreWithoutRevisionsKeepsThePassword(t *testing.T) {
	c := begin(t)
	first := tenant(c, versionsOfApp("1.0.0")...)
	c.Deploy("app", "chart: {name: app}, values: {track: blue}")
	before := password(c)
	first.Stop()
	dropRelease(c, "app")
	c.Delete(records(c)[0].Name, &corev1.Secret{})

	tenant(c, versionsOfApp("1.0.0")...)
	if c.Deploy("app", "chart: {name: app}, values: {track: blue}"); password(c) != before {
		t.Error("the password changed")
	}
}
