package plan

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine"
	"github.com/refit-operator/refit/internal/helmoperator"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/watches"
)

// Watched reports what an operator with a watches file would do to the
// resources of its kinds that selector matches, in a namespace or for "" in all.
func (p *Previewer) Watched(ctx context.Context, all []watches.Watch, namespace string, selector labels.Selector) (*Report, error) {
	var found []engine.Release
	for _, watch := range all {
		scope := object.Ref{APIVersion: watch.Kind.GroupVersion().String(), Kind: watch.Kind.Kind, Namespace: namespace}
		list, err := p.engine.Local.As("").List(ctx, scope, selector)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", watch.Kind.GroupKind(), err)
		}
		for _, resource := range list.Items {
			if watch.Selector == nil || watch.Selector.Matches(labels.Set(resource.GetLabels())) {
				found = append(found, watchedRelease(watch, &resource))
			}
		}
	}
	return each(found, func(release engine.Release) Release { return p.plan(ctx, release) }), nil
}

func watchedRelease(watch watches.Watch, resource *unstructured.Unstructured) engine.Release {
	release := engine.Release{
		Owner: object.Owner(object.RefOf(resource).Key()), UID: resource.GetUID(), Generation: resource.GetGeneration(),
		Annotations: resource.GetAnnotations(), Deleting: resource.GetDeletionTimestamp() != nil,
	}
	// As for the operator, a status that cannot be read counts as lost.
	status, _ := resource.Object["status"].(map[string]any)
	if read, err := object.As[v1alpha1.ChartReleaseStatus](&unstructured.Unstructured{Object: status}); err == nil {
		release.Status = *read
	}
	release.Undecodable = helmoperator.Read(watch, resource, &release)
	return release
}
