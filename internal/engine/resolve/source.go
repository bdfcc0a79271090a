package resolve

import (
	"context"
	"errors"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/pkg/render"
)

// OpenSource returns the catalog or repository that has a release's chart, and the credentials that it is read with.
func OpenSource(ctx context.Context, r *release.Release, read release.InputFunc, repositories *source.Repositories) (source.Source, source.Credentials, error) {
	var credentials source.Credentials
	chart := r.Spec.Chart
	if chart.Repository == "" {
		return r.Catalog, credentials, nil
	}
	if chart.SecretRef != nil {
		secret, err := r.Secret(ctx, read, chart.SecretRef.Name, "spec.chart.secretRef")
		if err != nil {
			return nil, credentials, err
		}
		credentials, err = source.CredentialsFromSecret(secret)
		if err != nil {
			return nil, credentials, stallFor(err, v1alpha1.ReasonSourceRefused)
		}
	}
	repository, err := repositories.Open(chart.Repository, credentials)
	return repository, credentials, stallFor(err, v1alpha1.ReasonSourceRefused)
}

const (
	sourcePatience = 250 * time.Millisecond
	sourcePoll     = time.Second
)

// impatientSource returns a Wait where a slow repository would hold a worker. The download goes on in the background.
type impatientSource struct {
	source.Source
	repository string
}

func (s impatientSource) Versions(ctx context.Context, name string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	versions, err := s.Source.Versions(ctx, name)
	return versions, s.explain(ctx, name, err)
}

func (s impatientSource) Chart(ctx context.Context, name, version string) (*render.Chart, error) {
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	chart, err := s.Source.Chart(ctx, name, version)
	return chart, s.explain(ctx, name, err)
}

func (s impatientSource) explain(ctx context.Context, name string, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return fault.Postponed(sourcePoll, "chart %s from %s", name, s.repository)
	}
	return stallFor(err, v1alpha1.ReasonSourceUnavailable)
}
