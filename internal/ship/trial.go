package ship

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/strvals"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/internal/object"
	"github.com/refit-operator/refit/pkg/render"
)

// probe is in the name and the namespace of a trial's release, so that what depends on them stands out.
const (
	probe          = "zzprobe"
	probeNamespace = probe + "-namespace"
)

// trial is what one chart version does with one example, at an install and at an upgrade.
type trial struct {
	// objects includes the hooks.
	objects []*unstructured.Unstructured
	lookups []object.Ref
}

func (r *release) tryExamples(ctx context.Context) error {
	for _, chart := range r.charts {
		if !slices.ContainsFunc(r.Examples, func(e Example) bool { return e.suits(chart.Version()) }) {
			return fmt.Errorf("no example suits %s %s, so its rights are unknown: add one", chart.Name(), chart.Version())
		}
		for _, example := range r.Examples {
			if !example.suits(chart.Version()) {
				continue
			}
			tried, err := r.try(ctx, chart, example)
			if err != nil {
				return fmt.Errorf("rendering the example %s with %s %s: %w", example.Name, chart.Name(), chart.Version(), err)
			}
			r.trials = append(r.trials, tried)
		}
	}
	r.warnOfUnrenderedKinds()
	return nil
}

func (r *release) try(ctx context.Context, chart *render.Chart, example Example) (tried trial, _ error) {
	in, err := r.input(example)
	if err != nil {
		return tried, err
	}
	in.Release.Name, in.Release.Namespace = probe, probeNamespace
	in.Lookup = func(_ context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		tried.lookups = append(tried.lookups, object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
		return map[string]any{}, nil
	}
	installed, err := render.Render(ctx, chart, in)
	if err != nil {
		return tried, err
	}
	tried.add(installed)
	// Some charts refuse an upgrade unless lookup finds their Secrets.
	if upgraded, err := render.Render(ctx, chart, upgradeOf(in, installed)); err == nil {
		tried.add(upgraded)
	}
	return tried, nil
}

func (t *trial) add(result *render.Result) {
	for _, obj := range result.Objects {
		t.objects = append(t.objects, obj.Content)
	}
	for _, hook := range result.Hooks {
		t.objects = append(t.objects, hook.Content)
	}
}

func (r *release) objects() (all []*unstructured.Unstructured) {
	for _, tried := range r.trials {
		all = append(all, tried.objects...)
	}
	return all
}

// input describes the first install of an example.
func (c *Config) input(example Example) (render.Input, error) {
	overrides := map[string]any{}
	for _, path := range slices.Sorted(maps.Keys(c.OverrideValues)) {
		if err := strvals.ParseIntoString(path+"="+c.OverrideValues[path], overrides); err != nil {
			return render.Input{}, fmt.Errorf("overrideValues.%s: %w", path, err)
		}
	}
	return render.Input{
		Release:      render.Release{Name: example.Name, Namespace: "default", Revision: 1},
		Values:       render.MergeValues(example.Values, overrides),
		Capabilities: render.Capabilities{KubeVersion: "v" + c.MinKubeVersion, APIVersions: slices.Concat(stableAPIs(), c.APIVersions)},
	}, nil
}

func upgradeOf(in render.Input, installed *render.Result) render.Input {
	in.Release.Upgrade, in.Release.Revision, in.Generated = true, 2, installed.Generated
	return in
}

// stableAPIs is what every cluster serves. Helm's default has long-removed betas too, and no kinds.
func stableAPIs() []string {
	apis := []string{"apiextensions.k8s.io/v1", "apiextensions.k8s.io/v1/CustomResourceDefinition", "apiregistration.k8s.io/v1", "apiregistration.k8s.io/v1/APIService"}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" || kind.Version == "v2" {
			apis = append(apis, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

var kindInTemplate = regexp.MustCompile(`(?m)^kind: *"?(\w+)"?\s*$`)

func (r *release) warnOfUnrenderedKinds() {
	mentioned := mentionedKinds(newest(r.charts))
	delete(mentioned, "List")
	for _, obj := range r.objects() {
		delete(mentioned, obj.GetKind())
	}
	if len(mentioned) > 0 {
		r.report.warn("the templates mention kinds that no example renders, so the operator may lack the rights for them: %s. Add an example for each that you support",
			strings.Join(slices.Sorted(maps.Keys(mentioned)), ", "))
	}
}

// mentionedKinds is a guess, from the text of the templates but for tests.
func mentionedKinds(chart *render.Chart) map[string]bool {
	kinds := map[string]bool{}
	unzipped, err := gzip.NewReader(bytes.NewReader(chart.Archive()))
	if err != nil {
		return kinds
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return kinds
		}
		if strings.Contains(header.Name, "/templates/") && !strings.Contains(header.Name, "/tests/") {
			text, _ := io.ReadAll(files) // It is in memory.
			for _, match := range kindInTemplate.FindAllSubmatch(text, -1) {
				kinds[string(match[1])] = true
			}
		}
	}
}
