package source

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/lru"
)

const (
	firstBackoff = 2 * time.Second
	maxBackoff   = time.Minute
)

// errStillFetching marks the error of a caller whose context ended first.
var errStillFetching = errors.New("still downloading")

// memo remembers the outcome of slow fetches. Callers with one key share one
// fetch, which outlives them, and a failure is repeated to them for a while.
type memo[K comparable, V any] struct {
	now          func() time.Time
	backoffLimit time.Duration
	// weigh, if set, bounds the total of the values to capacity.
	weigh    func(V) int
	capacity int
	// settled, if set, is called after each fetch, except the first one of a key.
	settled func(key K, before, after outcome[V])

	mu    sync.Mutex
	cells map[K]*cell[V]
	// weighed orders the cells that have a weight by their last use, and weight is their total.
	weighed *lru.Cache
	weight  int
}

// outcome is the last value that was fetched, and the last fetch's error.
type outcome[V any] struct {
	value V
	err   error
}

type cell[V any] struct {
	outcome[V]
	weight        int
	fetched, used time.Time
	backoff       time.Duration
	inFlight      chan struct{} // closed when the fetch ends; nil without one
}

// fetcher is given the previous value, or the zero value.
type fetcher[V any] func(previous V) (V, error)

// get returns the value for key, fetching it unless it is younger than maxAge.
// With a fetch's error it also returns the previous value, if there is one.
func (m *memo[K, V]) get(ctx context.Context, key K, maxAge time.Duration, fetch fetcher[V]) (V, error) {
	c, done := m.refresh(key, maxAge, fetch)
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
			var none V
			return none, fmt.Errorf("%w: %w", errStillFetching, ctx.Err())
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return c.value, c.err
}

// refresh starts a fetch if one is due. done is nil if there is none to wait for.
func (m *memo[K, V]) refresh(key K, maxAge time.Duration, fetch fetcher[V]) (c *cell[V], done <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cells == nil {
		m.cells, m.weighed = map[K]*cell[V]{}, lru.NewWithEvictionFunc(0, m.evicted)
	}
	if m.cells[key] == nil {
		m.cells[key] = &cell[V]{}
	}
	c = m.cells[key]
	m.weighed.Get(key) // It is now the last to be evicted.
	c.used = m.now()
	if c.err != nil {
		maxAge = c.backoff
	}
	if !c.fetched.IsZero() && c.used.Sub(c.fetched) < maxAge {
		return c, nil
	}
	if c.inFlight == nil {
		c.inFlight = make(chan struct{})
		go m.run(key, c, c.outcome, fetch)
	}
	return c, c.inFlight
}

func (m *memo[K, V]) run(key K, c *cell[V], before outcome[V], fetch fetcher[V]) {
	value, err := fetchSafely(fetch, before.value)

	m.mu.Lock()
	first := c.fetched.IsZero()
	c.fetched, c.used, c.err = m.now(), m.now(), err
	if err != nil {
		c.backoff = min(max(2*c.backoff, firstBackoff), m.backoffLimit)
	} else {
		c.value, c.backoff = value, 0
		m.makeRoom(key, c)
	}
	after := c.outcome
	close(c.inFlight)
	c.inFlight = nil
	m.mu.Unlock()

	if m.settled != nil && !first {
		m.settled(key, before, after)
	}
}

// fetchSafely keeps a parser that panics on one repository's data from ending
// the operator: no reconciler's recovery covers this goroutine.
func fetchSafely[V any](fetch fetcher[V], previous V) (value V, err error) {
	defer func() {
		if recover() != nil {
			err = unavailable("reading its answer crashed a parser")
		}
	}()
	return fetch(previous)
}

// makeRoom drops the values that were used longest ago. It keeps the newest even
// if that alone is too large, or a caller that comes back would never get it.
func (m *memo[K, V]) makeRoom(key K, newest *cell[V]) {
	if m.weigh == nil || m.cells[key] != newest { // It was evicted while it was fetched again.
		return
	}
	weight := m.weigh(newest.value)
	m.weight += weight - newest.weight
	newest.weight = weight
	m.weighed.Add(key, newest)
	for m.weight > m.capacity && m.weighed.Len() > 1 {
		m.weighed.RemoveOldest()
	}
}

func (m *memo[K, V]) evicted(key lru.Key, _ any) {
	own, _ := key.(K)
	m.weight -= m.cells[own].weight
	delete(m.cells, own)
}

// edit lets do replace values, by key. No fetch ends meanwhile.
func (m *memo[K, V]) edit(do func(values map[K]V)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	values := make(map[K]V, len(m.cells))
	for key, c := range m.cells {
		values[key] = c.value
	}
	do(values)
	for key, value := range values {
		m.cells[key].value = value
	}
}

func (m *memo[K, V]) forgetUnusedSince(cutoff time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, c := range m.cells {
		if c.inFlight == nil && c.used.Before(cutoff) {
			m.weighed.Remove(key)
			delete(m.cells, key)
		}
	}
}
