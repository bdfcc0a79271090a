package controllers

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// The queue's priorities, from first to last. A release that is added twice has the higher of the two.
const (
	// urgent is for edits, repairs and work under way.
	urgent = -iota
	// arrival is for a new resource. If thousands come at once, the first are ready before the last begin.
	arrival
	// wave is for a change that comes to many releases at once.
	wave
	// routine is for the look at every release after a start, and for periodic ones.
	routine
	// retry is for what keeps failing.
	retry
)

// aMoment is longer than the pause after a conflict, and shorter than any period.
const aMoment = 500 * time.Millisecond

func (r *reconciler) enqueue(owner object.Owner, priority int) {
	r.prompted.Store(owner, true)
	r.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, owner)
}

func (r *reconciler) enqueueUrgently(owner object.Owner) { r.enqueue(owner, urgent) }

func (r *reconciler) enqueueInWave(owner object.Owner) { r.enqueue(owner, wave) }

// enqueueWithOthers is for news of a repository or of the cluster's APIs. It is urgent only to a release that may be waiting for it.
func (r *reconciler) enqueueWithOthers(owner object.Owner) {
	if _, unready := r.unready.Load(owner); unready {
		r.enqueueUrgently(owner)
	} else {
		r.enqueueInWave(owner)
	}
}

// unlessResting does not enqueue a release whose period is to find the change.
func (r *reconciler) unlessResting(enqueue func(object.Owner)) func(object.Owner) {
	return func(owner object.Owner) {
		if _, resting := r.resting.Load(owner); !resting {
			enqueue(owner)
		}
	}
}

// firstPriority places a resource that the watch has not shown before.
func firstPriority(generation int64, status *v1alpha1.ChartReleaseStatus) int {
	switch {
	case status.ObservedGeneration == 0:
		return arrival
	case status.ObservedGeneration != generation, isUnderWay(status):
		return urgent
	default:
		return routine
	}
}

// nextPriority places a requeue. Nil keeps the priority of the reconcile that asks for it.
func nextPriority(status *v1alpha1.ChartReleaseStatus, after time.Duration, failures int) *int {
	switch {
	case failures > 1, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled) && after > aMoment:
		return new(retry)
	case isUnderWay(status):
		return new(urgent)
	case after > aMoment:
		return new(routine)
	default:
		return nil
	}
}

func isUnderWay(status *v1alpha1.ChartReleaseStatus) bool {
	work := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReconciling)
	return work != nil && work.Reason != v1alpha1.ReasonRetrying
}
