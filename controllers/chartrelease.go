package controllers

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine"
	"github.com/refit-operator/refit/internal/kube/object"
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

func (a chartReleases) release(resource *unstructured.Unstructured, release *engine.Release) error {
	release.Catalog = a.catalog
	release.Trusted = slices.Contains(a.trusted, "*") || slices.Contains(a.trusted, resource.GetNamespace())
	return convert(resource.Object["spec"], &release.Spec)
}

func (chartReleases) status(_ *resourceRecord, status *v1alpha1.ChartReleaseStatus) any {
	return status
}

func (chartReleases) formerFinalizers() []string { return nil }

// releaseOf decodes a resource. A status that cannot be decoded counts as lost, as after a restore.
func releaseOf(adapter adapter, resource *unstructured.Unstructured) engine.Release {
	release := engine.Release{
		Owner: ownerOf(resource), UID: resource.GetUID(), Generation: resource.GetGeneration(),
		Annotations: resource.GetAnnotations(), Deleting: resource.GetDeletionTimestamp() != nil,
	}
	if json.Unmarshal(object.StatusJSON(resource), &release.Status) != nil {
		release.Status = v1alpha1.ChartReleaseStatus{}
	}
	release.Undecodable = adapter.release(resource, &release)
	return release
}

// convert goes through JSON, whose errors name the field.
func convert(content, into any) error {
	encoded, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}
