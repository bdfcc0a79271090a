package offline

import (
	"context"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// Install renders a chart as its first revision, in a cluster where lookup finds nothing.
func Install(ctx context.Context, drafter revision.Drafter) (*revision.Revision, error) {
	drafter.Input.Release.Revision, drafter.Input.Release.Upgrade = 1, false
	drafter.Input.Lookup = lookupIn(&revision.Revision{})
	return drafter.Draft(ctx, revision.Seed{})
}

// Upgrade renders a chart as the revision after installed, whose generated values it keeps and whose objects lookup finds.
func Upgrade(ctx context.Context, drafter revision.Drafter, installed *revision.Revision) (*revision.Revision, error) {
	drafter.Input.Release.Revision, drafter.Input.Release.Upgrade = installed.Number+1, true
	drafter.Input.Lookup = lookupIn(installed)
	return drafter.Draft(ctx, installed.Seed)
}

func lookupIn(installed *revision.Revision) render.LookupFunc {
	return func(_ context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		obj, found := installed.Find(object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name})
		if !found {
			return map[string]any{}, nil
		}
		content, err := obj.Decode()
		if err != nil {
			return nil, err
		}
		return content.Object, nil
	}
}
