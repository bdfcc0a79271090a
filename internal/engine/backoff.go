package engine

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	// backoffTick is how often a release that is left alone looks at the clock, which takes no request.
	backoffTick  = 15 * time.Second
	maxObstacles = 32
)

// backoff spaces out the attempts of a release that is stuck. A change that a watch shows is still acted on at once.
type backoff struct {
	since time.Time
	// obstacles are digests of those met since. To meet one again, as a crashing pod makes a release do, is no progress.
	obstacles sets.Set[string]
	// requests is the most that an attempt has made.
	requests int
	probe    fault.Probe
	// last is how the last reconcile ended.
	last             lifecycle.Facts
	retryAt, probeAt time.Time
}

// verdict says what a reconcile is to do about the obstacle.
type verdict int

const (
	retry verdict = iota
	// retryNow is for an obstacle that a probe no longer finds.
	retryNow
	leaveAlone
)

// consult runs the probe, if that is due.
func (b *backoff) consult(ctx context.Context, now time.Time) verdict {
	switch {
	case !now.Before(b.retryAt):
		return retry
	case b.probeAt.IsZero() || now.Before(b.probeAt):
		return leaveAlone
	case b.probe(ctx):
		b.probeAt = now.Add(b.pauses(now).Probe)
		return leaveAlone
	default:
		return retryNow
	}
}

func (b *backoff) pauses(now time.Time) lifecycle.Backoff {
	return lifecycle.BackoffFor(now.Sub(b.since), b.requests, b.probe != nil)
}

// note takes in how a reconcile ended, and returns when to requeue in place of after.
func (b *backoff) note(f lifecycle.Facts, did verdict, meter *kube.Meter, probe fault.Probe, after time.Duration) time.Duration {
	obstacle := lifecycle.Obstacle(f, probe != nil)
	if obstacle == "" {
		*b = backoff{}
		return after
	}
	digest := object.Hash(obstacle)
	if meter.Changed.Load() || f.Generation != b.last.Generation || len(b.obstacles) == maxObstacles {
		b.obstacles = sets.New[string]()
	}
	if !b.obstacles.Has(digest) {
		*b = backoff{since: f.Now, obstacles: b.obstacles.Clone().Insert(digest)}
		did = retry
	}
	b.last = f
	if did != leaveAlone {
		b.requests, b.probe = max(b.requests, int(meter.Requests.Load())), probe
		b.schedule(f.Now, after)
	}
	if after == 0 || b.retryAt.IsZero() {
		return after
	}
	return max(min(backoffTick, b.retryAt.Sub(f.Now)), atOnce)
}

func (b *backoff) schedule(now time.Time, after time.Duration) {
	pauses := b.pauses(now)
	b.retryAt, b.probeAt = time.Time{}, time.Time{}
	if pauses.Retry > after {
		b.retryAt = now.Add(pauses.Retry)
	}
	if pauses.Probe > 0 {
		b.probeAt = now.Add(pauses.Probe)
	}
}

// repeat stands in for a reconcile of a release that is left alone. It reports false if the clock calls for an action.
func (r *reconcile) repeat(f lifecycle.Facts) (lifecycle.Facts, bool) {
	repeated := lifecycle.Repeat(f, r.memory.backoff.last)
	if lifecycle.Next(repeated).Action != lifecycle.None {
		return f, false
	}
	r.status.Revisions, r.probe = &r.env.Revisions.Store, r.memory.backoff.probe
	return repeated, true
}
