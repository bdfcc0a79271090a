package fair

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"
)

// placeKept is how long a namespace keeps its place in the line after TryAcquire has failed.
const placeKept = 3 * time.Second

// Slots is a semaphore. Of those that wait, a proven request goes first, then the
// namespace that holds least, then the one that has waited longest since it was last served.
type Slots struct {
	// Only proven requests get the last Reserved of the Size slots.
	Size, Reserved int
	// PerNamespace, unless it is zero, is how many requests of one namespace are granted at once.
	PerNamespace int

	mu      sync.Mutex
	used    int
	holders map[string]int
	waiting []*waiter
	clock   int
}

// Request asks for a slot.
type Request struct {
	Namespace string
	// Proven says that the work is likely to end well.
	Proven bool
}

type waiter struct {
	Request
	// since is when it came, or its namespace was last served.
	since int
	// granted is nil for a caller of TryAcquire, whose place is kept until expires.
	granted chan struct{}
	expires time.Time
}

// Acquire waits for the request's turn. The wait counts as an [Await].
func (s *Slots) Acquire(ctx context.Context, request Request) (release func(), err error) {
	defer Await(ctx)()
	s.mu.Lock()
	w := s.join(request)
	w.granted = make(chan struct{})
	s.dispatch()
	s.mu.Unlock()
	select {
	case <-w.granted:
		return s.releaser(request), nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.leave(w) { // It was granted meanwhile.
		s.count(request, -1)
	}
	s.dispatch()
	return nil, context.Cause(ctx)
}

// TryAcquire is for callers that poll. It returns nil if it is not the request's turn. Use either it or Acquire with one Slots.
func (s *Slots) TryAcquire(request Request) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.waiting = slices.DeleteFunc(s.waiting, func(w *waiter) bool { return now.After(w.expires) })
	if !slices.ContainsFunc(s.waiting, func(w *waiter) bool { return w.Request == request }) {
		s.join(request)
	}
	own := s.waiting[slices.IndexFunc(s.waiting, func(w *waiter) bool { return w.Request == request })]
	own.expires = now.Add(placeKept)
	if s.next() != own {
		return nil
	}
	s.grant(own)
	return s.releaser(request)
}

func (s *Slots) join(request Request) *waiter {
	s.clock++
	w := &waiter{Request: request, since: s.clock}
	s.waiting = append(s.waiting, w)
	return w
}

func (s *Slots) leave(w *waiter) (wasWaiting bool) {
	before := len(s.waiting)
	s.waiting = slices.DeleteFunc(s.waiting, func(other *waiter) bool { return other == w })
	return len(s.waiting) < before
}

// next returns the first in line of those that fit, or nil.
func (s *Slots) next() *waiter {
	fitting := slices.DeleteFunc(slices.Clone(s.waiting), func(w *waiter) bool { return !s.fits(w.Request) })
	if len(fitting) == 0 {
		return nil
	}
	rank := map[bool]int{true: 0, false: 1}
	return slices.MinFunc(fitting, func(a, b *waiter) int {
		return cmp.Or(rank[a.Proven]-rank[b.Proven], s.holders[a.Namespace]-s.holders[b.Namespace], a.since-b.since)
	})
}

func (s *Slots) fits(request Request) bool {
	size := s.Size
	if !request.Proven {
		size -= s.Reserved
	}
	return s.used < size && (s.PerNamespace == 0 || s.holders[request.Namespace] < s.PerNamespace)
}

func (s *Slots) dispatch() {
	for w := s.next(); w != nil && w.granted != nil; w = s.next() {
		s.grant(w)
		close(w.granted)
	}
}

// grant sends the namespace's other requests to the end of the line.
func (s *Slots) grant(w *waiter) {
	s.leave(w)
	s.count(w.Request, 1)
	s.clock++
	for _, other := range s.waiting {
		if other.Namespace == w.Namespace {
			other.since = s.clock
		}
	}
}

func (s *Slots) count(request Request, change int) {
	if s.holders == nil {
		s.holders = map[string]int{}
	}
	s.used += change
	s.holders[request.Namespace] += change
	if s.holders[request.Namespace] == 0 {
		delete(s.holders, request.Namespace)
	}
}

func (s *Slots) releaser(request Request) func() {
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.count(request, -1)
		s.dispatch()
	})
}
