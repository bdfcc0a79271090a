package fair

import (
	"cmp"
	"slices"

	"github.com/refit-operator/refit/internal/kube/object"
)

// A pool is a set of places for reconciles.
type pool int

const (
	// active reconciles have a worker.
	active pool = iota
	// blocked ones only wait for an answer. A release whose last reconcile was blocked, and did not succeed, begins its next one here.
	blocked
	pools
)

// blockedPerWorker sizes the pool of blocked reconciles. They cost memory, but no CPU.
const blockedPerWorker = 6

// order decides which waiting release is reconciled next. It is a [workqueue.Queue], and not safe for concurrent use.
type order struct {
	workers int
	// priorities has the highest that each release was added with since its last reconcile began.
	priorities map[object.Owner]int
	wasBlocked map[object.Owner]bool

	namespaces map[string]*share
	running    [pools]int
	waiting    int
	// clock counts arrivals and starts.
	clock int
}

// share is what one namespace has running and waiting.
type share struct {
	running [pools]int
	// waiting is sorted by priority, then by arrival.
	waiting [pools][]entry
	// served is when its last reconcile began.
	served int
}

type entry struct {
	release           object.Owner
	priority, arrived int
}

func newOrder(workers int) *order {
	return &order{workers: workers, priorities: map[object.Owner]int{}, wasBlocked: map[object.Owner]bool{}, namespaces: map[string]*share{}}
}

// blockedPlaces is zero for a single worker, which means one reconcile at a time.
func (o *order) blockedPlaces() int { return blockedPerWorker * (o.workers - 1) }

// hasRoom keeps the last quarter of a pool for namespaces that have no place in it. None has more places than there are workers.
func (o *order) hasRoom(s *share, in pool) bool {
	places := [pools]int{active: o.workers, blocked: o.blockedPlaces()}[in]
	if s.running[in] > 0 {
		places -= places / 4
	}
	return o.running[in] < places && s.running[in] < o.workers
}

// next returns the namespace whose turn it is, or nil: the one with the fewest reconciles, then the most urgent, then the longest wait.
func (o *order) next() (best *share, in pool) {
	for in := range pools {
		for _, s := range o.namespaces {
			if len(s.waiting[in]) > 0 && o.hasRoom(s, in) && (best == nil || s.precedes(best, in)) {
				best = s
			}
		}
		if best != nil {
			return best, in
		}
	}
	return nil, active
}

func (s *share) precedes(other *share, in pool) bool {
	a, b := s.waiting[in][0], other.waiting[in][0]
	return cmp.Or(
		cmp.Compare(s.running[in], other.running[in]),
		cmp.Compare(b.priority, a.priority),
		cmp.Compare(max(s.served, a.arrived), max(other.served, b.arrived)),
	) < 0
}

func (o *order) poolOf(release object.Owner) pool {
	if o.wasBlocked[release] {
		return blocked
	}
	return active
}

// Len implements workqueue.Queue.
func (o *order) Len() int { return o.waiting }

// Push implements workqueue.Queue.
func (o *order) Push(release object.Owner) {
	if o.namespaces[release.Namespace] == nil {
		o.namespaces[release.Namespace] = &share{}
	}
	o.clock++
	o.waiting++
	line, added := &o.namespaces[release.Namespace].waiting[o.poolOf(release)], entry{release, o.priorities[release], o.clock}
	position, _ := slices.BinarySearchFunc(*line, added, func(a, b entry) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.arrived, b.arrived))
	})
	*line = slices.Insert(*line, position, added)
}

// Touch implements workqueue.Queue. It moves a waiting release up, if its priority has risen.
func (o *order) Touch(release object.Owner) {
	line := &o.namespaces[release.Namespace].waiting[o.poolOf(release)]
	position := slices.IndexFunc(*line, func(e entry) bool { return e.release == release })
	if (*line)[position].priority < o.priorities[release] {
		*line = slices.Delete(*line, position, position+1)
		o.waiting--
		o.Push(release)
	}
}

// Pop implements workqueue.Queue. Call it only if next finds a namespace.
func (o *order) Pop() object.Owner {
	s, in := o.next()
	first := s.waiting[in][0].release
	o.clock++
	o.waiting--
	s.waiting[in], s.served = s.waiting[in][1:], o.clock
	o.count(first.Namespace, in, 1)
	return first
}

// count changes how many reconciles a namespace has in a pool.
func (o *order) count(namespace string, in pool, change int) {
	s := o.namespaces[namespace]
	s.running[in] += change
	o.running[in] += change
	if s.running == [pools]int{} && len(s.waiting[active])+len(s.waiting[blocked]) == 0 {
		delete(o.namespaces, namespace)
	}
}
