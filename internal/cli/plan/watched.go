package plan

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/helmoperator"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/watches"
)

// Watched reports what an operator with a watches file would do to the
// resources of its kinds that selector matches, in a namespace or for "" in all.
func (p *Previewer) Watched(ctx context.Context, all []watches.Watch, namespace string, selector labels.Selector) (*Report, error) {
	var found []*release.Release
	for _, watch := range all {
		scope := object.Ref{APIVersion: watch.Kind.GroupVersion().String(), Kind: watch.Kind.Kind, Namespace: namespace}
		list, err := p.engine.Local.As("").List(ctx, scope, selector)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", watch.Kind.GroupKind(), err)
		}
		readSpec := func(resource *unstructured.Unstructured, r *release.Release) error {
			return helmoperator.Read(watch, resource, r)
		}
		for _, resource := range list.Items {
			if watch.Selector == nil || watch.Selector.Matches(labels.Set(resource.GetLabels())) {
				found = append(found, release.Decode(&resource, readSpec))
			}
		}
	}
	return each(found, func(r *release.Release) Release { return p.plan(ctx, r) }), nil
}
