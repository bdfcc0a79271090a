package kube

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	readyzPath    = "/readyz"
	readyzTimeout = 5 * time.Second
	// startupTime bounds the doubt after an outage, for a server that is unready for another reason, or hides whether it is.
	startupTime = 2 * time.Minute
)

var errStarting = errors.New("the API server is starting, and does not know everybody's permissions yet")

// startGuard holds back the denials of a server that is starting: until it has read its roles, it answers Forbidden to everybody.
// Callers would go on without what they may not read or do, such as a password or a delete hook. The guard costs nothing until there is an outage.
type startGuard struct {
	next    http.RoundTripper
	cluster *Cluster

	mu                sync.Mutex
	failedAt, readyAt time.Time
}

func (g *startGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if strings.HasSuffix(request.URL.Path, readyzPath) {
		return g.next.RoundTrip(request)
	}
	sentAt := time.Now()
	response, err := g.send(request)
	if err != nil || response.StatusCode != http.StatusForbidden || !g.doubts(sentAt) {
		return response, err
	}
	_ = response.Body.Close()
	if g.askReadyz() != nil {
		return nil, errStarting
	}
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		again.Body, _ = request.GetBody() // client-go's bodies are in memory.
	}
	return g.send(again)
}

// send notes an outage. A proxy in front of the server reports one as 502 or 503.
func (g *startGuard) send(request *http.Request) (*http.Response, error) {
	response, err := g.next.RoundTrip(request)
	isDown := err != nil || response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusServiceUnavailable
	if isDown && request.Context().Err() == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.failedAt = time.Now()
	}
	return response, err
}

// doubts reports whether the server was not known to be ready again when a request was sent.
func (g *startGuard) doubts(sentAt time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasReady := g.readyAt.After(g.failedAt) && sentAt.After(g.readyAt)
	return !wasReady && time.Since(g.failedAt) < startupTime
}

func (g *startGuard) askReadyz() error {
	ctx, cancel := context.WithTimeout(g.cluster.life, readyzTimeout)
	defer cancel()
	err := g.cluster.discovery.RESTClient().Get().AbsPath(readyzPath).MaxRetries(0).Do(ctx).Error()
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.readyAt = time.Now()
	}
	return err
}

func (g *startGuard) WrappedRoundTripper() http.RoundTripper { return g.next }
