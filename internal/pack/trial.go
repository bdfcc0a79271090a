package pack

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
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/analysis/rbac"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// trialNamespace stands for any release's namespace. No chart names it.
const trialNamespace = "refit-trial"

// tryExamples renders each chart version with each example, as an install and as an upgrade.
func (r *release) tryExamples(ctx context.Context) error {
	for _, chart := range r.charts {
		if !slices.ContainsFunc(r.Examples, func(e Example) bool { return e.suits(chart.Version()) }) {
			return fmt.Errorf("no example suits %s %s, so its permissions are unknown: add one", chart.Name(), chart.Version())
		}
		for _, example := range r.Examples {
			if !example.suits(chart.Version()) {
				continue
			}
			if err := r.try(ctx, chart, example); err != nil {
				return fmt.Errorf("rendering the example %s with %s %s: %w", example.Name, chart.Name(), chart.Version(), err)
			}
		}
	}
	r.warnOfUnrenderedKinds()
	return nil
}

func (r *release) try(ctx context.Context, chart *render.Chart, example Example) error {
	in, err := r.input(example, r.OverrideValues)
	if err != nil {
		return err
	}
	in.Release.Namespace = trialNamespace
	drafter := revision.Drafter{Render: render.Render, Chart: chart, Input: in}
	installed, err := offline.Install(ctx, drafter)
	if err != nil {
		return err
	}
	upgraded, err := offline.Upgrade(ctx, drafter, installed)
	if err != nil {
		return err
	}
	for _, content := range []*revision.Revision{installed, upgraded} {
		rendered, err := offline.Objects(content)
		if err != nil {
			return err
		}
		for _, obj := range rendered {
			r.objects = append(r.objects, obj.Content)
		}
		r.trials = append(r.trials, content)
	}
	r.noteVariableNames(ctx, drafter, installed)
	return nil
}

// noteVariableNames renders a trial again as another release. A chart that then fails takes only the one name.
func (r *release) noteVariableNames(ctx context.Context, drafter revision.Drafter, installed *revision.Revision) {
	drafter.Input.Release.Name, drafter.Input.Release.Namespace = "x"+object.Hash(drafter.Input.Release.Name)[:8], "other"
	if other, err := offline.Install(ctx, drafter); err == nil {
		r.variableNames = r.variableNames.Union(rbac.NamesInRoles(installed).Difference(rbac.NamesInRoles(other)))
	}
}

// input describes the first install of an example.
func (c *Config) input(example Example, overrideValues map[string]string) (render.Input, error) {
	overrides := map[string]any{}
	for _, path := range slices.Sorted(maps.Keys(overrideValues)) {
		if err := strvals.ParseIntoString(path+"="+overrideValues[path], overrides); err != nil {
			return render.Input{}, fmt.Errorf("overrideValues.%s: %w", path, err)
		}
	}
	return render.Input{
		Release:      render.Release{Name: example.Name, Namespace: "default", Revision: 1},
		Values:       render.MergeValues(example.Values, overrides),
		Capabilities: render.Capabilities{KubeVersion: "v" + c.MinKubeVersion, APIVersions: slices.Concat(stableAPIs(), c.APIVersions)},
	}, nil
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
	for _, obj := range r.objects {
		delete(mentioned, obj.GetKind())
	}
	if len(mentioned) > 0 {
		r.report.warn("the templates mention kinds that no example renders, so the operator may lack the permissions for them: %s. Add an example for each that you support",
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
