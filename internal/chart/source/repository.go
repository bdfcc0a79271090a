package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/internal/chart/signature"
	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
)

const (
	// refetchAfter spaces the fetches caused by asking for what is not listed.
	refetchAfter               = 10 * time.Second
	forever      time.Duration = math.MaxInt64
)

// artifact says where the archive of one version is.
type artifact struct {
	version, url, digest string
	// In a registry, tagged is the digest of the manifest or index that was asked for, and manifest that of the chart's own manifest.
	tagged, manifest string
	// provenance is the URL of Helm's provenance file, which need not exist.
	provenance string
}

// repository is the Source for one URL and set of credentials. It holds no
// state of its own.
type repository struct {
	shared *Repositories
	id     repositoryID
	base   *url.URL
	creds  Credentials
	trust  Trust
	// namespace is the one whose share of the memory its downloads use.
	namespace string
}

func (r *repository) in(namespace string) *repository {
	copied := *r
	copied.namespace = namespace
	return &copied
}

// Versions implements Source.
func (r *repository) Versions(ctx context.Context, name string) ([]string, error) {
	r = r.in(fair.RequestOf(ctx).Namespace)
	listed, err := r.listed(ctx, name, r.shared.pollInterval)
	if errors.Is(err, ErrUnknownChart) {
		listed, err = r.listed(ctx, name, refetchAfter)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.id.url, err)
	}
	return slices.Clone(listed.versions), nil
}

// Chart implements Source.
func (r *repository) Chart(ctx context.Context, name, version string) (*render.Chart, error) {
	r = r.in(fair.RequestOf(ctx).Namespace)
	chart, err := r.chart(ctx, name, version)
	if errors.Is(err, errStillFetching) {
		r.continueAlone(name, version)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.id.url, err)
	}
	return chart, nil
}

// continueAlone takes the remaining steps for a caller that stopped waiting.
func (r *repository) continueAlone(name, version string) {
	key := cacheKey{repositoryID: r.id, chart: name, version: version, trust: r.trust.id()}
	if _, already := r.shared.continuing.LoadOrStore(key, true); !already {
		go func() {
			defer r.shared.continuing.Delete(key)
			_, _ = r.chart(r.shared.background, name, version) // The caches keep the outcome.
		}()
	}
}

func (r *repository) chart(ctx context.Context, name, version string) (*render.Chart, error) {
	if isOCI(r.base) {
		found, err := r.findInRegistry(ctx, name, version)
		if err != nil {
			return nil, err
		}
		chart, err := r.load(ctx, name, found)
		if err == nil && version != "" && !isVersion(chart, version) {
			return nil, signature.Unverified("spec.chart.digest is that of chart %s %s, and not of %s; change one, or omit the version", name, chart.Version(), version)
		}
		return chart, err
	}
	found, err := r.findInIndex(ctx, name, version)
	if err != nil {
		return nil, err
	}
	target, err := r.resolveURL(found.url)
	if err != nil {
		return nil, err
	}
	if isOCI(target) {
		return r.chartInRegistry(ctx, target, found.version)
	}
	found.url, found.provenance = target.String(), target.JoinPath("..", path.Base(target.Path)+".prov").String()
	return r.load(ctx, name, found)
}

// chartInRegistry follows an index entry that points into a registry.
func (r *repository) chartInRegistry(ctx context.Context, target *url.URL, listedVersion string) (*render.Chart, error) {
	creds := r.creds
	if r.base.Host != netguard.CanonicalHost(target) && !creds.isPassedOn() {
		creds = creds.forOtherHost()
	}
	location, name, version := splitOCIReference(target)
	registry, err := r.shared.open(location, creds)
	if err != nil {
		return nil, fmt.Errorf("index.yaml points to a registry: %w", err)
	}
	registry.trust = r.trust
	return registry.in(r.namespace).chart(ctx, name, cmp.Or(version, listedVersion))
}

// listed returns a chart's entry in a listing no older than maxAge. Along with
// the error of a failed fetch it returns the last entry that was seen.
func (r *repository) listed(ctx context.Context, name string, maxAge time.Duration) (listedChart, error) {
	key, fetch := r.listingKey(name), r.listFetcher(name)
	all, err := r.shared.listings.get(ctx, key, maxAge, fetch)
	for err == nil && all.hasDropped(name) {
		// Without the previous listing's ETag, the answer is the whole listing.
		all, err = r.shared.listings.get(ctx, key, 0, func(listing) (listing, error) { return fetch(listing{}) })
	}
	listed, known := all.charts[name]
	switch {
	case err != nil, known:
		return listed, err
	case isOCI(r.base):
		return listed, fmt.Errorf("%w %q: the registry has no versions of it; the repository's URL ends before the chart's name", ErrUnknownChart, name)
	default:
		return listed, unknownChart(name, slices.Sorted(maps.Keys(all.charts)))
	}
}

func (r *repository) listingKey(name string) cacheKey {
	if isOCI(r.base) {
		return cacheKey{repositoryID: r.id, chart: name}
	}
	return cacheKey{repositoryID: r.id}
}

func (r *repository) listFetcher(name string) fetcher[listing] {
	return overWire(r, func(ctx context.Context, w *wire, previous listing) (listing, error) {
		defer r.shared.makeRoomFor(r.listingKey(name))
		if !isOCI(r.base) {
			return r.fetchIndex(ctx, w, previous)
		}
		session, err := logIn(ctx, w, name)
		if err != nil {
			return listing{}, err
		}
		return session.list(ctx)
	})
}

// findListed looks for a version in the listing, and then in a newer one.
// While the repository is down, the last listing will do.
func (r *repository) findListed(ctx context.Context, name, version string) (found artifact, err error) {
	for _, maxAge := range []time.Duration{r.shared.pollInterval, refetchAfter} {
		listed, listErr := r.listed(ctx, name, maxAge)
		spelled, unlisted := spelledIn(listed.versions, name, version)
		if unlisted == nil && (listErr == nil || errors.Is(listErr, ErrUnavailable)) {
			found = listed.artifacts[spelled]
			found.version = spelled
			return found, nil
		}
		err = cmp.Or(listErr, unlisted)
	}
	return found, err
}

// findTag asks a registry for the version's tag. Only if there is none does it
// list the tags, to find another spelling or to say which versions exist.
func (r *repository) findTag(ctx context.Context, name, version string) (artifact, error) {
	if isFullVersion(version) {
		if found, err := r.tag(ctx, name, version); !errors.Is(err, errNotFound) {
			return found, err
		}
	}
	listed, err := r.findListed(ctx, name, version)
	if errors.Is(err, ErrDenied) && isFullVersion(version) {
		return listed, fmt.Errorf("chart %s: %w %q, and the registry does not list its tags", name, ErrUnknownVersion, version)
	}
	if err != nil {
		return listed, err
	}
	return r.tag(ctx, name, listed.version)
}

// tag resolves a version or a digest, again after each poll interval since a tag can move.
func (r *repository) tag(ctx context.Context, name, version string) (artifact, error) {
	key := cacheKey{repositoryID: r.id, chart: name, version: version}
	found, err := r.shared.tags.get(ctx, key, r.shared.pollInterval, overWire(r, func(ctx context.Context, w *wire, _ artifact) (artifact, error) {
		session, err := logIn(ctx, w, name)
		if err != nil {
			return artifact{}, err
		}
		return session.locate(ctx, version)
	}))
	if found.digest != "" && errors.Is(err, ErrUnavailable) && !errors.Is(err, errNotFound) {
		return found, nil
	}
	return found, err
}

func (r *repository) load(ctx context.Context, name string, from artifact) (*render.Chart, error) {
	key := cacheKey{repositoryID: r.id, chart: name, version: from.version, digest: from.tagged + cmp.Or(from.digest, from.url), trust: r.trust.id()}
	chart, err := r.shared.charts.get(ctx, key, forever, overWire(r, func(ctx context.Context, w *wire, _ *render.Chart) (*render.Chart, error) {
		tgz, err := r.downloadTrusted(ctx, w, name, from)
		if err != nil {
			return nil, err
		}
		release, err := r.shared.memory.unpacking.Acquire(ctx, fair.Request{Namespace: r.namespace})
		if err != nil {
			return nil, explain(err)
		}
		defer release()
		return loadVersion(tgz, from.version)
	}))
	if err != nil {
		return nil, fmt.Errorf("chart %s %s: %w", name, cmp.Or(from.version, from.tagged), err)
	}
	return chart, nil
}

// loadVersion rejects an archive of another version than it was published as:
// a release of it would never be seen to reach the version that was chosen. An empty version admits any.
func loadVersion(tgz []byte, version string) (*render.Chart, error) {
	chart, err := render.LoadArchive(tgz)
	if errors.Is(err, render.ErrLimit) {
		return nil, err
	}
	if err != nil {
		// The loader's error may quote what the server sent.
		return nil, unavailable("the download is not a valid chart archive; `helm pull` and `helm lint` show why")
	}
	if !isVersion(chart, cmp.Or(version, chart.Version())) {
		return nil, unavailable("the archive holds version %.64q; publish it under that version", chart.Version())
	}
	return chart, nil
}

func isVersion(chart *render.Chart, version string) bool {
	got, errGot := semver.NewVersion(chart.Version())
	want, errWant := semver.NewVersion(version)
	return errGot == nil && errWant == nil && got.Equal(want)
}
