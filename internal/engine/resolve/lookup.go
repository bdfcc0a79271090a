package resolve

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// lookup answers templates with the release's permissions. It does not find the hidden objects.
func (r *Resolver) lookup(hidden []object.Key) render.LookupFunc {
	client := r.Target.Client
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		ref := object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
		if slices.Contains(hidden, ref.Key()) {
			return map[string]any{}, nil
		}
		found, err := getOrList(ctx, client, ref)
		if err != nil {
			return nil, fault.Rejected(ref, err)
		}
		r.Revisions.Redactor.AddObject(found)
		seen := versionsIn(found)
		r.lookups.Store(ref, fault.Probe(func(ctx context.Context) bool {
			again, err := getOrList(ctx, client, ref)
			return err == nil && versionsIn(again) == seen
		}))
		return found, nil
	}
}

// LookupWith answers templates with a client's permissions, outside a reconcile.
func LookupWith(client kube.Client) render.LookupFunc {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		return getOrList(ctx, client, object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
	}
}

// Lookups returns a probe for each thing that the chart has looked up. It says whether the answer is still the same.
func (r *Resolver) Lookups() (probes []fault.Probe) {
	for _, probe := range r.lookups.Range {
		probes = append(probes, probe.(fault.Probe))
	}
	return probes
}

// versionsIn digests the resourceVersion of an object, or those of a list's items.
func versionsIn(found map[string]any) string {
	answer := &unstructured.Unstructured{Object: found}
	if !answer.IsList() {
		return answer.GetResourceVersion()
	}
	var versions []string
	_ = answer.EachListItem(func(item runtime.Object) error { // Its items are objects.
		versions = append(versions, item.(*unstructured.Unstructured).GetResourceVersion())
		return nil
	})
	return object.Hash(versions...)
}

// getOrList returns an empty map for what does not exist.
func getOrList(ctx context.Context, client kube.Client, ref object.Ref) (map[string]any, error) {
	found, err := fetch(kube.WithBoundedAnswers(ctx), client, ref)
	if apierrors.IsNotFound(err) || errors.Is(err, kube.ErrNotServed) {
		return map[string]any{}, nil
	}
	return found, err
}

func fetch(ctx context.Context, client kube.Client, ref object.Ref) (map[string]any, error) {
	if ref.Name == "" {
		list, err := client.List(ctx, ref, labels.Everything())
		if err != nil {
			return nil, err
		}
		return list.UnstructuredContent(), nil
	}
	live, err := client.Get(ctx, ref)
	if live == nil {
		return map[string]any{}, err
	}
	return live.Object, nil
}
