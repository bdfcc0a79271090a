// Package helm tests, on a real control plane, that charts mean to Refit what they mean to Helm.
package helm

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

var env *harness.Env

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, &env, cluster.Options{PodStartDelay: 200 * time.Millisecond}))
}

// begin gives a test its own namespace, and lets it run beside the others.
func begin(t *testing.T) *harness.Case {
	t.Helper()
	t.Parallel()
	return env.Case(t)
}

// app returns the spec of a release of the chart app. More fields may follow the values.
func app(version, values string, more ...string) string {
	if values != "" {
		more = append(more, "values: {"+values+"}")
	}
	return strings.Join(append([]string{"chart: {name: app}", "version: " + version}, more...), ", ")
}

// runner is a running operator that can be replaced by another with the same charts.
type runner struct {
	*harness.Operator
	c      *harness.Case
	charts []fs.FS
	minor  int
}

func run(c *harness.Case, charts ...fs.FS) *runner {
	return &runner{Operator: c.Run(charts...), c: c, charts: charts, minor: 1}
}

// serve runs an operator whose chart app 1.0.0 has the given documents.
func serve(c *harness.Case, documents ...string) *runner {
	return run(c, harness.Chart("app", "1.0.0", join(documents...)))
}

// install is serve, and deploys that chart as the release app.
func install(c *harness.Case, values string, documents ...string) *runner {
	c.T.Helper()
	o := serve(c, documents...)
	c.Deploy("app", app("1.0.0", values))
	return o
}

func (o *runner) version() string { return fmt.Sprintf("0.%d.0", o.minor) }

func (o *runner) restart() {
	o.Stop()
	o.Operator = o.c.Start(harness.Setup{Version: o.version(), Charts: o.charts})
}

// upgradeWritesNothing requires that a new operator version, which goes over
// every object of the release app, finds nothing to write or to report.
func (o *runner) upgradeWritesNothing() {
	o.c.T.Helper()
	o.Stop()
	since := time.Now()
	o.minor++
	o.restart()
	release := o.c.ReconciledBy("app", o.version())
	o.c.Must(harness.None(o.c.ChildWrites(since)))
	if drifted := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionDrifted); drifted != nil {
		o.c.T.Fatalf("drift is reported: %s", drifted.Message)
	}
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

// configMap returns a ConfigMap with the given entries, in flow style.
func configMap(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: { %s }", name, data)
}

// deployment returns the Deployment web, with more lines for its spec and more fields for its container.
func deployment(spec, container string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  %s
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: main, image: "web:1", %s }`, spec, container)
}

func when(condition, text string) string {
	return "{{ if " + condition + " }}\n" + text + "\n{{ end }}"
}

func equal[T any](c *harness.Case, what string, got, want T) {
	c.T.Helper()
	if err := differs(got, want); err != nil {
		c.T.Fatalf("%s: %v", what, err)
	}
}

func differs[T any](got, want T) error {
	if reflect.DeepEqual(got, want) {
		return nil
	}
	return fmt.Errorf("got %+v, want %+v", got, want)
}

func data(c *harness.Case, name string) map[string]string {
	c.T.Helper()
	return harness.Get[corev1.ConfigMap](c, name).Data
}

// awaitData waits until a key of a ConfigMap has a value.
func awaitData(c *harness.Case, name, key, want string) {
	c.T.Helper()
	c.Eventually(key+" of the ConfigMap "+name, func() error {
		var live corev1.ConfigMap
		if err := c.Read(name, &live); err != nil {
			return err
		}
		return differs(live.Data[key], want)
	})
}

func secretData(c *harness.Case, name string) map[string]string {
	c.T.Helper()
	plain := map[string]string{}
	for key, value := range harness.Get[corev1.Secret](c, name).Data {
		plain[key] = string(value)
	}
	return plain
}

func annotate(c *harness.Case, key, value string) {
	c.T.Helper()
	c.Edit("test", "app", &v1alpha1.ChartRelease{}, fmt.Sprintf("metadata: {annotations: {%s: %q}}", key, value))
}

func warnings(c *harness.Case) string {
	c.T.Helper()
	return strings.Join(harness.Get[v1alpha1.ChartRelease](c, "app").Status.Warnings, "\n")
}

func awaitRevision(c *harness.Case, number int32) {
	c.T.Helper()
	c.Await("app", fmt.Sprint("to deploy revision ", number), func(release *v1alpha1.ChartRelease) error {
		head := release.Status.History[0]
		return differs([]any{head.Number, head.Phase}, []any{number, v1alpha1.PhaseDeployed})
	})
}

// created lists, in order, the objects of a resource that the case's operators have created.
func created(c *harness.Case, resource string) (names []string) {
	c.T.Helper()
	for _, write := range c.ChildWrites(time.Time{}) {
		if write.Resource == resource && write.Code == http.StatusCreated {
			names = append(names, write.Name)
		}
	}
	return names
}
