package pack

import (
	"fmt"
	"slices"
)

// Report is what a vendor should know of a release.
type Report struct {
	// Images are those that were built, with their digests.
	Images   []string
	Upgrades []Upgrade
	Warnings []string
}

// Upgrade is a move from a chart version of the previous release to one of this.
type Upgrade struct {
	From, To string
	// Tried is false if no example renders with both.
	Tried bool
	// Effects has a phrase for each object that cannot be updated in place.
	Effects []string
}

func (r *Report) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, warning) {
		r.Warnings = append(r.Warnings, warning)
	}
}

// Lines describes all but the warnings.
func (r *Report) Lines() (lines []string) {
	for _, image := range r.Images {
		lines = append(lines, "Image "+image)
	}
	for _, upgrade := range r.Upgrades {
		lead := fmt.Sprintf("The upgrade of the chart from %s to %s", upgrade.From, upgrade.To)
		switch {
		case !upgrade.Tried:
			lines = append(lines, lead+" was not tried, as no example renders with both.")
		case len(upgrade.Effects) == 0:
			lines = append(lines, lead+" recreates nothing.")
		default:
			lines = append(lines, lead+":")
		}
		for _, effect := range upgrade.Effects {
			lines = append(lines, "  "+effect)
		}
	}
	return lines
}
