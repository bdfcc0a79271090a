package upgrade

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
)

var (
	// ErrUnknownVersion means that no known version satisfies a Choice.
	ErrUnknownVersion = errors.New("unknown chart version")
	// ErrInvalidRange means that a Choice's Range does not parse.
	ErrInvalidRange = errors.New("invalid version range")
)

// maxListed bounds the lists in messages, which end up in conditions.
const maxListed = 10

// Choice is what a release says about its chart's version.
type Choice struct {
	// Automatic follows new versions. Otherwise management is manual.
	Automatic bool
	// Version pins a manual release. Empty means the newest at install, which is then kept.
	Version string
	// Range bounds an automatic release. Empty means ^Installed.
	Range string
	// Installed is the deployed version, or empty before the install.
	Installed string
}

// ChooseVersion returns the version that a release should run, spelled as in
// known, whose order does not matter.
//
// A manual release without a Version stays on Installed, even if that is no
// longer known. An automatic release never moves down: it stays on Installed
// when nothing newer fits. A prerelease is chosen only when it is pinned, when
// the range names one, or at install when the chart has no stable version.
//
// The error wraps ErrUnknownVersion or ErrInvalidRange.
func ChooseVersion(c Choice, known []string) (string, error) {
	switch {
	case c.Automatic:
		return follow(c, known)
	case c.Version != "":
		return pin(c, known)
	case c.Installed != "":
		return hold(c.Installed, known), nil
	default:
		return install(nil, known)
	}
}

// SameVersion reports whether a and b spell one version, as "v1.2.0" and
// "1.2.0" do. Versions that differ in build metadata are different charts.
func SameVersion(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := semver.NewVersion(a)
	y, errY := semver.NewVersion(b)
	return errX == nil && errY == nil && x.Equal(y) && x.Metadata() == y.Metadata()
}

// Newer returns the newest stable version in known that is above installed,
// or "" if there is none.
func Newer(installed string, known []string) string {
	current, err := semver.NewVersion(installed)
	if err != nil {
		return ""
	}
	return newest(known, func(v *semver.Version) bool { return isStable(v) && v.GreaterThan(current) })
}

func pin(c Choice, known []string) (string, error) {
	if found := spelling(c.Version, known); found != "" {
		return found, nil
	}
	// As in Helm, 1.2.0 also selects 1.2.0+build. The installed build is
	// preferred, so that publishing another does not move a pinned release.
	if want, err := semver.NewVersion(c.Version); err == nil && want.Metadata() == "" {
		for _, candidates := range [][]string{{spelling(c.Installed, known)}, known} {
			if found := newest(candidates, want.Equal); found != "" {
				return found, nil
			}
		}
	}
	_, notVersion := semver.NewVersion(c.Version)
	if _, notRange := semver.NewConstraint(c.Version); notVersion != nil && notRange == nil {
		return "", fmt.Errorf("%w %q: that is a range, so write it as versionRange, with management: Automatic; %s", ErrUnknownVersion, c.Version, describeKnown(known))
	}
	return "", fmt.Errorf("%w %q: %s", ErrUnknownVersion, c.Version, describeKnown(known))
}

func hold(installed string, known []string) string {
	return cmp.Or(spelling(installed, known), installed)
}

func follow(c Choice, known []string) (string, error) {
	var bounds *semver.Constraints
	if c.Range != "" {
		var err error
		if bounds, err = semver.NewConstraint(c.Range); err != nil {
			return "", fmt.Errorf("%w %q: write one such as ~1.2, ^1.0.0 or \">=1.0.0 <3.0.0\"", ErrInvalidRange, c.Range)
		}
	}
	if c.Installed == "" {
		return install(bounds, known)
	}
	current, err := semver.NewVersion(c.Installed)
	if err != nil {
		return c.Installed, nil //nolint:nilerr // No version can be shown to be above it.
	}
	next := newest(known, func(v *semver.Version) bool {
		if bounds == nil {
			return v.GreaterThan(current) && withinCaret(current, v)
		}
		return v.GreaterThan(current) && bounds.Check(v)
	})
	return cmp.Or(next, hold(c.Installed, known)), nil
}

// withinCaret reports whether v, which is above current, is within ^current.
// Running 1.0.0-rc.1 opts in to 1.0.0-rc.2, but not to 1.1.0-beta.
func withinCaret(current, v *semver.Version) bool {
	sameMajor := v.Major() == current.Major()
	sameMinor := sameMajor && v.Minor() == current.Minor()
	samePatch := sameMinor && v.Patch() == current.Patch()
	switch {
	case !isStable(v):
		return samePatch
	case current.Major() > 0:
		return sameMajor
	case current.Minor() > 0:
		return sameMinor
	default:
		return samePatch
	}
}

// install picks the first version of a release. Nil bounds admit every version.
func install(bounds *semver.Constraints, known []string) (string, error) {
	stable := newest(known, isStable)
	if bounds == nil {
		if found := cmp.Or(stable, newest(known, anyVersion)); found != "" {
			return found, nil
		}
		return "", fmt.Errorf("%w: %s", ErrUnknownVersion, describeKnown(known))
	}
	bounds.IncludePrerelease = stable == ""
	if found := newest(known, bounds.Check); found != "" {
		return found, nil
	}
	return "", fmt.Errorf("%w: none is in the range %q; %s", ErrUnknownVersion, bounds, describeKnown(known))
}

func isStable(v *semver.Version) bool { return v.Prerelease() == "" }
func anyVersion(*semver.Version) bool { return true }

// spelling returns how known writes version, or "".
func spelling(version string, known []string) string {
	if slices.Contains(known, version) {
		return version
	}
	return newest(known, func(v *semver.Version) bool { return SameVersion(v.Original(), version) })
}

// newest returns the highest version in known that fits, or "".
func newest(known []string, fits func(*semver.Version) bool) string {
	fitting := slices.DeleteFunc(parseAll(known), func(v *semver.Version) bool { return !fits(v) })
	if len(fitting) == 0 {
		return ""
	}
	return slices.MinFunc(fitting, newestFirst).Original()
}

// newestFirst breaks ties by spelling, so that no answer depends on the order of a list.
func newestFirst(a, b *semver.Version) int {
	return cmp.Or(b.Compare(a), strings.Compare(b.Original(), a.Original()))
}

// parseAll skips what is not a version, such as a registry's "latest" tag.
func parseAll(known []string) []*semver.Version {
	versions := make([]*semver.Version, 0, len(known))
	for _, text := range known {
		if v, err := semver.NewVersion(text); err == nil {
			versions = append(versions, v)
		}
	}
	return versions
}

func describeKnown(known []string) string {
	versions := parseAll(known)
	if len(versions) == 0 {
		return "the chart has no semantic versions"
	}
	slices.SortFunc(versions, newestFirst)
	names := make([]string, len(versions))
	for i, v := range versions {
		names[i] = v.Original()
	}
	return "known versions are " + listSome(names)
}

func listSome(items []string) string {
	if len(items) <= maxListed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], ", "), len(items)-maxListed)
}
