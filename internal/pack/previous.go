package pack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/internal/watches"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

const (
	recordFile   = "release.yaml"
	recordFormat = 1
)

// record is what the next release must know of this one, besides its charts, CRD and catalog.
type record struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	Version string `json:"version"`
	// Needs are those of this release's own charts.
	Needs needs `json:"needs"`
	// Removal is what it takes to remove the objects of this release and of all before it.
	Removal needs `json:"removal"`
}

type previous struct {
	record
	dir    string
	charts []*render.Chart
	crd    *definition

	overrideValues map[string]string
}

func readRecord(dir string) (held record, _ error) {
	path := filepath.Join(dir, recordFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return held, err
	}
	if err := yaml.Unmarshal(data, &held); err != nil {
		return held, fmt.Errorf("%s: %w", path, err)
	}
	if held.Format != recordFormat {
		return held, fmt.Errorf("%s has format %d, but this refit reads format %d", path, held.Format, recordFormat)
	}
	return held, nil
}

func loadPrevious(ctx context.Context, dir string, config *Config) (p *previous, err error) {
	p = &previous{dir: dir}
	if p.record, err = readRecord(dir); err != nil {
		return nil, fmt.Errorf("--previous must be a directory that refit pack wrote: %w", err)
	}
	if p.Name != config.Name {
		return nil, fmt.Errorf("%s is a release of %s, not of %s", dir, p.Name, config.Name)
	}
	if released, err := semver.NewVersion(p.Version); err != nil || !semver.MustParse(config.Version).GreaterThan(released) {
		return nil, fmt.Errorf("version %s cannot follow %s in %s: raise it", config.Version, p.Version, dir)
	}
	if p.charts, err = loadCharts(ctx, []string{filepath.Join(dir, homeDir, chartsDir)}); err != nil {
		return nil, err
	}
	if err := readYAML(filepath.Join(dir, crdFile), &p.crd); err != nil {
		return nil, fmt.Errorf("the CRD of the previous release: %w", err)
	}
	var entries []watches.Entry
	if err := readYAML(filepath.Join(dir, homeDir, watches.FileName), &entries); err != nil {
		return nil, fmt.Errorf("the watches file of the previous release: %w", err)
	}
	if len(entries) > 0 {
		p.overrideValues = entries[0].OverrideValues
	}
	return p, nil
}

func readYAML(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return yaml.Unmarshal(data, into)
}

// warnOfUnfollowed looks in dir for a sign that --previous was forgotten.
func (r *release) warnOfUnfollowed(dir string) {
	entries, _ := os.ReadDir(dir) // It need not exist yet.
	for _, entry := range entries {
		if held, err := readRecord(filepath.Join(dir, entry.Name())); err == nil && held.Name == r.Name && held.Version != r.Version {
			r.report.warn("%s has other releases of %s, but this catalog starts anew and no upgrade was checked: to follow one, pack again with --previous", dir, r.Name)
		}
	}
}

func (r *release) checkCRD() error {
	if r.previous == nil {
		return nil
	}
	if released := r.previous.crd.Name; released != r.crd.Name {
		return fmt.Errorf("the CRD would change from %s to %s, which strands every existing resource: keep api as it was", released, r.crd.Name)
	}
	if err := upgrade.CheckCRD(r.previous.crd, r.crd); err != nil {
		return fmt.Errorf("%w\nKeep api as it was, and let values.schema.json take what it took. Keeping the previous chart version in charts does that too", err)
	}
	if changes := artifact.RejectedByOLMv1(r.previous.crd, r.crd); len(changes) > 0 {
		remedy := "its users must set spec.install.preflight.crdUpgradeSafety.enforcement: None in their ClusterExtension for this upgrade"
		if !r.API.OpenSchema {
			remedy += ". With api.openSchema: true, they never need to again"
		}
		r.report.warn("OLM v1 rejects the new CRD, although it takes every resource that the last one did (%s): %s", fault.List(changes, "; ", 5), remedy)
	}
	return nil
}

// follows is true if every resource runs the one chart there is, both before and after. None can then stay on an old version.
func (r *release) follows() bool { return len(r.charts) == 1 && len(r.previous.charts) == 1 }

// checkChartVersions rejects dropping a version that resources may still run, unless it is listed as retired.
func (r *release) checkChartVersions() error {
	if r.previous == nil || r.follows() {
		return nil
	}
	var dropped []string
	for _, chart := range r.previous.charts {
		retired := slices.ContainsFunc(r.Retired, func(version string) bool { return upgrade.SameVersion(version, chart.Version()) })
		if !retired && findVersion(r.charts, chart.Version()) == nil {
			dropped = append(dropped, chart.Version())
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	return fmt.Errorf("release %s has the chart at %s, which resources may still run and this release lacks: keep that in charts, or list it under retired",
		r.previous.Version, strings.Join(dropped, ", "))
}
