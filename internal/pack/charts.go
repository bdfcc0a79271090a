package pack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// chartsDir holds the archives, within the image's home.
const chartsDir = "helm-charts"

// loadCharts returns the versions of one chart, the oldest first.
func loadCharts(ctx context.Context, paths []string) ([]*render.Chart, error) {
	var charts []*render.Chart
	for _, where := range paths {
		found, err := loadPath(ctx, where)
		if err != nil && offline.IsURL(where) {
			return nil, err
		}
		if err != nil {
			return nil, fmt.Errorf("the charts in %s: %w", where, err)
		}
		charts = append(charts, found...)
	}
	// loadPath has checked the versions.
	slices.SortStableFunc(charts, func(a, b *render.Chart) int {
		return semver.MustParse(a.Version()).Compare(semver.MustParse(b.Version()))
	})
	charts = slices.CompactFunc(charts, func(a, b *render.Chart) bool { return a.Digest() == b.Digest() })
	for i, chart := range charts[1:] {
		if chart.Name() != charts[i].Name() {
			return nil, fmt.Errorf("charts contains both %s and %s: an operator serves the versions of one chart", charts[i].Name(), chart.Name())
		}
		if upgrade.SameVersion(chart.Version(), charts[i].Version()) {
			return nil, fmt.Errorf("charts contains %s %s twice, with different content: remove one or change its version", chart.Name(), chart.Version())
		}
	}
	return charts, nil
}

func loadPath(ctx context.Context, where string) ([]*render.Chart, error) {
	if info, err := os.Stat(where); err == nil && info.IsDir() {
		return loadDir(ctx, where)
	}
	chart, err := offline.OpenChart(ctx, where)
	if err != nil {
		return nil, err
	}
	if _, err := semver.NewVersion(chart.Version()); err != nil {
		return nil, fmt.Errorf("the version %q: %w", chart.Version(), err)
	}
	return []*render.Chart{chart}, nil
}

func loadDir(ctx context.Context, dir string) (charts []*render.Chart, _ error) {
	catalog, err := source.NewCatalog(os.DirFS(dir))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(catalog.Problems()...); err != nil {
		return nil, err
	}
	for _, name := range catalog.Names() {
		versions, err := catalog.Versions(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, version := range versions {
			chart, err := catalog.Chart(ctx, name, version)
			if err != nil {
				return nil, err
			}
			charts = append(charts, chart)
		}
	}
	if len(charts) == 0 {
		return nil, errors.New("there is no Chart.yaml and no .tgz file")
	}
	return charts, nil
}

func archivePath(chart *render.Chart) string {
	return path.Join(chartsDir, chart.Name()+"-"+chart.Version()+".tgz")
}

func newest(charts []*render.Chart) *render.Chart { return charts[len(charts)-1] }

func findVersion(charts []*render.Chart, version string) *render.Chart {
	if i := slices.IndexFunc(charts, func(chart *render.Chart) bool { return upgrade.SameVersion(chart.Version(), version) }); i >= 0 {
		return charts[i]
	}
	return nil
}
