package kube

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

const (
	readyzTimeout = 5 * time.Second
	// startupTime bounds the doubt after an outage, for a server that is unready for another reason, or hides whether it is.
	startupTime = 2 * time.Minute
)

var errStarting = errors.New("the API server may be starting, and not know everybody's permissions yet")

// startup tracks whether a server's denials can be believed. Until one that starts has read its roles, it denies
// everybody, and callers would go on without what they may not read or do, such as a password or a delete hook.
type startup struct {
	mu                sync.Mutex
	failedAt, readyAt time.Time
	// deniedAt is the time of the first denial that was doubted in this outage.
	deniedAt time.Time
}

func (s *startup) noteFailure(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readyAt.After(s.failedAt) || now.Sub(s.failedAt) > startupTime {
		s.deniedAt = time.Time{}
	}
	s.failedAt = now
}

func (s *startup) noteReady(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readyAt = now
}

// noteDenial returns true if the server was not known to be ready again when the request was sent.
func (s *startup) noteDenial(sentAt time.Time) (isDoubted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasReady := s.readyAt.After(s.failedAt) && sentAt.After(s.readyAt)
	if wasReady || sentAt.Sub(s.failedAt) > startupTime {
		return false
	}
	if s.deniedAt.IsZero() {
		s.deniedAt = sentAt
	}
	return sentAt.Sub(s.deniedAt) < startupTime
}

type readyzKey struct{}

// checkStarted asks the server whether it is ready, and returns errStarting if not.
func (c *Cluster) checkStarted() error {
	ctx, cancel := context.WithTimeout(context.WithValue(c.life, readyzKey{}, true), readyzTimeout)
	defer cancel()
	if c.discovery.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() != nil {
		return errStarting
	}
	c.startup.noteReady(time.Now())
	return nil
}

// startGuard repeats a request whose denial is in doubt, if the server is ready now. It costs nothing until there is an outage.
type startGuard struct {
	next    http.RoundTripper
	cluster *Cluster
}

func (g startGuard) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Context().Value(readyzKey{}) != nil {
		return g.next.RoundTrip(request)
	}
	sentAt := time.Now()
	response, err := g.send(request)
	if err != nil || response.StatusCode != http.StatusForbidden {
		return response, err
	}
	if isDoubted := g.cluster.startup.noteDenial(sentAt); !isDoubted {
		return response, nil
	}
	_ = response.Body.Close()
	if err := g.cluster.checkStarted(); err != nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		again.Body, _ = request.GetBody() // client-go's bodies are in memory.
	}
	return g.send(again)
}

// send notes an outage. A proxy in front of the server reports one as 502 or 503.
func (g startGuard) send(request *http.Request) (*http.Response, error) {
	response, err := g.next.RoundTrip(request)
	isDown := err != nil || response.StatusCode == http.StatusBadGateway || response.StatusCode == http.StatusServiceUnavailable
	if isDown && request.Context().Err() == nil {
		g.cluster.startup.noteFailure(time.Now())
	}
	return response, err
}

func (g startGuard) WrappedRoundTripper() http.RoundTripper { return g.next }
