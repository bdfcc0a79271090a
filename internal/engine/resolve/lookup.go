package resolve

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// lookup answers templates with the release's permissions. It does not find the hidden objects.
func lookup(client kube.Client, redactor *revision.Redactor, hidden []object.Key) render.LookupFunc {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		ref := object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
		if slices.Contains(hidden, ref.Key()) {
			return map[string]any{}, nil
		}
		found, err := getOrList(kube.WithBoundedAnswers(ctx), client, ref)
		if apierrors.IsNotFound(err) || errors.Is(err, kube.ErrNotServed) {
			return map[string]any{}, nil
		}
		redactor.AddObject(found)
		return found, fault.Rejected(ref, err)
	}
}

func getOrList(ctx context.Context, client kube.Client, ref object.Ref) (map[string]any, error) {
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
