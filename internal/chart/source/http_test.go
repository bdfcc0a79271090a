package source

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/refit-operator/refit/pkg/render"
)

func TestHTTPRepository(t *testing.T) {
	charts, b := newChartServer(t, "1.0.0", "v1.1.0", "2.0.0-rc.1+b7"), newBench(t, Options{})
	s := must(b.Open(charts.URL+"/", Credentials{}, Trust{}))
	charts.wantRequests(t, "", 0)
	wantVersions(t, s, "app", "1.0.0 v1.1.0 2.0.0-rc.1+b7")
	wantChart(t, s, "1.1.0", "v1.1.0")
	wantChart(t, s, "2.0.0-rc.1+b7", "2.0.0-rc.1+b7")
	wantError(t, chartError(t, s, "3.0.0"), ErrUnknownVersion, "v1.1.0, 1.0.0")
	wantError(t, versionsError(t, s, "ap"), ErrUnknownChart, "known charts are app")
	charts.wantRequests(t, "index", 1)

	charts.publish("app", "3.0.0")
	b.skip(refetchAfter)
	wantVersions(t, s, "app", "1.0.0 v1.1.0 2.0.0-rc.1+b7")
	wantChart(t, s, "3.0.0", "3.0.0")
	charts.wantRequests(t, "index", 2)

	b.skip(defaultPollInterval)
	wantChart(t, s, "3.0.0", "3.0.0")
	charts.wantRequests(t, "3.0.0.tgz", 1)
	if seen := charts.seen("index"); len(seen) != 3 || seen[2].Header.Get("If-None-Match") == "" {
		t.Error("an old index was not revalidated")
	}
}

func TestBadAnswers(t *testing.T) {
	endless := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		zipped := must(gzip.NewWriterLevel(w, gzip.BestSpeed))
		for err := error(nil); err == nil; {
			_, err = zipped.Write(make([]byte, mib))
		}
	}
	announceHuge := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(maxArchiveBytes+1))
	}
	notHTTP := func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = conn.Write([]byte(marker + "\r\n\r\n"))
		_ = conn.Close()
	}
	for _, tt := range []struct {
		path   string
		answer http.HandlerFunc
		cause  error
		says   string
	}{
		{"index", status(500), ErrUnavailable, "500 Internal Server Error"},
		{"index", status(404), ErrUnavailable, "check the repository's URL"},
		{"index", status(401), ErrDenied, "secretRef"},
		{"index", body("<html>" + marker), ErrUnavailable, "not a chart repository index"},
		{"index", notHTTP, ErrUnavailable, "could not be understood"},
		{"index", redirectTo(""), ErrUnavailable, "more than 10 times"},
		{"index", endless, render.ErrLimit, "index.yaml is larger than 64 MiB"},
		{"index", body("entries: {app: [{version: 1.0.0, urls: ['file:///chart.tgz']}]}"), ErrUnavailable, "no http"},
		{"index", body("entries: {app: [{version: 1.0.0, urls: [index.yaml]}]} # " + marker), ErrUnavailable, "not a valid chart archive"},
		{"index", body("entries: {app: [{version: 1.0.0, urls: [app-2.0.0.tgz]}]}"), ErrUnavailable, `holds version "2.0.0"`},
		{"tgz", body(string(archive("other", "1.0.0"))), ErrUnavailable, "announced digest"},
		{"tgz", announceHuge, render.ErrLimit, "archive is larger than 20 MiB"},
	} {
		t.Run(tt.says, func(t *testing.T) {
			charts := newChartServer(t, "1.0.0", "2.0.0")
			charts.answer(tt.path, tt.answer)
			wantError(t, chartError(t, must(newBench(t, Options{}).Open(charts.URL, goodLogin, Trust{})), "1.0.0"), tt.cause, tt.says)
		})
	}
}

func TestArchiveLabelledAsGzipEncoded(t *testing.T) {
	charts := newChartServer(t, "1.0.0")
	charts.answer("tgz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(archive("app", "1.0.0"))
	})
	wantChart(t, must(newBench(t, Options{}).Open(charts.URL, Credentials{}, Trust{})), "1.0.0", "1.0.0")
}

func TestTimeoutIsNotTheCallers(t *testing.T) {
	charts, b := newChartServer(t), newBench(t, Options{})
	b.fetchTimeout = 20 * time.Millisecond
	charts.answer("", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	err := versionsError(t, must(b.Open(charts.URL, Credentials{}, Trust{})), "app")
	if !errors.Is(err, ErrUnavailable) || errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentCallersShareAFetch(t *testing.T) {
	charts, b := newChartServer(t, "1.0.0"), newBench(t, Options{})
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() { wantChart(t, must(b.Open(charts.URL, Credentials{}, Trust{})), "1.0.0", "1.0.0") })
	}
	callers.Wait()
	charts.wantRequests(t, "", 2)
}

func TestDownloadOutlivesItsCaller(t *testing.T) {
	charts, release := newChartServer(t, "1.0.0"), make(chan struct{})
	charts.setIntercept(func(http.ResponseWriter, *http.Request) bool { <-release; return false })
	s := must(newBench(t, Options{}).Open(charts.URL, Credentials{}, Trust{}))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Chart(ended, "app", "1.0.0")
	wantError(t, err, context.Canceled, "still downloading")

	close(release)
	eventually(t, "the download to go on unasked", func() bool { return len(charts.seen("tgz")) > 0 })
	eventually(t, "the cached chart", func() bool { _, err := s.Chart(ended, "app", "1.0.0"); return err == nil })
	charts.wantRequests(t, "", 2)
}

func TestFailuresAreRememberedAndCachedChartsServed(t *testing.T) {
	charts, b := newChartServer(t, "1.0.0"), newBench(t, Options{})
	s := must(b.Open(charts.URL, Credentials{}, Trust{}))
	wantChart(t, s, "1.0.0", "1.0.0")

	charts.answer("", status(502))
	b.skip(defaultPollInterval)
	for range 1000 {
		wantError(t, versionsError(t, s, "app"), ErrUnavailable, "502")
		wantChart(t, s, "1.0.0", "1.0.0")
	}
	charts.wantRequests(t, "index", 2)

	charts.answer("", status(403))
	b.skip(maxBackoff)
	wantError(t, chartError(t, s, "1.0.0"), ErrDenied, "403")

	charts.setIntercept(nil)
	b.skip(maxBackoff)
	wantVersions(t, s, "app", "1.0.0")
}

func TestRetryAfterHoldsTheWholeRepository(t *testing.T) {
	charts, b := newChartServer(t, "1.0.0", "2.0.0"), newBench(t, Options{})
	charts.answer("tgz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "300")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	s := must(b.Open(charts.URL, Credentials{}, Trust{}))
	wantError(t, chartError(t, s, "1.0.0"), ErrUnavailable, "429")
	charts.setIntercept(nil)
	b.skip(4 * time.Minute)
	wantError(t, chartError(t, s, "2.0.0"), ErrUnavailable, "no requests until")
	charts.wantRequests(t, "tgz", 1)
	b.skip(time.Minute)
	wantChart(t, s, "2.0.0", "2.0.0")
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "-1": 0, "soon": 0, "30": 30 * time.Second, "9999999999999999": time.Hour,
		"Thu, 01 Jan 2026 00:05:00 GMT": 5 * time.Minute, "Wed, 31 Dec 2025 00:00:00 GMT": 0,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("%q: got %s; want %s", header, got, want)
		}
	}
}

func TestChartCacheIsBounded(t *testing.T) {
	size := len(chartYAML("app", "1.0.0").Data)
	for capacity, want := range map[int]string{2 * size: "1 2 3 2", 1: "1 2 1 3 1 2"} {
		charts := newChartServer(t, "1.0.0", "2.0.0", "3.0.0")
		s := must(newBench(t, Options{CacheBytes: capacity}).Open(charts.URL, Credentials{}, Trust{}))
		for major := range strings.FieldsSeq("1 1 2 1 3 1 2") {
			wantChart(t, s, major+".0.0", major+".0.0")
		}
		var got []string
		for _, r := range charts.seen("tgz") {
			got = append(got, strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, "/app-"), ".0.0.tgz"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("with %d bytes, downloaded %v; want %s", capacity, got, want)
		}
	}
}
