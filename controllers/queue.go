package controllers

import (
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/refit-operator/refit/internal/object"
)

// The queue's order, from first to last.
const (
	// urgent is for edits, repairs and work under way.
	urgent = -iota
	// arrival is for a new resource. If thousands come at once, the first are ready before the last begin.
	arrival
	// rollout is for a release whose turn has come in a wave.
	rollout
	// sweep is for the look at every release after a start.
	sweep
)

func (r *reconciler) enqueue(owner object.Owner, priority int) {
	r.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, owner)
}

func (r *reconciler) wake(owner object.Owner) { r.enqueue(owner, urgent) }

func (r *reconciler) wakeForRollout(owner object.Owner) { r.enqueue(owner, rollout) }

func (r *reconciler) wakeUnlessResting(owner object.Owner) {
	if _, resting := r.resting.Load(owner); !resting {
		r.wake(owner)
	}
}
