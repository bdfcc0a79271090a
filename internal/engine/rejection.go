package engine

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// rejection is why some inputs could not be rendered or begun. Until it is
// retried it answers for them, or every event on a child would render and dry-run them again.
type rejection struct {
	of    attempt
	stall *rejected
	since time.Time
}

// attempt is all that a rejection is known to depend on.
type attempt struct {
	inputs     v1alpha1.Inputs
	generation int64
	// spec is a digest. The options of a vendor's kind change it, but not the generation.
	spec string
	apis string
}

// rejected is a Stall whose message is ready to be shown, and the time of its retry, which is zero for never.
type rejected struct {
	*fault.Stall
	retryAt time.Time
}

func (r *rejected) Unwrap() error { return r.Stall }

// isDue heeds the backoff only while nothing but the clock asks for a reconcile.
func (r *rejected) isDue(now time.Time, backoff verdict, requeued bool) bool {
	leftAlone := requeued && backoff == leaveAlone
	return backoff == retryNow || (!leftAlone && !r.retryAt.IsZero() && !now.Before(r.retryAt))
}

func (o operate) attempt(f lifecycle.Facts) attempt {
	spec, _ := json.Marshal(o.release.Spec) // It was decoded from JSON.
	return attempt{inputs: f.Inputs.Inputs, generation: f.Generation, spec: object.Hash(spec), apis: o.target.APIs().Digest}
}

func (o operate) renderUnlessRejected(ctx context.Context, f lifecycle.Facts, decision lifecycle.Decision) (lifecycle.Result, error) {
	last := o.memory.rejection
	if last.stall != nil && last.of == o.attempt(f) && !last.stall.isDue(f.Now, o.verdict, o.release.Requeued) {
		o.target.View.APIs() // A new API, or a new Kubernetes version, may be the cure.
		return lifecycle.Result{}, last.stall
	}
	result, err := o.render(ctx, decision)
	if result.ChartUnavailable || err == nil {
		return result, err
	}
	return result, o.noteRejection(f, err)
}

// noteRejection remembers err if it is a Stall, and returns it.
func (o operate) noteRejection(f lifecycle.Facts, err error) error {
	reason, last := fault.ReasonOf(err), &o.memory.rejection
	if err == nil {
		*last = rejection{}
	}
	if reason == "" || o.target.IsPremature(err) {
		return err
	}
	now := time.Now()
	if last.stall == nil || last.of != o.attempt(f) || last.stall.Reason != reason {
		*last = rejection{of: o.attempt(f), since: now}
	}
	probe := fault.ProbeOf(err)
	if probe != nil { // What was rejected may come from a lookup.
		probe = fault.InTurn(append(o.resolver.Lookups(), probe)...)
	}
	// The next reconcile will not know the Secret values that this one has to hide.
	last.stall = &rejected{Stall: &fault.Stall{Reason: reason, Object: fault.ObjectOf(err), Cause: fault.WithProbe(errors.New(o.explain(err)), probe)}}
	if pause := lifecycle.RetryAfter(reason, now.Sub(last.since)); pause > 0 {
		last.stall.retryAt = now.Add(pause)
	}
	o.target.View.APIs()
	return last.stall
}
