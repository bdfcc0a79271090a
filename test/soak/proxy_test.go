package soak

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

type fault string

const (
	conflict  fault = "409"
	throttled fault = "429"
	failure   fault = "500"
	// The server may or may not have acted on a request that times out.
	timeout   fault = "timeout"
	lostReply fault = "lost reply"
	cutWatch  fault = "cut watch"
)

// The percentage of requests that meet a fault. An upgrade's plan takes some twenty
// requests in a row, so in a storm few get through, and retries grow far apart.
const (
	storm   = 10
	drizzle = 1
)

var writeFaults = []fault{conflict, throttled, failure, timeout, lostReply}

// proxy stands between the operator and the API server, and makes requests fail.
type proxy struct {
	server   *httptest.Server
	upstream *httputil.ReverseProxy
	percent  atomic.Int32
	// sparesLeases lets one leader live long enough to be measured.
	sparesLeases atomic.Bool
	// lagging names the replica whose watch of releases is held back, if any.
	lagging  atomic.Pointer[string]
	requests atomic.Int64

	mu       sync.Mutex
	random   *rand.Rand
	injected map[fault]int
}

// startProxy serves on loopback, and passes requests on as the user of config.
func startProxy(t *testing.T, config *rest.Config, seed uint64) *proxy {
	t.Helper()
	target, err := url.Parse(config.Host)
	if err != nil {
		t.Fatal(err)
	}
	quiet := log.New(io.Discard, "", 0)
	p := &proxy{upstream: httputil.NewSingleHostReverseProxy(target), random: rand.New(rand.NewPCG(seed, 1)), injected: map[fault]int{}}
	if p.upstream.Transport, err = rest.TransportFor(config); err != nil {
		t.Fatal(err)
	}
	p.upstream.FlushInterval, p.upstream.ErrorLog = -1, quiet
	p.server = httptest.NewUnstartedServer(p)
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	t.Cleanup(p.server.Close)
	return p
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.requests.Add(1)
	if r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/chartreleases") {
		w = laggard{w, p, r}
	}
	switch chosen, delay := p.draw(r); chosen {
	case conflict:
		answer(w, apierrors.NewConflict(schema.GroupResource{}, "injected", io.EOF))
	case throttled:
		answer(w, apierrors.NewTooManyRequests("injected", 0))
	case failure:
		answer(w, apierrors.NewInternalError(io.EOF))
	case timeout:
		if delay%2 == 0 {
			p.upstream.ServeHTTP(httptest.NewRecorder(), r)
		}
		time.Sleep(delay)
		answer(w, apierrors.NewTimeoutError("injected", 0))
	case lostReply:
		p.upstream.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case cutWatch:
		ctx, cancel := context.WithTimeout(r.Context(), 10*delay)
		defer cancel()
		p.upstream.ServeHTTP(w, r.WithContext(ctx))
	default:
		p.upstream.ServeHTTP(w, r)
	}
}

// laggard delays a watch's events for as long as its replica is to lag.
type laggard struct {
	http.ResponseWriter
	proxy   *proxy
	request *http.Request
}

func (l laggard) Write(events []byte) (int, error) {
	for l.request.Context().Err() == nil {
		if name := l.proxy.lagging.Load(); name == nil || l.request.Header.Get("Authorization") != "Bearer "+*name {
			break
		}
		time.Sleep(50 * time.Millisecond)
	}
	return l.ResponseWriter.Write(events)
}

func (l laggard) Unwrap() http.ResponseWriter { return l.ResponseWriter }

// draw chooses a request's fault, if any, and how long that takes.
func (p *proxy) draw(r *http.Request) (fault, time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.random.Int32N(100) >= p.percent.Load() || (p.sparesLeases.Load() && strings.Contains(r.URL.Path, "/leases/")) {
		return "", 0
	}
	possible := writeFaults
	if r.URL.Query().Has("watch") {
		possible = []fault{throttled, failure, cutWatch}
	} else if r.Method == http.MethodGet {
		possible = []fault{throttled, failure, timeout, lostReply}
	}
	chosen := possible[p.random.IntN(len(possible))]
	p.injected[chosen]++
	return chosen, time.Duration(p.random.Int64N(int64(time.Second)))
}

func answer(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The operator may have been killed.
}

// tally returns the faults so far by kind, and their sum.
func (p *proxy) tally() (byKind map[fault]int, total int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, count := range p.injected {
		total += count
	}
	return maps.Clone(p.injected), total
}
