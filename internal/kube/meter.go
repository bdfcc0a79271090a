package kube

import (
	"context"
	"sync/atomic"

	"github.com/refit-operator/refit/internal/fair"
)

// Meter counts the requests of one reconcile.
type Meter struct {
	Requests atomic.Int64
	// Changed is set once an object has been written or deleted.
	Changed atomic.Bool
}

type meterKey struct{}

// WithMeter counts the requests that are made under the returned context.
func WithMeter(ctx context.Context) (context.Context, *Meter) {
	meter := &Meter{}
	return context.WithValue(ctx, meterKey{}, meter), meter
}

func meterOf(ctx context.Context) *Meter {
	if meter, ok := ctx.Value(meterKey{}).(*Meter); ok {
		return meter
	}
	return &Meter{}
}

// BeginRequest counts a request, and lets the reconcile's worker go to another release if the answer takes long.
func BeginRequest(ctx context.Context) (end func()) {
	meterOf(ctx).Requests.Add(1)
	return fair.Await(ctx)
}
