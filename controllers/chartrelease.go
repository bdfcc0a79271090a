package controllers

import (
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/release"
)

// chartReleases adapts Refit's own kind.
type chartReleases struct {
	catalog *source.Catalog
	trusted []string
}

func newChartReleases(log logr.Logger, options Options) (chartReleases, error) {
	catalog, err := source.NewCatalog(options.Charts...)
	if err != nil {
		return chartReleases{}, fmt.Errorf("reading the catalog: %w", err)
	}
	for _, problem := range catalog.Problems() {
		log.Error(problem, "A chart is left out of the catalog")
	}
	return chartReleases{catalog: catalog, trusted: options.TrustedNamespaces}, nil
}

func (chartReleases) kind() schema.GroupVersionKind {
	return v1alpha1.GroupVersion.WithKind(v1alpha1.ChartReleaseKind)
}

func (a chartReleases) readSpec(resource *unstructured.Unstructured, r *release.Release) error {
	r.Catalog = a.catalog
	r.Trusted = slices.Contains(a.trusted, "*") || slices.Contains(a.trusted, resource.GetNamespace())
	return release.ReadChartReleaseSpec(resource, r)
}

func (chartReleases) status(_ *resourceWriter, status *v1alpha1.ChartReleaseStatus) any {
	return status
}

func (chartReleases) formerFinalizers() []string { return nil }
