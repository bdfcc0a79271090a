package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	sharedName  = `{{ if not .Values.none }}{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {by: "{{ .Release.Name }}{{ .Values.edit }}"}}{{ end }}`
	theirObject = "{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {by: them}}"
)

func sharedIsBy(c *harness.Case, want string) {
	c.T.Helper()
	if got := harness.Get[corev1.ConfigMap](c, "shared").Data["by"]; got != want {
		c.T.Errorf("the ConfigMap is by %q, want %q", got, want)
	}
}

func TestAForeignObjectIsLeftAlone(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", sharedName))
	c.ApplyAs("their-tool", theirObject)
	c.Release("app", "chart: {name: app}")
	c.Stalled("app", v1alpha1.ReasonOwnershipConflict, "ConfigMap "+c.Namespace+"/shared", "their-tool", "spec.adopt")
	c.Uninstall("app")
	sharedIsBy(c, "them")
}

func TestAnotherReleasesObjectIsLeftAlone(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", sharedName))
	c.Deploy("first", "chart: {name: app}")
	for _, name := range []string{"second", "third"} {
		c.Release(name, "chart: {name: app}")
		c.Stalled(name, v1alpha1.ReasonOwnershipConflict, "ConfigMap "+c.Namespace+"/shared", "ChartRelease "+c.Namespace+"/first")
	}
	c.Uninstall("third")
	sharedIsBy(c, "first")

	c.Uninstall("first")
	c.Ready("second")
	sharedIsBy(c, "second")
}

// interloper lets a test write just before the operator's next matching request.
type interloper struct {
	mu     sync.Mutex
	method string
	write  func() error
	err    error
}

func (i *interloper) before(method string, write func() error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.method, i.write, i.err = method, write, fmt.Errorf("the operator sent no %s", method)
}

func (i *interloper) gotIn() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.err
}

func (i *interloper) on(path string) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			i.mu.Lock()
			if request.Method == i.method && strings.HasSuffix(request.URL.Path, path) && !request.URL.Query().Has("dryRun") {
				i.method, i.err = "", i.write()
			}
			i.mu.Unlock()
			return next.RoundTrip(request)
		})
	}
}

func TestAWriterGetsInBetweenReadAndWrite(t *testing.T) {
	for name, test := range map[string]struct {
		installed      bool
		method, values string
		conflict       bool
	}{
		"create": {method: http.MethodPatch, conflict: true},
		"update": {installed: true, method: http.MethodPatch, values: "edit: 2", conflict: true},
		"prune":  {installed: true, method: http.MethodDelete, values: "none: true"},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			var other interloper
			c.Start(harness.Setup{Charts: charts(harness.Chart("app", "1.0.0", sharedName)), Wrap: other.on("/configmaps/shared")})
			if test.installed {
				c.Deploy("app", "chart: {name: app}")
			}
			other.before(test.method, func() error {
				c.Delete("shared", &corev1.ConfigMap{})
				return c.TryApply("their-tool", theirObject)
			})
			c.Release("app", "chart: {name: app}, values: {"+test.values+"}")
			if test.conflict {
				c.Stalled("app", v1alpha1.ReasonOwnershipConflict, "their-tool")
			} else {
				c.Ready("app")
			}
			c.Must(other.gotIn())
			c.Uninstall("app")
			sharedIsBy(c, "them")
		})
	}
}

func TestDriftIsRepairedAndOthersFieldsSurvive(t *testing.T) {
	c := begin(t)
	c.Run()
	c.Deploy("web", "chart: {name: hello}, values: {replicaCount: 0}")
	page := harness.Get[corev1.ConfigMap](c, "web").Data["index.html"]
	pageIsBack := func(want map[string]string) {
		t.Helper()
		c.Eventually("the repair", func() error {
			var live corev1.ConfigMap
			if err := c.Read("web", &live); err != nil || !maps.Equal(live.Data, want) {
				return fmt.Errorf("it has %v (%w)", live.Data, err)
			}
			return nil
		})
	}

	c.Edit("their-editor", "web", &corev1.ConfigMap{}, "data: {index.html: defaced, theirs: kept}")
	pageIsBack(map[string]string{"index.html": page, "theirs": "kept"})
	c.Event("DriftRepaired", "ConfigMap "+c.Namespace+"/web", "index.html", "their-editor")

	c.Edit("their-editor", "web", &corev1.ConfigMap{}, "data: {index.html: null}")
	pageIsBack(map[string]string{"index.html": page, "theirs": "kept"})

	c.Delete("web", &corev1.ConfigMap{})
	pageIsBack(map[string]string{"index.html": page})
	c.Event("DriftRepaired", "deleted")

	c.Edit("their-editor", "web", &appsv1.Deployment{}, "{metadata: {labels: {team: blue}}, spec: {minReadySeconds: 7}}")
	c.Deploy("web", "chart: {name: hello}, values: {replicaCount: 0, message: changed}")
	if live := harness.Get[appsv1.Deployment](c, "web"); live.Labels["team"] != "blue" || live.Spec.MinReadySeconds != 7 {
		t.Errorf("an upgrade removed others' fields: labels %v, minReadySeconds %d", live.Labels, live.Spec.MinReadySeconds)
	}
}

func TestAdoptionKeepsKeysThatNoChartMade(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {{ toJson .Values }} }`))
	c.Kubectl("create", "configmap", "shared", "--from-literal=both=same", "--from-literal=precious=kept")
	c.Deploy("app", "chart: {name: app}, adopt: Unowned, values: {both: same, ours: new}")
	c.Deploy("app", "chart: {name: app}, adopt: Unowned, values: {ours: new}")
	if data := harness.Get[corev1.ConfigMap](c, "shared").Data; !maps.Equal(data, map[string]string{"precious": "kept", "ours": "new"}) {
		t.Errorf("the ConfigMap has %v", data)
	}
}
