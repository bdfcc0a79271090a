package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/helmoperator"
	"github.com/refit-operator/refit/internal/kube"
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
		for _, resource := range list.Items {
			if watch.Selector == nil || watch.Selector.Matches(labels.Set(resource.GetLabels())) {
				found = append(found, decode(watch, &resource))
			}
		}
	}
	return each(found, func(r *release.Release) Release { return p.plan(ctx, r) }), nil
}

func decode(watch watches.Watch, resource *unstructured.Unstructured) *release.Release {
	return release.Decode(resource, func(resource *unstructured.Unstructured, r *release.Release) error {
		return helmoperator.Read(watch, resource, r)
	})
}

// WatchedEdits is Edits for resources of the kinds of a watches file.
func (p *Previewer) WatchedEdits(ctx context.Context, all []watches.Watch, wanted []*unstructured.Unstructured) *Report {
	return each(wanted, func(resource *unstructured.Unstructured) Release {
		watch := all[slices.IndexFunc(all, func(watch watches.Watch) bool { return watch.Kind.GroupKind() == object.RefOf(resource).GroupKind() })]
		edited, warning, err := p.tryEdit(ctx, resource)
		if err != nil {
			return failed(decode(watch, resource), "", err)
		}
		planned := p.plan(ctx, decode(watch, edited))
		if warning != "" {
			planned.Warnings = append(planned.Warnings, warning)
		}
		return planned
	})
}

// tryEdit returns a resource as the server would store it, with the defaults of its CRD.
func (p *Previewer) tryEdit(ctx context.Context, wanted *unstructured.Unstructured) (edited *unstructured.Unstructured, warning string, err error) {
	client := p.engine.Local.As("").DryRun()
	live, err := client.Get(ctx, object.RefOf(wanted))
	if err != nil {
		return nil, "", err
	}
	edited, try := wanted.DeepCopy(), client.Create
	delete(edited.Object, "status")
	if live != nil {
		annotations := labels.Merge(live.GetAnnotations(), wanted.GetAnnotations())
		edited, try = live, client.Replace
		edited.Object["spec"] = wanted.Object["spec"]
		edited.SetAnnotations(annotations)
	}
	accepted, err := try(ctx, edited)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || errors.Is(err, kube.ErrNotServed) {
		edited.SetGeneration(edited.GetGeneration() + 1)
		return edited, "the API server could not validate the resource itself: " + err.Error(), nil
	}
	if apierrors.IsConflict(err) { // The operator wrote the status in between.
		return p.tryEdit(ctx, wanted)
	}
	return accepted, "", err
}
