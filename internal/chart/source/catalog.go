package source

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// Catalog is the Source of the charts that come with the operator. It lists
// its trees once, and loads a chart only when that is first used.
type Catalog struct {
	charts   map[string]map[string]*catalogEntry // by name, then version
	problems []error
}

// NewCatalog lists the chart directories and .tgz files in trees. A version in a
// later tree overrides the same version in an earlier one. It fails only if a
// tree cannot be read at all; see Problems for single charts.
func NewCatalog(trees ...fs.FS) (*Catalog, error) {
	c := &Catalog{charts: map[string]map[string]*catalogEntry{}}
	for i, tree := range trees {
		root, err := fs.Stat(tree, ".")
		if err != nil {
			return nil, fmt.Errorf("read the charts directory: %w", err)
		}
		scan := treeScan{tree: tree, rank: i}
		if err := scan.directory(".", []fs.FileInfo{root}); err != nil {
			return nil, fmt.Errorf("read the charts directory: %w", err)
		}
		c.problems = append(c.problems, scan.problems...)
		for _, entry := range scan.entries {
			c.add(entry)
		}
	}
	return c, nil
}

func (c *Catalog) add(entry *catalogEntry) {
	if c.charts[entry.name] == nil {
		c.charts[entry.name] = map[string]*catalogEntry{}
	}
	versions := c.charts[entry.name]
	for version, other := range versions {
		if !upgrade.SameVersion(version, entry.version) {
			continue
		}
		if other.rank == entry.rank {
			if other.contentDigest() != entry.contentDigest() {
				c.problems = append(c.problems, fmt.Errorf("%s is ignored: %s is also %s %s, with other content; remove one or change its version",
					entry.path, other.path, entry.name, version))
			}
			return
		}
		delete(versions, version)
	}
	versions[entry.version] = entry
}

// Problems returns what was left out of the catalog, and why. A chart that is
// broken beyond its Chart.yaml is listed, and fails when it is used.
func (c *Catalog) Problems() []error { return slices.Clone(c.problems) }

// Names returns the names of the charts, sorted.
func (c *Catalog) Names() []string { return slices.Sorted(maps.Keys(c.charts)) }

// Versions implements Source.
func (c *Catalog) Versions(_ context.Context, name string) ([]string, error) {
	if c.charts[name] == nil {
		return nil, unknownChart(name, c.Names())
	}
	return sortedVersions(slices.Collect(maps.Keys(c.charts[name]))), nil
}

// Chart implements Source.
func (c *Catalog) Chart(_ context.Context, name, version string) (*render.Chart, error) {
	entry, err := c.find(name, version)
	if err != nil {
		return nil, err
	}
	return entry.loaded()
}

// Digest returns the digest of a chart, and false if it is unknown or broken.
// It reads the chart at most once, and does not keep it in memory.
func (c *Catalog) Digest(name, version string) (string, bool) {
	entry, err := c.find(name, version)
	if err != nil {
		return "", false
	}
	digest := entry.contentDigest()
	return digest, digest != ""
}

func (c *Catalog) find(name, version string) (*catalogEntry, error) {
	versions := c.charts[name]
	if versions == nil {
		return nil, unknownChart(name, c.Names())
	}
	if entry := versions[version]; entry != nil {
		return entry, nil
	}
	version, err := spelledIn(slices.Collect(maps.Keys(versions)), name, version)
	return versions[version], err
}

// catalogEntry is one version of a chart.
type catalogEntry struct {
	name, version string
	path          string
	rank          int // of its tree
	read          func() (*render.Chart, error)

	mu     sync.Mutex
	chart  *render.Chart
	digest string
	err    error
}

func (e *catalogEntry) loaded() (*render.Chart, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.chart == nil && e.err == nil {
		e.chart = e.load()
	}
	return e.chart, e.err
}

func (e *catalogEntry) contentDigest() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.digest == "" && e.err == nil {
		e.load()
	}
	return e.digest
}

// load reads the chart and records its digest, or else the error.
func (e *catalogEntry) load() *render.Chart {
	chart, err := e.read()
	if err == nil && (chart.Name() != e.name || !upgrade.SameVersion(chart.Version(), e.version)) {
		err = fmt.Errorf("it now contains %s %s; restart the operator to list its charts again", chart.Name(), chart.Version())
	}
	if err != nil {
		e.digest, e.err = "", fmt.Errorf("chart %s %s in %s: %w", e.name, e.version, e.path, err)
		return nil
	}
	e.digest = chart.Digest()
	return chart
}
