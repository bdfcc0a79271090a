package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// servedValue is the part of a rejection that differs between Kubernetes versions.
var servedValue = regexp.MustCompile(`Invalid value: ("object": )?`)

// settings returns a chart of one ConfigMap, which tells the chart's version.
func settings(version string) fs.FS {
	return harness.Chart("settings", version, `
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {version: {{ .Chart.Version | quote }}}`)
}

func TestManagementScenario(t *testing.T) {
	c := begin(t)
	first := c.Run()
	var transcript strings.Builder
	show := func() {
		transcript.WriteString(c.Kubectl("get", "chartrelease", "web", "--output=custom-columns=MANAGEMENT:.spec.management,SPEC:.spec.version,"+
			"DEPLOYED:.status.observedState.version,AVAILABLE:.status.availableVersion,STAMP:.status.reconciledVersion"))
	}
	step := func(title, spec string) {
		fmt.Fprintf(&transcript, "\n# %s\n", title)
		if err := c.TryRelease("web", "chart: {name: hello}, "+spec); err != nil {
			fmt.Fprintln(&transcript, servedValue.ReplaceAllString(err.Error(), ""))
		}
		c.Ready("web")
		show()
	}
	step("1. A version is set", "version: 1.0.0")
	step("2. A version and Automatic", "version: 1.0.0, management: Automatic")
	step("3. Automatic alone", "management: Automatic")
	step("4. Back to Manual", "management: Manual")

	first.Stop()
	c.Start(harness.Setup{Version: "0.2.0", Charts: []fs.FS{harness.Chart("hello", "1.2.0", "")}})
	c.ReconciledBy("web", "0.2.0")
	transcript.WriteString("\n# 5. A new operator brings 1.2.0\n")
	show()

	want, err := os.ReadFile("testdata/management.txt")
	c.Must(err)
	if diff := cmp.Diff(string(want), transcript.String()); diff != "" {
		t.Errorf("the transcript differs from the record (-want +got):\n%s", diff)
	}
}

func TestVersionChoice(t *testing.T) {
	c := begin(t)
	first := c.Run(settings("1.0.0"), settings("1.0.1"))
	c.Deploy("pinned", "chart: {name: settings}, version: 1.0.0")
	c.Deploy("held", "chart: {name: settings}")
	c.Deploy("automatic", "chart: {name: settings}, management: Automatic")
	c.Deploy("ranged", "chart: {name: settings}, management: Automatic, versionRange: '~1.0'")

	first.Stop()
	c.Start(harness.Setup{Version: "0.2.0", Charts: []fs.FS{
		settings("1.0.0"), settings("1.0.1"), settings("1.0.2"), settings("1.3.0"), settings("1.4.0-rc.1"), settings("2.0.0"),
	}})
	for name, want := range map[string]string{"pinned": "1.0.0", "held": "1.0.1", "automatic": "1.3.0", "ranged": "1.0.2"} {
		release := c.ReconciledBy(name, "0.2.0")
		running := harness.Get[corev1.ConfigMap](c, name).Data["version"]
		if release.Status.ObservedState.Version != want || running != want || release.Status.AvailableVersion != "2.0.0" || release.Generation != 1 {
			t.Errorf("%s runs %s with %+v, want %s", name, running, release.Status, want)
		}
		c.Condition(name, v1alpha1.ConditionUpToDate, v1alpha1.ReasonNewerVersionAvailable, "2.0.0")
	}
}

func TestRemovedFieldsLeaveTheChild(t *testing.T) {
	c := begin(t)
	c.Run()
	pod := func() corev1.PodTemplateSpec { return harness.Get[appsv1.Deployment](c, "web").Spec.Template }
	c.Deploy("web", "chart: {name: hello}, version: 1.1.0, values: {replicaCount: 0, podAnnotations: {a: one, b: two}}")
	if got := pod(); got.Annotations["a"] != "one" || len(got.Spec.TopologySpreadConstraints) != 1 {
		t.Fatalf("installed: %+v", got)
	}

	c.Deploy("web", "chart: {name: hello}, version: 1.1.0, values: {replicaCount: 0, podAnnotations: {b: two}}")
	if _, left := pod().Annotations["a"]; left {
		t.Error("a key that left the values is still in the child")
	}
	c.Deploy("web", "chart: {name: hello}, version: 1.1.0")
	if _, left := pod().Annotations["b"]; left {
		t.Error("spec.values is gone, but its annotation is still in the child")
	}
	c.Deploy("web", "chart: {name: hello}, version: 1.0.1")
	if len(pod().Spec.TopologySpreadConstraints) > 0 {
		t.Error("a field that the chart dropped is still in the child")
	}
}
