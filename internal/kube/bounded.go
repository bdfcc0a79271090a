package kube

import (
	"context"
	"net/http"
)

// maxAnswerBytes bounds an answer whose size a tenant chooses. Decoded, it takes several times as much.
const maxAnswerBytes = 16 << 20

type boundedKey struct{}

// WithBoundedAnswers limits the size of each answer to a request under the returned context.
func WithBoundedAnswers(ctx context.Context) context.Context {
	return context.WithValue(ctx, boundedKey{}, true)
}

// bounder cuts answers off: all of a remote cluster, and else those that WithBoundedAnswers names. A watch that is cut begins again.
type bounder struct {
	next    http.RoundTripper
	cluster *Cluster
}

func (b bounder) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil && (b.cluster.remote != nil || request.Context().Value(boundedKey{}) != nil) {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func (b bounder) WrappedRoundTripper() http.RoundTripper { return b.next }
