package source

import (
	"maps"
	"slices"

	"github.com/refit-operator/refit/internal/kube/object"
)

// What the slices and maps of a listing take for an entry, besides its texts.
const chartOverhead, versionOverhead, artifactOverhead = 1024, 32, 256

// listing is what one request tells of a repository: every chart of an HTTP
// repository, or one chart of a registry. It never changes.
type listing struct {
	charts map[string]listedChart
	etag   string
	// digest is set only in an outline, which has nothing else.
	digest string
}

type listedChart struct {
	versions  []string
	artifacts map[string]artifact // by version; only an index has them
}

// size estimates the memory that l takes.
func (l listing) size() (bytes int) {
	for name, chart := range l.charts {
		bytes += chartOverhead + len(name)
		for _, version := range chart.versions {
			bytes += versionOverhead + len(version)
		}
		for _, listed := range chart.artifacts {
			bytes += artifactOverhead + len(listed.version) + len(listed.url) + len(listed.digest)
		}
	}
	return bytes + len(l.etag)
}

// outline is enough to tell whether a later listing has other versions.
func (l listing) outline() listing {
	var charts []string
	for _, name := range slices.Sorted(maps.Keys(l.charts)) {
		charts = append(charts, name, object.Hash(l.charts[name].versions...))
	}
	return listing{digest: object.Hash(charts...)}
}

// changedSince returns a test of whether a chart may have other versions than in an earlier listing or its outline.
func (l listing) changedSince(earlier listing) func(chart string) bool {
	if earlier.digest != "" {
		differs := earlier.digest != l.outline().digest
		return func(string) bool { return differs }
	}
	return func(chart string) bool {
		return !slices.Equal(earlier.charts[chart].versions, l.charts[chart].versions)
	}
}
