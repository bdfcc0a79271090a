package resolve

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/signature"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/pkg/render"
)

// OpenSource returns the catalog or repository that has a release's chart, and the credentials that it is read with.
func OpenSource(ctx context.Context, r *release.Release, read release.InputFunc, repositories *source.Repositories) (source.Source, source.Credentials, error) {
	var credentials source.Credentials
	chart := r.Spec.Chart
	trust, err := readTrust(ctx, r, read)
	if chart.Repository == "" || err != nil {
		return r.Catalog, credentials, err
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
	if chart.PassCredentials {
		credentials = credentials.PassedOn()
	}
	repository, err := repositories.Open(chart.Repository, credentials, trust)
	return repository, credentials, stallFor(err, v1alpha1.ReasonSourceRefused)
}

func readTrust(ctx context.Context, r *release.Release, read release.InputFunc) (trust source.Trust, err error) {
	chart := r.Spec.Chart
	trust.Digest = chart.Digest
	switch {
	case chart.Repository == "" && (chart.Digest != "" || chart.Verify != nil):
		return trust, fault.Stalled(v1alpha1.ReasonInvalidSpec, "spec.chart.digest and verify are for a chart from a repository: set spec.chart.repository, or remove them")
	case chart.Digest != "" && r.Spec.Management == v1alpha1.ManagementAutomatic:
		return trust, fault.Stalled(v1alpha1.ReasonInvalidSpec, "spec.chart.digest pins one chart: remove it, or set management: Manual")
	case chart.Verify == nil:
		return trust, nil
	}
	secret := func(reference *v1alpha1.SecretReference, field string) (*corev1.Secret, error) {
		if reference == nil {
			return nil, nil
		}
		return r.Secret(ctx, read, reference.Name, "spec.chart.verify."+field)
	}
	keys, errKeys := secret(chart.Verify.SecretRef, "secretRef")
	root, errRoot := secret(chart.Verify.TrustedRootSecretRef, "trustedRootSecretRef")
	if errKeys != nil || errRoot != nil {
		return trust, cmp.Or(errKeys, errRoot)
	}
	trust.Policy, err = signature.NewPolicy(*chart.Verify, keys, root)
	return trust, stallFor(err, v1alpha1.ReasonInvalidSpec)
}

// withoutQuery returns a repository's URL as it may be shown. The query may hold a token.
func withoutQuery(repository string) string {
	shown, _, _ := strings.Cut(repository, "?")
	return shown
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
