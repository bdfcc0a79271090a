// Package kinds tests the operator as a process that serves a watches file, with
// no more permissions than operator-sdk's scaffold grants, and beside the real helm-operator.
package kinds

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// asRefit makes the test binary the refit command, which spares a second link.
const asRefit = "REFIT_TEST_AS_COMMAND"

var env *harness.Env

func TestMain(m *testing.M) {
	if os.Getenv(asRefit) != "" {
		os.Exit(cli.Main(signals.SetupSignalHandler(), os.Args))
	}
	harness.Init()
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting the test cluster:", err)
	}
	os.Exit(code)
}

// runTests gives the tests a cluster that serves Webs, and no ChartReleases.
func runTests(m *testing.M) (int, error) {
	ctx := context.Background()
	started, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return 1, err
	}
	defer started.Stop()
	env = &harness.Env{Cluster: started}
	if err := env.Define(ctx, crd(sharedGroup, "Namespaced", anyFields, anyFields), "-"); err != nil {
		return 1, err
	}
	if env.Client, err = harness.NewClient(env.Config); err != nil {
		return 1, err
	}
	return m.Run(), nil
}

const (
	sharedGroup = "example.com"
	anyFields   = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
)

func crd(group, scope, spec, status string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: webs.%[1]s}
spec:
  group: %[1]s
  names: {kind: Web, plural: webs}
  scope: %s
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, properties: {spec: %s, status: %s}}}
`, group, scope, spec, status)
}

// project is a vendor's operator: its directory, its kind, its permissions, and a namespace to try it in.
type project struct {
	*harness.Case
	dir, group, user string
}

func begin(t *testing.T) *project {
	t.Helper()
	t.Parallel()
	return newProject(env.Case(t))
}

func newProject(c *harness.Case) *project {
	p := &project{Case: c, dir: c.T.TempDir(), group: sharedGroup, user: "operator-" + c.Namespace}
	p.watch("")
	return p
}

// ownCRD gives the project a group that no other test has.
func (p *project) ownCRD(scope, spec, status string) {
	p.T.Helper()
	p.group = p.Namespace + "." + sharedGroup
	p.Must(env.Define(p.T.Context(), crd(p.group, scope, spec, status), "-"))
	p.watch("")
}

func (p *project) write(path, content string) {
	p.T.Helper()
	path = filepath.Join(p.dir, path)
	p.Must(os.MkdirAll(filepath.Dir(path), 0o750))
	p.Must(os.WriteFile(path, []byte(content), 0o600))
}

// watch writes watches.yaml, with further fields in flow style.
func (p *project) watch(fields string) {
	p.T.Helper()
	p.write("watches.yaml", fmt.Sprintf("- {group: %s, version: v1, kind: Web, chart: helm-charts/web, %s}\n", p.group, fields))
}

// chart writes the watched chart.
func (p *project) chart(version, template string) {
	p.T.Helper()
	p.chartIn("helm-charts/web", version, template)
}

func (p *project) chartIn(dir, version, template string) {
	p.T.Helper()
	p.write(dir+"/Chart.yaml", "apiVersion: v2\nname: web\nversion: "+version+"\n")
	p.write(dir+"/templates/all.yaml", template)
}

// settings is a template of one ConfigMap, named after the release, with the given data.
func settings(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n  " + data + "\n"
}

const (
	message      = `message: {{ .Values.message | default "hello" | quote }}`
	chartVersion = `message: "{{ .Chart.Version }}"`
)
