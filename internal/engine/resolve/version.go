package resolve

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/status"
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
	// Inexact warns of a version in the spec that lacks a number, and OutOfRange of one that runs although the spec's range excludes it.
	Inexact, OutOfRange string
	// Unasked is true if Version is not the installed one, although the spec would let that run.
	Unasked bool
	// Stays is true if Version is the installed one only for now.
	Stays bool

	installedIsKnown bool
}

func (c *Choice) stayOn(installed string) {
	if c.Unasked && c.installedIsKnown {
		c.Newer, c.Version, c.Stays, c.Unasked = cmp.Or(c.Newer, c.Version), installed, true, false
	}
}

// Warnings returns those that apply.
func (c *Choice) Warnings() []string {
	return slices.DeleteFunc([]string{c.Inexact, c.OutOfRange}, func(warning string) bool { return warning == "" })
}

func inexact(asked upgrade.Choice, chosen string, known []string) string {
	core, _, _ := strings.Cut(strings.ReplaceAll(asked.Version, "+", "-"), "-")
	if asked.Version == "" || strings.Count(core, ".") >= 2 {
		return ""
	}
	warning := fmt.Sprintf("%s%q selects %s", status.InexactVersion, asked.Version, chosen)
	if helms, err := upgrade.ChooseVersion(upgrade.Choice{Automatic: true, Range: asked.Version}, known); err == nil && helms != chosen {
		warning += ", where Helm would select " + helms
	}
	return fmt.Sprintf("%s. Write %s, or follow new versions with management: Automatic and versionRange: %q", warning, chosen, "~"+asked.Version)
}

func outOfRange(asked upgrade.Choice, chosen string) string {
	if !asked.Automatic || asked.Range == "" {
		return ""
	}
	if _, err := upgrade.ChooseVersion(upgrade.Choice{Automatic: true, Range: asked.Range}, []string{chosen}); err == nil {
		return ""
	}
	return fmt.Sprintf("%s runs, which is outside the versionRange %q. No newer version is within it, and a release never moves down by itself: change the range, or pin a version",
		chosen, asked.Range)
}

// ChooseVersion returns nil if it learned nothing. If no version can be chosen, it returns an
// error and a Choice that has only Newer. installed is the version of the chart that runs, or "".
func ChooseVersion(ctx context.Context, r *release.Release, charts source.Source, installed string) (*Choice, error) {
	asked := upgrade.Choice{
		Automatic: r.Spec.Management == v1alpha1.ManagementAutomatic,
		Version:   r.Spec.Version, Range: r.Spec.VersionRange, Installed: installed,
	}
	if r.Spec.Chart.Digest != "" && asked.Version == "" {
		pinned, err := charts.Chart(ctx, r.Spec.Chart.Name, "")
		if err != nil {
			return nil, stallFor(err, v1alpha1.ReasonSourceUnavailable)
		}
		asked.Version = pinned.Version()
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
	isInstalled := func(version string) bool { return upgrade.SameVersion(version, installed) }
	return &Choice{
		Version: version, Newer: upgrade.Newer(version, known), Unlisted: unlisted, Inexact: inexact(asked, version, known), OutOfRange: outOfRange(asked, version),
		Unasked: asked.Automatic && installed != "" && !isInstalled(version) && outOfRange(asked, installed) == "", installedIsKnown: slices.ContainsFunc(known, isInstalled),
	}, nil
}

// InstalledVersion returns the version of its chart that a release's status says it runs, or is on its way to, or "".
func InstalledVersion(r *release.Release) string {
	return baseInHistory(r.Status.History).installed(r.Spec.Chart.Name)
}
