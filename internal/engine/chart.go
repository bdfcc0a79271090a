package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// A slow repository must not hold a worker. Its download goes on in the background.
const (
	sourcePatience = 250 * time.Millisecond
	sourcePoll     = time.Second
)

// choice is the chart version that the release should run.
type choice struct {
	source  source.Source
	version string
	digest  string
	// newer is a version that the release does not move to by itself.
	newer string
	// unlisted says why newer versions could not be looked for.
	unlisted error
}

func (p *pass) openSource(ctx context.Context) (source.Source, error) {
	chart := p.Spec.Chart
	if chart.Repository == "" {
		p.engine.Repositories.Unsubscribe(p.Owner.String())
		return p.Catalog, nil
	}
	var credentials source.Credentials
	if chart.SecretRef != nil {
		secret, err := p.secret(ctx, chart.SecretRef.Name, "spec.chart.secretRef")
		if err != nil {
			return nil, err
		}
		if credentials, err = source.CredentialsFromSecret(secret); err != nil {
			return nil, stallFor(err, v1alpha1.ReasonSourceRefused)
		}
	}
	repository, err := p.engine.Repositories.Open(chart.Repository, credentials)
	if err != nil {
		return nil, stallFor(err, v1alpha1.ReasonSourceRefused)
	}
	p.engine.Repositories.Subscribe(p.Owner.String(), chart.Repository, credentials, chart.Name)
	return repository, nil
}

func (p *pass) choose(ctx context.Context, installed string) (chosen choice, err error) {
	if chosen.source, err = p.openSource(ctx); err != nil {
		return chosen, err
	}
	asked := upgrade.Choice{
		Automatic: p.Spec.Management == v1alpha1.ManagementAutomatic,
		Version:   p.Spec.Version, Range: p.Spec.VersionRange, Installed: installed,
	}
	known, err := fetch(ctx, p, func(ctx context.Context) ([]string, error) { return chosen.source.Versions(ctx, p.Spec.Chart.Name) })
	pinned := !asked.Automatic && (asked.Version != "" || installed != "")
	if err != nil && (!pinned || fault.IsWait(err)) {
		return chosen, err
	}
	chosen.unlisted = err
	// A pinned version may be newer than the list, or in a registry that lists nothing.
	if chosen.version, err = upgrade.ChooseVersion(asked, known); err != nil && asked.Version != "" && p.Spec.Chart.Repository != "" {
		chosen.version, err = asked.Version, nil
	}
	if err != nil {
		p.Status.AvailableVersion = upgrade.Newer(installed, known)
		return chosen, fault.Worst(chosen.unlisted, stallFor(fmt.Errorf("chart %s: %w", p.Spec.Chart.Name, err), v1alpha1.ReasonVersionNotFound))
	}
	chosen.newer = upgrade.Newer(chosen.version, known)
	if chosen.digest, err = p.digestOf(ctx, chosen); err != nil && chosen.unlisted == nil {
		p.Status.AvailableVersion = chosen.newer
	}
	return chosen, err
}

// digestOf takes a repository's versions to be immutable, so that a restart downloads nothing.
func (p *pass) digestOf(ctx context.Context, chosen choice) (string, error) {
	if p.Spec.Chart.Repository == "" {
		if digest, known := p.Catalog.Digest(p.Spec.Chart.Name, chosen.version); known {
			return digest, nil
		}
	} else if head := p.head(); p.isUnedited() && upgrade.SameVersion(head.Chart.Version, chosen.version) {
		if head.Operation == v1alpha1.OperationRollback {
			return head.Chart.Digest, nil // Its inputs are those that failed.
		}
		return head.Inputs.Chart, nil
	}
	chart, err := p.fetchChart(ctx, chosen)
	if err != nil {
		return "", err
	}
	return chart.Digest(), nil
}

func (p *pass) fetchChart(ctx context.Context, chosen choice) (*render.Chart, error) {
	return fetch(ctx, p, func(ctx context.Context) (*render.Chart, error) {
		return chosen.source.Chart(ctx, p.Spec.Chart.Name, chosen.version)
	})
}

func fetch[T any](ctx context.Context, p *pass, get func(context.Context) (T, error)) (T, error) {
	brief, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	value, err := get(brief)
	if err != nil && brief.Err() != nil && errors.Is(err, brief.Err()) {
		return value, fault.Polling(sourcePoll, "chart %s from %s", p.Spec.Chart.Name, p.Spec.Chart.Repository)
	}
	return value, stallFor(err, v1alpha1.ReasonSourceUnavailable)
}

// renderer isolates charts from repositories, and a tenant's values, which
// reach tpl and until: a template cannot be interrupted in process.
func (p *pass) renderer() revision.RenderFunc {
	if p.Spec.Chart.Repository == "" && (p.Trusted || len(p.request.files) == 0) {
		return render.Render
	}
	return p.engine.RenderUntrusted
}

var stallReasons = []struct {
	cause  error
	reason string
}{
	{render.ErrLimit, v1alpha1.ReasonLimitExceeded},
	{render.ErrValues, v1alpha1.ReasonInvalidValues},
	{render.ErrTemplate, v1alpha1.ReasonRenderFailed},
	{render.ErrKubeVersion, v1alpha1.ReasonRenderFailed},
	{netguard.ErrRefused, v1alpha1.ReasonSourceRefused},
	{source.ErrDenied, v1alpha1.ReasonSourceRefused},
	{source.ErrUnknownChart, v1alpha1.ReasonChartNotFound},
	{upgrade.ErrUnknownVersion, v1alpha1.ReasonVersionNotFound},
	{upgrade.ErrInvalidRange, v1alpha1.ReasonInvalidSpec},
}

// stallFor gives an error of a source or a render its condition reason. Without one, and without otherwise, it is a passing error.
func stallFor(err error, otherwise string) error {
	if err == nil || fault.ReasonOf(err) != "" {
		return err
	}
	for _, known := range stallReasons {
		if errors.Is(err, known.cause) {
			return fault.Stalled(known.reason, "%w", err)
		}
	}
	if otherwise == "" {
		return err
	}
	return fault.Stalled(otherwise, "%w", err)
}

func (p *pass) reportVersions(chosen choice) {
	switch {
	case chosen.unlisted != nil:
		p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, fault.ReasonOf(chosen.unlisted),
			"newer versions cannot be looked for: "+chosen.unlisted.Error())
		return
	case chosen.newer != "":
		p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonNewerVersionAvailable,
			fmt.Sprintf("%s %s is available", p.Spec.Chart.Name, chosen.newer))
	default:
		p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionTrue, v1alpha1.ReasonCurrent, "no newer version is known")
	}
	p.Status.AvailableVersion = chosen.newer
}
