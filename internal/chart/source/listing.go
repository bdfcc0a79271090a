package source

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// What the slices and maps of a listing take for an entry, besides its texts.
const chartOverhead, versionOverhead, artifactOverhead = 1024, 32, 256

// listing is what one request tells of a repository: every chart of an HTTP
// repository, or one chart of a registry. It never changes.
type listing struct {
	charts map[string]listedChart
	etag   string
	// size estimates the memory that it takes.
	size int
	// isPartial is true if charts were dropped from it to make room.
	isPartial bool
}

type listedChart struct {
	versions  []string
	artifacts map[string]artifact // by version; only an index has them
}

// hasDropped is true if only a new download can tell of the chart.
func (l listing) hasDropped(chart string) bool {
	_, known := l.charts[chart]
	return l.isPartial && !known
}

func newListing(charts map[string]listedChart, etag string) listing {
	size := len(etag)
	for name, chart := range charts {
		size += chartOverhead + len(name)
		for _, version := range chart.versions {
			size += versionOverhead + len(version)
		}
		for _, listed := range chart.artifacts {
			size += artifactOverhead + len(listed.version) + len(listed.url) + len(listed.digest)
		}
	}
	return listing{charts: charts, etag: etag, size: size}
}

func (l listing) only(names sets.Set[string]) listing {
	kept := map[string]listedChart{}
	for name, chart := range l.charts {
		if names.Has(name) {
			kept[name] = chart
		}
	}
	less := newListing(kept, l.etag)
	less.isPartial = l.isPartial || len(kept) < len(l.charts)
	return less
}

// shrink drops charts until the listings fit into capacity: first those that are not in use, and
// then the rest. Each time it begins with the largest listing, so that small ones are not pushed out.
// It spares one listing, which does not count.
func shrink(listings map[cacheKey]listing, spared cacheKey, inUse map[cacheKey]sets.Set[string], capacity int) {
	total := -listings[spared].size
	for _, l := range listings {
		total += l.size
	}
	largestFirst := func(a, b cacheKey) int { return cmp.Compare(listings[b].size, listings[a].size) }
	for _, keep := range []map[cacheKey]sets.Set[string]{inUse, nil} {
		if total <= capacity {
			return
		}
		for _, key := range slices.SortedFunc(maps.Keys(listings), largestFirst) {
			if key != spared && total > capacity {
				less := listings[key].only(keep[key])
				total -= listings[key].size - less.size
				listings[key] = less
			}
		}
	}
}

// makeRoomFor shrinks the other listings. The newest stays whole, or a caller that comes back would never get it.
func (r *Repositories) makeRoomFor(newest cacheKey) {
	inUse := r.subscribedCharts()
	r.listings.edit(func(all map[cacheKey]listing) { shrink(all, newest, inUse, r.cacheBytes) })
}
