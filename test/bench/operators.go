package main

import (
	"context"
	"fmt"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// launch is one version of an operator, and when its work is done.
type launch struct {
	argv []string
	// asShipped are further arguments, for the restart.
	asShipped []string
	goal      goal
	// before runs ahead of the clock.
	before func() error
}

func (t *trial) refit(ctx context.Context) (result, error) {
	spec := "chart: {name: app}"
	var served *harness.Repository
	switch {
	case t.repository:
		served = &harness.Repository{}
		server := httptest.NewServer(served)
		defer server.Close()
		spec = "chart: {name: app, repository: '" + server.URL + "'}"
	case t.chartDir != "":
		spec = "chart: {name: " + realChart + "}, versionRange: '*'"
	}
	if err := t.createResources(ctx, "{apiVersion: refit.dev/v1alpha1, kind: ChartRelease, spec: {management: Automatic, "+spec+"}}"); err != nil {
		return result{}, err
	}
	return t.operate(ctx, t.refitAt(firstVersion, oldChart, served), new(t.refitAt(sameVersion, oldChart, served)), t.refitAt(nextVersion, newChart, served))
}

func (t *trial) refitAt(version, chart string, served *harness.Repository) launch {
	catalog := filepath.Join(t.dir, t.name, version)
	argv := []string{t.binaries[version], "run", "--charts-dir", catalog}
	if !t.confined {
		argv = append(argv, "--trusted-namespaces", "*")
	}
	return launch{
		argv: argv, asShipped: []string{"--leader-elect"},
		before: func() error {
			switch {
			case served != nil:
				if err := os.MkdirAll(catalog, 0o750); err != nil {
					return err
				}
				return served.Publish("app", chart, t.chart(chart))
			case t.chartDir != "":
				return copyArchive(t.chartDir, chart == newChart, catalog)
			default:
				return os.CopyFS(catalog, t.chart(chart))
			}
		},
		goal: reconciled(version, 1),
	}
}

func reconciled(version string, generation int) goal {
	return goal{v1alpha1.GroupVersion.WithResource("chartreleases"), func(release *unstructured.Unstructured) bool {
		reconciledVersion, _, _ := unstructured.NestedString(release.Object, "status", "reconciledVersion")
		return reconciledVersion == fmt.Sprint(version, "-", generation)
	}}
}

// copyArchive copies the oldest or the newest archive of a directory.
func copyArchive(from string, newest bool, to string) error {
	archives, err := fs.Glob(os.DirFS(from), "*.tgz")
	if err != nil || len(archives) < 2 {
		return fmt.Errorf("%s must hold two versions of the chart", from)
	}
	versionOf := func(archive string) *semver.Version {
		return semver.MustParse(strings.TrimSuffix(strings.TrimPrefix(archive, realChart+"-"), ".tgz"))
	}
	slices.SortFunc(archives, func(a, b string) int { return versionOf(a).Compare(versionOf(b)) })
	if newest {
		slices.Reverse(archives)
	}
	content, err := os.ReadFile(filepath.Join(from, archives[0]))
	if err != nil {
		return err
	}
	return os.CopyFS(to, fstest.MapFS{archives[0]: {Data: content}})
}

const peerCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.bench.example}
spec:
  group: bench.example
  names: {kind: App, plural: apps}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func (t *trial) helmOperator(ctx context.Context) (result, error) {
	binary, err := cluster.Tool(ctx, "helm-operator")
	if err != nil {
		return result{}, err
	}
	if err := t.Define(ctx, peerCRD, "-"); err != nil {
		return result{}, err
	}
	if err := t.createResources(ctx, "{apiVersion: bench.example/v1, kind: App, spec: {}}"); err != nil {
		return result{}, err
	}
	return t.operate(ctx, t.helmOperatorAt(binary, oldChart), nil, t.helmOperatorAt(binary, newChart))
}

// helmOperatorAt keeps the default settings, but for the ports, which would be on every interface.
func (t *trial) helmOperatorAt(binary, chart string) launch {
	home := filepath.Join(t.dir, t.name, chart)
	watches := filepath.Join(home, "watches.yaml")
	return launch{
		argv: []string{binary, "run", "--watches-file", watches, "--metrics-bind-address", "0", "--health-probe-bind-address", "0"},
		before: func() error {
			if err := os.CopyFS(home, t.chart(chart)); err != nil {
				return err
			}
			return os.WriteFile(watches, fmt.Appendf(nil, "[{group: bench.example, version: v1, kind: App, chart: %q}]", filepath.Join(home, "app")), 0o600)
		},
		goal: goal{schema.GroupVersionResource{Group: "bench.example", Version: "v1", Resource: "apps"}, func(app *unstructured.Unstructured) bool {
			manifest, _, _ := unstructured.NestedString(app.Object, "status", "deployedRelease", "manifest")
			return strings.Contains(manifest, "app:"+chart)
		}},
	}
}
