package resolve

import (
	"context"
	"fmt"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// Choice is the chart version that a release should run.
type Choice struct {
	Version string
	// Newer is a version that the release does not move to by itself.
	Newer string
	// Unlisted says why newer versions could not be looked for.
	Unlisted error
}

// ChooseVersion returns nil if it learned nothing. If no version can be chosen, it returns an
// error and a Choice that has only Newer. installed is the version of the chart that runs, or "".
func ChooseVersion(ctx context.Context, r *release.Release, charts source.Source, installed string) (*Choice, error) {
	asked := upgrade.Choice{
		Automatic: r.Spec.Management == v1alpha1.ManagementAutomatic,
		Version:   r.Spec.Version, Range: r.Spec.VersionRange, Installed: installed,
	}
	known, unlisted := charts.Versions(ctx, r.Spec.Chart.Name)
	unlisted = stallFor(unlisted, v1alpha1.ReasonSourceUnavailable)
	pinned := !asked.Automatic && (asked.Version != "" || installed != "")
	if unlisted != nil && (!pinned || fault.IsWait(unlisted)) {
		return nil, unlisted
	}
	version, err := upgrade.ChooseVersion(asked, known)
	// A pinned version may be newer than the list, or in a registry that lists nothing.
	if err != nil && asked.Version != "" && r.Spec.Chart.Repository != "" {
		version, err = asked.Version, nil
	}
	if err != nil {
		err = stallFor(fmt.Errorf("chart %s: %w", r.Spec.Chart.Name, err), v1alpha1.ReasonVersionNotFound)
		return &Choice{Newer: upgrade.Newer(installed, known)}, fault.Worst(unlisted, err)
	}
	return &Choice{Version: version, Newer: upgrade.Newer(version, known), Unlisted: unlisted}, nil
}

// InstalledVersion returns the version of its chart that a release's status says it runs, or is on its way to, or "".
func InstalledVersion(r *release.Release) string {
	return baseInHistory(r.Status.History).installed(r.Spec.Chart.Name)
}
