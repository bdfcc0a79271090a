package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
)

// maxPasses allows for a chain of generated values that each depend on the
// last, such as key, CA and certificate. A pass follows one link of it.
const maxPasses = 6

// Render renders a chart as `helm install` or `helm upgrade` would. It does not
// change in.
//
// A Go template cannot be stopped from outside, so a chart can take unbounded
// time and memory. Render charts that you do not trust in another process.
func Render(ctx context.Context, chart *Chart, in Input) (*Result, error) {
	r := &renderer{chart: chart, in: in, store: newStore(in.Generated)}
	if err := r.prepare(); err != nil {
		return nil, err
	}
	patcher, err := newPatcher(in.Options, in.Release.Namespace)
	if err != nil {
		return nil, err
	}
	files, err := r.executeUntilSettled(ctx)
	if err != nil {
		return nil, err
	}
	result, err := collect(chart, r.tree, files, patcher)
	if err != nil {
		return nil, err
	}
	result.Generated = r.store.export()
	return result, nil
}

// renderer is the state of one call of Render.
type renderer struct {
	chart *Chart
	in    Input
	store *store

	tree         *helmchart.Chart // the enabled charts, under their aliases
	values       map[string]any
	capabilities *common.Capabilities
	lookedUp     []any
	lookupErr    error
}

func (r *renderer) prepare() (err error) {
	if r.capabilities, err = r.in.Capabilities.forHelm(); err != nil {
		return err
	}
	if err := checkInstallable(r.chart.helm, r.capabilities); err != nil {
		return err
	}
	if r.values, err = copyValues(r.in.Values); err != nil {
		return err
	}
	r.tree = cloneTree(r.chart.helm)
	if r.tree.Values, err = defaultsOf(r.chart.helm, r.in.Options); err != nil {
		return err
	}
	dropOverriddenGlobals(r.tree, r.values, nil)
	if err := chartutil.ProcessDependencies(r.tree, r.values); err != nil {
		return coalesceError(err)
	}
	return nil
}

// executeUntilSettled runs the templates again when calls that seemed new turn
// out to be old ones that a new chart version has reworded.
func (r *renderer) executeUntilSettled(ctx context.Context) (map[string]string, error) {
	sites := r.chart.sites()
	marked := sites.mark(r.tree)
	for pass := 1; ; pass++ {
		values, err := r.templateValues()
		if err != nil {
			return nil, err
		}
		if pass == 1 && !r.in.Options.DisableSchemaValidation {
			if err := r.chart.schemas().validate(r.tree, values["Values"].(common.Values)); err != nil {
				return nil, err
			}
		}
		files, err := r.execute(ctx, marked, values)
		if err != nil {
			return nil, r.explain(ctx, err)
		}
		if pass == maxPasses || !r.store.followRewordedCalls(sites) {
			return files, nil
		}
	}
}

// templateValues returns a new copy each time, because templates can change it.
func (r *renderer) templateValues() (common.Values, error) {
	release := r.in.Release
	values, err := valuesutil.ToRenderValuesWithSchemaValidation(r.tree, r.values, common.ReleaseOptions{
		Name:      release.Name,
		Namespace: release.Namespace,
		Revision:  release.Revision,
		IsInstall: !release.Upgrade,
		IsUpgrade: release.Upgrade,
	}, r.capabilities, true)
	if err != nil {
		return nil, coalesceError(err)
	}
	return values, nil
}

func (r *renderer) execute(ctx context.Context, tree *helmchart.Chart, values common.Values) (map[string]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	funcs := template.FuncMap{"lookup": r.lookup(ctx), "keys": sortedKeys, "values": valuesByKey}
	newTracker(ctx, r.chart.sites(), r.store).addFuncs(funcs)
	return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(ctx, tree, values)
}

// explain finds the cause of a failed execution, as Helm keeps only its text.
func (r *renderer) explain(ctx context.Context, failure error) error {
	for _, cause := range []error{r.lookupErr, r.store.err, ctx.Err()} {
		if cause != nil {
			return cause
		}
	}
	// Fail once more without the marks, to quote the chart's own code and columns.
	if values, err := r.templateValues(); err == nil {
		if _, err := r.execute(ctx, r.tree, values); err != nil && r.lookupErr == nil && ctx.Err() == nil {
			failure = err
		}
	}
	private := []any{r.values, r.lookedUp, r.store.values()}
	return fmt.Errorf("%w: %s", ErrTemplate, templateMessage(failure, r.chart.helm, private))
}

func (r *renderer) lookup(ctx context.Context) func(apiVersion, kind, namespace, name string) (map[string]any, error) {
	return func(apiVersion, kind, namespace, name string) (map[string]any, error) {
		if r.in.Lookup == nil {
			return map[string]any{}, nil
		}
		found, err := r.in.Lookup(ctx, apiVersion, kind, namespace, name)
		if err == nil {
			found, err = copyValues(found) // the template may change it
		}
		if err != nil {
			r.lookupErr = fmt.Errorf("lookup of %.100s: %w", kind, err)
			return nil, r.lookupErr
		}
		r.lookedUp = append(r.lookedUp, found)
		return found, nil
	}
}

func (c Capabilities) forHelm() (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if len(c.APIVersions) > 0 {
		capabilities.APIVersions = c.APIVersions
	}
	if c.KubeVersion != "" {
		version, err := common.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrKubeVersion, err)
		}
		capabilities.KubeVersion = *version
	}
	return capabilities, nil
}

func checkInstallable(chart *helmchart.Chart, capabilities *common.Capabilities) error {
	if chart.Metadata.Type == "library" {
		return fmt.Errorf("%w: %s is a library chart, which only other charts can use", ErrTemplate, chart.Name())
	}
	for _, wanted := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(sub *helmchart.Chart) bool { return sub.Name() == wanted.Name }) {
			return fmt.Errorf("%w: Chart.yaml depends on %s, which is missing from charts/; run `helm dependency build`", ErrTemplate, wanted.Name)
		}
	}
	wanted := chart.Metadata.KubeVersion
	if wanted != "" && !chartutil.IsCompatibleRange(wanted, capabilities.KubeVersion.String()) {
		return fmt.Errorf("%w: chart %s %s requires Kubernetes %s, and the cluster runs %s; choose another chart version",
			ErrKubeVersion, chart.Name(), chart.Metadata.Version, wanted, capabilities.KubeVersion.Version)
	}
	return nil
}

// coalesceError rewords Helm's error, which goes on to print the value.
func coalesceError(err error) error {
	rest, isMismatch := strings.CutPrefix(err.Error(), "type mismatch on ")
	if !isMismatch {
		return fmt.Errorf("%w: they cannot be merged with the chart's defaults", ErrValues)
	}
	subchart, _, _ := strings.Cut(rest, ":")
	return fmt.Errorf("%w: %s is the name of a subchart, so its value must be a map", ErrValues, subchart)
}

// sortedKeys and valuesByKey replace template functions whose order is random
// in Helm, which would make every render differ from the last.
func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func valuesByKey(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}
