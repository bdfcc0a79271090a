// Package cli tests the command line and the monitoring as a user meets them, on a real control plane.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

var (
	env    *harness.Env
	update = flag.Bool("update", false, "rewrite the golden files")
)

func TestMain(m *testing.M) {
	// Under the command's names this binary is the command, which saves linking another.
	if name := filepath.Base(os.Args[0]); strings.HasSuffix(name, "refit") {
		sandbox.Main()
		os.Exit(cli.Main(context.Background(), os.Args))
	}
	// No test may find the developer's own cluster, or the one that CI runs in.
	if err := errors.Join(os.Setenv("KUBECONFIG", os.DevNull), os.Unsetenv("KUBERNETES_SERVICE_HOST")); err != nil {
		panic(err)
	}
	os.Exit(harness.Main(m, &env, cluster.Options{}))
}

func begin(t *testing.T) *harness.Case {
	t.Helper()
	t.Parallel()
	return env.Case(t)
}

// result is what a command printed, and its exit code.
type result struct {
	t        *testing.T
	out, err string
	code     int
}

// standalone runs the command with no cluster.
func standalone(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	var out, err strings.Builder
	code := cli.Run(t.Context(), append([]string{"refit"}, args...), cli.Streams{In: strings.NewReader(stdin), Out: &out, Err: &err})
	return result{t: t, out: out.String(), err: err.String(), code: code}
}

// refit runs the command in the case's namespace as the administrator, unless args name another kubeconfig.
func refit(c *harness.Case, stdin string, args ...string) result {
	c.T.Helper()
	return standalone(c.T, stdin, append([]string{args[0], "--kubeconfig", c.Kubeconfig, "-n", c.Namespace}, args[1:]...)...)
}

func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("the exit code is %d, not %d:\n%s%s", r.code, code, r.out, r.err)
	}
	return r
}

func (r result) says(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.out+r.err, part) {
			r.t.Errorf("%q is missing from:\n%s%s", part, r.out, r.err)
		}
	}
	return r
}

func (r result) omits(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		if strings.Contains(r.out+r.err, part) {
			r.t.Errorf("%q is in:\n%s%s", part, r.out, r.err)
		}
	}
	return r
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.out), &value); err != nil {
		r.t.Fatalf("%v:\n%s%s", err, r.out, r.err)
	}
	return value
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)

// golden compares all output, its times aside, with a file in testdata.
func (r result) golden(name string) result {
	r.t.Helper()
	got, path := timestamp.ReplaceAllString(r.out+r.err, "2000-01-01T00:00:00Z"), filepath.Join("testdata", name)
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			r.t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if diff := cmp.Diff(string(want), got); err != nil || diff != "" {
		r.t.Errorf("%s differs (run with -update to accept): %v\n%s", path, err, diff)
	}
	return r
}

// release returns a file with one ChartRelease. The spec is written as for Case.Release.
func release(name, spec string) string {
	return fmt.Sprintf("apiVersion: refit.dev/v1alpha1\nkind: ChartRelease\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

// shop is a chart with something of everything, whose second version changes, drops and adds objects.
const shop = "testdata/charts"

func shopCharts() fs.FS { return os.DirFS(shop) }

// folderOf writes charts to disk, for --charts-dir.
func folderOf(t *testing.T, charts ...fs.FS) string {
	t.Helper()
	dir := t.TempDir()
	for i, chart := range charts {
		if err := os.CopyFS(filepath.Join(dir, fmt.Sprint(i)), chart); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// userWith returns the kubeconfig of a user who has a cluster role in the case's namespace, and may edit releases.
func userWith(c *harness.Case, role string) string {
	c.T.Helper()
	user := role + "-" + c.Namespace
	c.Kubectl("create", "role", "releases", "--verb=*", "--resource=chartreleases")
	c.Kubectl("create", "rolebinding", "releases", "--role=releases", "--user="+user)
	c.Kubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+user)
	c.Eventually("the role to count", func() error {
		_, err := c.Env.Kubectl(c.T.Context(), "", "-n", c.Namespace, "auth", "can-i", "list", "pods", "--as", user)
		return err
	})
	kubeconfig, err := c.KubeconfigFor(c.UserConfig(user))
	c.Must(err)
	return kubeconfig
}
