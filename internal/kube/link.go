package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/connrotation"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
)

const (
	connectPoll = 250 * time.Millisecond
	// A link that is down is probed after a quarter of that time, within these bounds.
	minProbeInterval, maxProbeInterval = 3 * time.Second, 40 * time.Second
	// A server that is up is pinged once it has not been for pingInterval, which is checked every pingTimeout.
	pingInterval, pingTimeout = 45 * time.Second, 15 * time.Second
)

var (
	errConnecting = errors.New("connecting")
	errRedirect   = errors.New("it answers with a redirect, which is not followed")
)

// link is a connection and its health. While it is down, reconciles fail at once
// and a probe in the background finds out when it is back.
type link struct {
	cluster *Cluster
	id      string
	host    string
	route   *route
	dialer  *connrotation.Dialer
	stop    context.CancelFunc
	users   int

	mu                  sync.Mutex
	down                error
	probing, following  bool
	downSince, probedAt time.Time
}

// route is what the links to one server share. Each namespace has a link of its own.
type route struct {
	name string

	mu sync.Mutex
	// answeredAt is when a ping was last answered.
	answeredAt time.Time
}

// ErrBusy says that a reconcile should be requeued shortly, and report nothing meanwhile.
var ErrBusy = fault.Polling(connectPoll, "the target cluster")

// Unreachable returns why a remote cluster cannot be used now, or nil.
func (c *Cluster) Unreachable() error {
	l := c.remote
	if l == nil {
		return nil
	}
	l.probeIfDue()
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.down == nil:
		return nil
	case errors.Is(l.down, errConnecting):
		return ErrBusy
	default:
		return fault.Stalled(v1alpha1.ReasonClusterUnreachable,
			"the cluster at %s cannot be used: %w; check the network and the kubeconfig's credentials", l.host, l.down)
	}
}

func (l *link) probeIfDue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down != nil && !l.probing && time.Since(l.probedAt) > min(max(time.Since(l.downSince)/4, minProbeInterval), maxProbeInterval) {
		l.probing = true
		go l.probe()
	}
}

func (l *link) probe() {
	err := l.cluster.Discover(0)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down, l.probing, l.probedAt = withoutResponse(err), false, time.Now()
	switch {
	case err != nil, l.cluster.options.Enqueue == nil:
	case l.following:
		go l.cluster.watches.enqueueAll()
	default:
		l.following = true
		l.cluster.FollowAPIs()
		go wait.UntilWithContext(l.cluster.life, l.ping, pingTimeout)
	}
}

// ping notices a server that has gone silent, which its watches would not, and one that is back.
func (l *link) ping(ctx context.Context) {
	l.probeIfDue()
	l.mu.Lock()
	idle := l.down == nil && time.Since(l.probedAt) > pingInterval
	l.mu.Unlock()
	l.route.mu.Lock()
	due := idle && time.Since(l.route.answeredAt) > pingInterval
	l.route.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := l.cluster.discovery.RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	if err != nil && !apierrors.IsTooManyRequests(err) {
		l.fail(withoutResponse(err))
		return
	}
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	l.route.answeredAt = time.Now()
}

// fail takes the link down, and has its releases say so. It ends the watches, which a silent server would leave open for ever.
func (l *link) fail(cause error) {
	l.mu.Lock()
	wasUp := l.down == nil
	if wasUp {
		l.down, l.downSince = cause, time.Now()
	}
	l.mu.Unlock()
	if wasUp {
		l.dialer.CloseAll()
		l.cluster.watches.enqueueAll()
	}
}

// monitor takes a link down when a request gets no answer, or its credentials are rejected.
type monitor struct {
	next http.RoundTripper
	link *link
}

func (m monitor) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(request)
	// A client would follow with its token, and let a tenant read what other servers tell the operator.
	if err == nil && response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
		_ = response.Body.Close()
		response, err = nil, errRedirect
	}
	down := err
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		down = fmt.Errorf("it answers %s", http.StatusText(response.StatusCode))
	}
	if down != nil && !errors.Is(request.Context().Err(), context.Canceled) {
		m.link.fail(down)
	}
	return response, err
}

func (m monitor) WrappedRoundTripper() http.RoundTripper { return m.next }
