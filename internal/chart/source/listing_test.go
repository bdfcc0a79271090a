package source

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestShrink(t *testing.T) {
	const chart = chartOverhead + 1
	key := func(name string) cacheKey { return cacheKey{chart: name} }
	inUse := map[cacheKey]sets.Set[string]{key("large"): sets.New("a"), key("small"): sets.New("a", "b")}
	for capacity, want := range map[int]string{
		8: "abcde abc abcdef",
		7: "a abc abcdef",
		3: "a ab abcdef",
		2: "a  abcdef",
		0: "  abcdef",
	} {
		listings := map[cacheKey]listing{}
		for name, charts := range map[string]string{"large": "abcde", "small": "abc", "spared": "abcdef"} {
			listed := map[string]listedChart{}
			for _, letter := range charts {
				listed[string(letter)] = listedChart{}
			}
			listings[key(name)] = newListing(listed, "")
		}
		shrink(listings, key("spared"), inUse, capacity*chart)
		var got []string
		for _, name := range []string{"large", "small", "spared"} {
			got = append(got, strings.Join(slices.Sorted(maps.Keys(listings[key(name)].charts)), ""))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with room for %d charts, %q are left, want %q", capacity, got, want)
		}
	}
}

// crowded returns a repository whose chart "app" is in use, and whose index has had to make room for another.
func crowded(t *testing.T, o Options) (*bench, *chartServer, Source) {
	t.Helper()
	server, rival := newChartServer(t, "1.0.0"), newChartServer(t, "2.0.0")
	server.publish("unused", "3.0.0")
	b := newBench(t, o)
	b.Subscribe("release", server.URL, Credentials{}, "app")
	source := must(b.Open(server.URL, Credentials{}, Trust{}))
	wantChart(t, source, "1.0.0", "1.0.0")
	wantVersions(t, must(b.Open(rival.URL, Credentials{}, Trust{})), "app", "2.0.0")
	return b, server, source
}

const roomForOneChart = 2 * chartOverhead

func TestAChartThatMadeRoomIsListedAgain(t *testing.T) {
	_, server, source := crowded(t, Options{CacheBytes: roomForOneChart})
	wantVersions(t, source, "app", "1.0.0")
	server.wantRequests(t, "index", 1)
	wantVersions(t, source, "unused", "3.0.0")
	server.wantRequests(t, "index", 2)
}

func TestAChartInUseOutlastsAnOutageInAFullCache(t *testing.T) {
	b, server, source := crowded(t, Options{CacheBytes: roomForOneChart})
	server.answer("", status(http.StatusInternalServerError))
	b.skip(defaultPollInterval)
	wantChart(t, source, "1.0.0", "1.0.0")
}

func TestAnIndexThatMadeRoomIsStillPolled(t *testing.T) {
	for _, capacity := range []int{roomForOneChart, 1} {
		changes := make(chan string, 10)
		b, server, source := crowded(t, Options{CacheBytes: capacity, OnChange: func(subscriber string) { changes <- subscriber }})
		server.publish("app", "1.1.0")
		b.skip(defaultPollInterval)
		b.poll()
		wantChanges(t, changes, "release")
		wantChart(t, source, "1.1.0", "1.1.0")
		server.wantRequests(t, "index", 2)
		if server.seen("index")[1].Header.Get("If-None-Match") == "" {
			t.Error("the poll lacks the ETag")
		}
	}
}
