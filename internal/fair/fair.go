// Package fair shares the operator's workers, render slots and download memory between namespaces,
// and keeps some of each for releases that are healthy.
package fair

import (
	"context"
	"time"
)

// blockedAfter is how long a reconcile may wait for one thing before it counts as blocked.
const blockedAfter = 500 * time.Millisecond

type (
	requestKey struct{}
	jobKey     struct{}
)

// WithRequest says whose share the work under ctx counts toward.
func WithRequest(ctx context.Context, request Request) context.Context {
	return context.WithValue(ctx, requestKey{}, request)
}

// RequestOf returns what WithRequest was given, or zero.
func RequestOf(ctx context.Context) Request {
	request, _ := ctx.Value(requestKey{}).(Request)
	return request
}

// Await says that the reconcile under ctx waits for somebody else, such as a webhook, until done is called.
// If that takes long, its worker goes to another release. Outside a reconcile it does nothing.
func Await(ctx context.Context) (done func()) {
	running, ok := ctx.Value(jobKey{}).(*job)
	if !ok {
		return func() {}
	}
	timer := time.AfterFunc(blockedAfter, func() { running.queue.setAside(running) })
	return func() { timer.Stop() }
}
