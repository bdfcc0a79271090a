package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sigstore/sigstore-go/pkg/root"

	"github.com/refit-operator/refit/internal/chart/signature"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
)

const (
	defaultPollInterval = 10 * time.Minute
	defaultCacheBytes   = 64 * mib
	fetchTimeout        = 2 * time.Minute
	// maxFetches is for each repository, so that a slow one delays no other.
	maxFetches = 4
)

// Options configure Repositories. Every field is optional.
type Options struct {
	// Guard defaults to one that rejects only link-local addresses.
	Guard *netguard.Guard
	// PollInterval is how long a list of versions is cached. The default is 10 minutes.
	PollInterval time.Duration
	// CacheBytes bounds the unpacked size of the cached charts, and likewise that of the lists of versions. The default is 64 MiB.
	CacheBytes int
	// RequireVerification rejects every chart whose release asks for no signature.
	RequireVerification bool
	// OnChange is called, from any goroutine, for a subscriber whose chart's
	// versions have changed or whose repository has come back.
	OnChange func(subscriber string)
}

// Repositories gives access to OCI registries and HTTP repositories, through
// caches that callers share only if their URL and credentials are the same.
type Repositories struct {
	network
	pollInterval        time.Duration
	fetchTimeout        time.Duration
	cacheBytes          int
	onChange            func(subscriber string)
	requireVerification bool
	// background is the context of all fetches. It ends when Start returns.
	background context.Context
	stop       context.CancelFunc

	memory     *memory
	listings   memo[cacheKey, listing]
	tags       memo[cacheKey, artifact]
	charts     memo[cacheKey, *render.Chart]
	publicRoot memo[struct{}, root.TrustedMaterial]
	continuing sync.Map // the cacheKeys of Chart calls that go on without their caller

	mu            sync.Mutex
	connections   map[repositoryID]*connection
	subscriptions map[string]subscription
}

// repositoryID is a repository as seen with one set of credentials.
type repositoryID struct {
	// url lacks the query, so that it can be shown.
	url, query  string
	credentials [sha256.Size]byte
}

// cacheKey names something that a repository served. Unused fields are empty.
type cacheKey struct {
	repositoryID
	chart, version, digest string
	// trust identifies what a chart was checked for.
	trust string
}

// connection is the state that the fetches from one repository share.
type connection struct {
	wire  func() *wire // built on first use: that may read the system's authorities
	slots chan struct{}
	used  time.Time
}

// NewRepositories returns Repositories that are ready for use. Only polling
// and the clean-up of idle entries need Start.
func NewRepositories(o Options) *Repositories {
	r := &Repositories{
		network:             network{guard: cmp.Or(o.Guard, &netguard.Guard{}), proxy: http.ProxyFromEnvironment, now: time.Now},
		pollInterval:        cmp.Or(max(o.PollInterval, 0), defaultPollInterval),
		fetchTimeout:        fetchTimeout,
		cacheBytes:          cmp.Or(max(o.CacheBytes, 0), defaultCacheBytes),
		onChange:            o.OnChange,
		requireVerification: o.RequireVerification,
		memory:              newMemory(),
		connections:         map[repositoryID]*connection{},
		subscriptions:       map[string]subscription{},
	}
	r.background, r.stop = context.WithCancel(context.Background())
	now, backoff := func() time.Time { return r.now() }, min(maxBackoff, r.pollInterval)
	r.listings = memo[cacheKey, listing]{now: now, backoffLimit: backoff, settled: r.notify}
	r.publicRoot = memo[struct{}, root.TrustedMaterial]{now: now, backoffLimit: backoff}
	r.tags = memo[cacheKey, artifact]{now: now, backoffLimit: backoff}
	r.charts = memo[cacheKey, *render.Chart]{now: now, backoffLimit: backoff, weigh: (*render.Chart).Size, capacity: r.cacheBytes}
	return r
}

// Open returns the Source at an oci://, https:// or http:// URL. It does no I/O.
//
// If the context of a call to the Source ends first, the error wraps the
// context's, and the download continues. A later call finds its result.
func (r *Repositories) Open(url string, creds Credentials, trust Trust) (Source, error) {
	repo, err := r.open(url, creds)
	if err != nil {
		return nil, err
	}
	if r.requireVerification && trust.Policy.ID == "" {
		return nil, signature.Unverified("the operator runs with --require-verification; say whose signature the chart has in spec.chart.verify")
	}
	repo.trust = trust
	return repo, nil
}

func (r *Repositories) open(rawURL string, creds Credentials) (*repository, error) {
	if err := r.guard.CheckRepository(rawURL); err != nil {
		return nil, err
	}
	base, err := netguard.ParseRepository(rawURL)
	if err != nil {
		return nil, err
	}
	_, query, _ := strings.Cut(rawURL, "?")
	return &repository{shared: r, id: repositoryID{base.String(), query, creds.id}, base: base, creds: creds}, nil
}

func (r *Repositories) connect(id repositoryID, base *url.URL, creds Credentials) *connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.connections[id]
	if c == nil {
		c = &connection{
			wire:  sync.OnceValue(func() *wire { return newWire(&r.network, base, creds) }),
			slots: make(chan struct{}, maxFetches),
		}
		r.connections[id] = c
	}
	c.used = r.now()
	return c
}

// overWire makes a fetcher of do, which runs in one of the repository's slots
// and under a timeout that includes the wait for it.
func overWire[V any](repo *repository, do func(ctx context.Context, w *wire, previous V) (V, error)) fetcher[V] {
	return func(previous V) (V, error) {
		ctx, cancel := context.WithTimeout(repo.shared.background, repo.shared.fetchTimeout)
		defer cancel()
		c := repo.shared.connect(repo.id, repo.base, repo.creds)
		select {
		case c.slots <- struct{}{}:
			defer func() { <-c.slots }()
		case <-ctx.Done():
			return previous, explain(ctx.Err())
		}
		ctx, end, err := repo.shared.memory.allow(ctx, repo.namespace)
		defer end()
		if err != nil {
			return previous, err
		}
		return do(ctx, c.wire(), previous)
	}
}
