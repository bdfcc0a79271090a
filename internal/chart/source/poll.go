package source

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/internal/kube/object"
)

// minIdle is how long an unused cache entry is kept at least. It covers the
// longest Retry-After, which would otherwise be forgotten.
const minIdle = maxRetryAfter

type subscription struct {
	repo  *repository
	chart string
}

// Subscribe has the versions of a chart polled for subscriber, in place of its
// earlier subscription. A URL that Open rejects only ends the earlier one.
func (r *Repositories) Subscribe(subscriber, url string, creds Credentials, chart string) {
	repo, err := r.open(url, creds)
	if err != nil {
		r.Unsubscribe(subscriber)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscriptions[subscriber] = subscription{repo.in(object.ParseOwner(subscriber).Namespace), chart}
}

// Unsubscribe ends subscriber's subscription, if it has one.
func (r *Repositories) Unsubscribe(subscriber string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.subscriptions, subscriber)
}

// Start polls until ctx ends, and then stops every download for good.
func (r *Repositories) Start(ctx context.Context) error {
	defer r.stop()
	// Each listing has its own age and back-off, so look for due ones often.
	wait.Until(func() {
		r.poll()
		r.forgetIdle()
	}, min(r.pollInterval, firstBackoff), ctx.Done())
	return nil
}

// poll starts the fetch of each subscribed listing that is due.
func (r *Repositories) poll() {
	wanted := map[cacheKey]subscription{}
	r.mu.Lock()
	for _, s := range r.subscriptions {
		wanted[s.repo.listingKey(s.chart)] = s
	}
	r.mu.Unlock()
	for key, s := range wanted {
		r.listings.refresh(key, r.pollInterval, s.repo.listFetcher(s.chart))
	}
}

// subscribedCharts returns the names of the charts that are polled in each listing.
func (r *Repositories) subscribedCharts() map[cacheKey]sets.Set[string] {
	r.mu.Lock()
	defer r.mu.Unlock()
	names := map[cacheKey]sets.Set[string]{}
	for _, s := range r.subscriptions {
		key := s.repo.listingKey(s.chart)
		if names[key] == nil {
			names[key] = sets.New[string]()
		}
		names[key].Insert(s.chart)
	}
	return names
}

// notify runs after every fetch of a listing, whether a poll or a caller caused it.
func (r *Repositories) notify(key cacheKey, before, after outcome[listing]) {
	if after.err != nil || r.onChange == nil {
		return
	}
	var affected []string
	r.mu.Lock()
	for subscriber, s := range r.subscriptions {
		if s.repo.listingKey(s.chart) != key {
			continue
		}
		if before.err != nil || !slices.Equal(before.value.charts[s.chart].versions, after.value.charts[s.chart].versions) {
			affected = append(affected, subscriber)
		}
	}
	r.mu.Unlock()
	for _, subscriber := range affected {
		r.onChange(subscriber)
	}
}

// forgetIdle frees what deleted releases and rotated credentials leave behind.
func (r *Repositories) forgetIdle() {
	cutoff := r.now().Add(-max(minIdle, 2*r.pollInterval))
	r.listings.forgetUnusedSince(cutoff)
	r.tags.forgetUnusedSince(cutoff)
	r.charts.forgetUnusedSince(cutoff)
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.connections, func(_ repositoryID, c *connection) bool { return c.used.Before(cutoff) })
}
