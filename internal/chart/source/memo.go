package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"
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
	if c = m.cells[key]; c == nil {
		if m.cells == nil {
			m.cells = map[K]*cell[V]{}
		}
		c = &cell[V]{}
		m.cells[key] = c
	}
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
		m.makeRoom(c)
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

// makeRoom drops the values that were used longest ago. It keeps newest even
// if that alone is too large, or a caller that comes back would never get it.
func (m *memo[K, V]) makeRoom(newest *cell[V]) {
	if m.weigh == nil {
		return
	}
	newest.weight = m.weigh(newest.value)
	for {
		var total int
		var oldest *cell[V]
		var oldestKey K
		for key, c := range m.cells {
			total += c.weight
			if c != newest && c.weight > 0 && (oldest == nil || c.used.Before(oldest.used)) {
				oldest, oldestKey = c, key
			}
		}
		if total <= m.capacity || oldest == nil {
			return
		}
		delete(m.cells, oldestKey)
	}
}

func (m *memo[K, V]) forgetUnusedSince(cutoff time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.cells, func(_ K, c *cell[V]) bool { return c.inFlight == nil && c.used.Before(cutoff) })
}
