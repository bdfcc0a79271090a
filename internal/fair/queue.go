package fair

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/refit-operator/refit/internal/kube/object"
)

var errNoPlace = errors.New("too many reconciles are blocked")

// Queue is a controller's priority queue that hands a release out only once its namespace may have a worker.
// A release that is added twice has the higher priority and the shorter delay.
type Queue struct {
	workqueue.TypedRateLimiter[object.Owner]

	mu      sync.Mutex
	changed sync.Cond
	// releases keeps one from being reconciled twice at once, and has the usual metrics. It never blocks, as order is asked first.
	releases workqueue.TypedInterface[object.Owner]
	order    *order
	delays   map[object.Owner]*delay
	jobs     map[object.Owner]*job
}

var _ priorityqueue.PriorityQueue[object.Owner] = &Queue{}

type delay struct {
	*time.Timer
	until time.Time
}

// job is a reconcile under way.
type job struct {
	queue    *Queue
	release  object.Owner
	priority int
	pool     pool
	// blocked is set once it has waited long, and evicted if it then found no place.
	blocked, evicted bool
	cancel           context.CancelCauseFunc
}

// NewQueue returns an empty queue. Its name is that of its metrics.
func NewQueue(name string, workers int, backoff workqueue.TypedRateLimiter[object.Owner]) *Queue {
	q := &Queue{TypedRateLimiter: backoff, order: newOrder(workers), delays: map[object.Owner]*delay{}, jobs: map[object.Owner]*job{}}
	q.changed.L = &q.mu
	q.releases = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[object.Owner]{Name: name, Queue: q.order})
	return q
}

// Goroutines returns how many the controller needs: one for each worker and each blocked reconcile.
func (q *Queue) Goroutines() int { return q.order.workers + q.order.blockedPlaces() }

// AddWithOpts implements PriorityQueue.
func (q *Queue) AddWithOpts(options priorityqueue.AddOpts, releases ...object.Owner) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, release := range releases {
		after := options.After
		if options.RateLimited {
			after = q.When(release)
		}
		q.add(release, ptr.Deref(options.Priority, 0), after)
	}
}

func (q *Queue) add(release object.Owner, priority int, after time.Duration) {
	if earlier, known := q.order.priorities[release]; !known || priority > earlier {
		q.order.priorities[release] = priority
	}
	until := time.Now().Add(after)
	if pending := q.delays[release]; pending != nil && pending.until.Before(until) && after > 0 {
		return
	}
	q.cancelDelay(release)
	if after <= 0 {
		q.releases.Add(release)
		q.changed.Signal()
		return
	}
	pending := &delay{until: until}
	pending.Timer = time.AfterFunc(after, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.delays[release] == pending {
			q.add(release, priority, 0)
		}
	})
	q.delays[release] = pending
}

func (q *Queue) cancelDelay(release object.Owner) {
	if pending := q.delays[release]; pending != nil {
		pending.Stop()
		delete(q.delays, release)
	}
}

// GetWithPriority implements PriorityQueue.
func (q *Queue) GetWithPriority() (release object.Owner, priority int, shutdown bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.releases.ShuttingDown() {
		turn, in := q.order.next()
		if turn == nil {
			q.changed.Wait()
			continue
		}
		release, _ = q.releases.Get()
		priority = q.order.priorities[release]
		delete(q.order.priorities, release)
		q.cancelDelay(release)
		q.jobs[release] = &job{queue: q, release: release, priority: priority, pool: in, cancel: func(error) {}}
		q.changed.Signal() // There may be room for another.
		return release, priority, false
	}
	return release, 0, true
}

// Begin returns the context for the reconcile of a release that Get has returned. It ends
// early if the reconcile is blocked and finds no place. The release is then added again.
func (q *Queue) Begin(ctx context.Context, release object.Owner) context.Context {
	q.mu.Lock()
	defer q.mu.Unlock()
	running := q.jobs[release]
	ctx, running.cancel = context.WithCancelCause(context.WithValue(ctx, jobKey{}, running))
	return ctx
}

// setAside takes its worker from a reconcile that is blocked.
func (q *Queue) setAside(running *job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs[running.release] != running || q.order.blockedPlaces() == 0 {
		return
	}
	running.blocked = true
	switch namespace := running.release.Namespace; {
	case running.pool == blocked:
	case q.order.hasRoom(q.order.namespaces[namespace], blocked):
		running.pool = blocked
		q.order.count(namespace, blocked, 1)
		q.order.count(namespace, active, -1)
		q.changed.Signal()
	default:
		running.evicted = true
		running.cancel(errNoPlace)
		q.add(running.release, running.priority, 0)
	}
}

// Done implements PriorityQueue.
func (q *Queue) Done(release object.Owner) {
	q.mu.Lock()
	defer q.mu.Unlock()
	ended := q.jobs[release]
	ended.cancel(nil)
	delete(q.jobs, release)
	delete(q.order.wasBlocked, release)
	if ended.evicted || (ended.blocked && q.NumRequeues(release) > 0) {
		q.order.wasBlocked[release] = true
	}
	q.releases.Done(release)
	q.order.count(release.Namespace, ended.pool, -1)
	q.changed.Signal()
}

// ShutDown implements PriorityQueue.
func (q *Queue) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.releases.ShutDown()
	for release := range q.delays {
		q.cancelDelay(release)
	}
	q.changed.Broadcast()
}

// ShutDownWithDrain implements PriorityQueue. The controller itself waits for its reconciles.
func (q *Queue) ShutDownWithDrain() { q.ShutDown() }

// ShuttingDown implements PriorityQueue.
func (q *Queue) ShuttingDown() bool { return q.releases.ShuttingDown() }

// Len implements PriorityQueue.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.order.Len()
}

// Get implements PriorityQueue.
func (q *Queue) Get() (release object.Owner, shutdown bool) {
	release, _, shutdown = q.GetWithPriority()
	return release, shutdown
}

// Add implements PriorityQueue.
func (q *Queue) Add(release object.Owner) { q.AddWithOpts(priorityqueue.AddOpts{}, release) }

// AddAfter implements PriorityQueue.
func (q *Queue) AddAfter(release object.Owner, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, release)
}

// AddRateLimited implements PriorityQueue.
func (q *Queue) AddRateLimited(release object.Owner) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, release)
}
