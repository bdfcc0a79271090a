package render

import (
	"iter"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// allCharts yields a chart and its subcharts at every depth.
func allCharts(root *helmchart.Chart) iter.Seq[*helmchart.Chart] {
	return func(yield func(*helmchart.Chart) bool) {
		for queue := []*helmchart.Chart{root}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Dependencies()...)
		}
	}
}

// cloneTree copies the parts of a chart that Helm or a template can change.
// Files and default values are shared: Helm copies the values before use.
func cloneTree(chart *helmchart.Chart) *helmchart.Chart {
	clone, metadata := *chart, *chart.Metadata
	clone.Metadata = &metadata
	// The template function sortAlpha sorts these in place.
	metadata.Keywords, metadata.Sources = slices.Clone(metadata.Keywords), slices.Clone(metadata.Sources)
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}
	subcharts := slices.Clone(chart.Dependencies())
	for i, subchart := range subcharts {
		subcharts[i] = cloneTree(subchart)
	}
	// Helm's loader leaves subcharts in random order.
	slices.SortFunc(subcharts, func(a, b *helmchart.Chart) int {
		return strings.Compare(a.Name()+" "+a.Metadata.Version, b.Name()+" "+b.Metadata.Version)
	})
	clone.SetDependencies(subcharts...)
	return &clone
}
