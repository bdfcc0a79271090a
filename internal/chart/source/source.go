// Package source finds charts and keeps them in memory: those of the
// operator's own catalog, of OCI registries and of HTTP repositories.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// Source provides versions of charts.
type Source interface {
	// Versions returns the versions of a chart, oldest first.
	Versions(ctx context.Context, name string) ([]string, error)
	// Chart returns one version of a chart. A "v" prefix does not matter. Under a pinned digest the version may be empty.
	Chart(ctx context.Context, name, version string) (*render.Chart, error)
}

// The causes of a failure, besides netguard.ErrRefused, render.ErrLimit and signature.ErrUnverified.
// An error wraps a context's error only if it was the caller's context that
// ended. No error contains credentials or the body of a server's response.
var (
	// ErrUnknownChart means that the source has no chart of that name.
	ErrUnknownChart = errors.New("unknown chart")
	// ErrUnknownVersion means that the source has the chart, but not that version.
	ErrUnknownVersion = upgrade.ErrUnknownVersion
	// ErrUnavailable means that a repository is down, limits its rate, or
	// serves something other than it announced.
	ErrUnavailable = errors.New("repository unavailable")
	// ErrDenied means that a repository wants credentials, or other ones.
	ErrDenied = errors.New("access denied")
)

const (
	mib = 1 << 20

	maxArchiveBytes  = 20 * mib // what render.LoadArchive accepts
	maxIndexBytes    = 64 * mib
	maxManifestBytes = 1 * mib
	maxDescriptors   = 10_000
	maxTagPageBytes  = 4 * mib
	maxTagPages      = 200
	maxVersions      = 200_000
	maxNameBytes     = 250
	maxListedCharts  = 10
	// maxAttached bounds the manifests that are read of an index, and the signatures of a chart.
	maxAttached       = 32
	maxSignatureBytes = 256 << 10
)

func unknownChart(name string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("%w %q: there are no charts", ErrUnknownChart, name)
	}
	list := strings.Join(known[:min(len(known), maxListedCharts)], ", ")
	if more := len(known) - maxListedCharts; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Errorf("%w %q: known charts are %s", ErrUnknownChart, name, list)
}

// spelledIn returns version as known spells it.
func spelledIn(known []string, name, version string) (string, error) {
	found, err := upgrade.ChooseVersion(upgrade.Choice{Version: version}, known)
	if err != nil {
		return "", fmt.Errorf("chart %s: %w", name, err)
	}
	return found, nil
}

// sortedVersions returns those of texts that are versions, oldest first.
func sortedVersions(texts []string) []string {
	var parsed []*semver.Version
	for _, text := range texts {
		if v, err := semver.NewVersion(text); err == nil {
			parsed = append(parsed, v)
		}
	}
	slices.SortFunc(parsed, func(a, b *semver.Version) int {
		return cmp.Or(a.Compare(b), strings.Compare(a.Original(), b.Original()))
	})
	versions := make([]string, len(parsed))
	for i, v := range parsed {
		versions[i] = v.Original()
	}
	return slices.Compact(versions)
}

// CatalogHint returns what a command adds to an error if it may lack a chart that the operator's catalog has.
func CatalogHint(repository string, err error) string {
	if repository == "" && (errors.Is(err, ErrUnknownChart) || errors.Is(err, upgrade.ErrUnknownVersion)) {
		return ". If the operator has more charts than this binary, name them with --charts-dir"
	}
	return ""
}
