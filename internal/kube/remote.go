package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
)

const (
	// maxRemoteReconciles bounds the workers that one unresponsive cluster can block.
	maxRemoteReconciles = 4
	probeInterval       = 3 * time.Second
	connectPoll         = 250 * time.Millisecond
	dialTimeout         = 5 * time.Second
)

// Remotes shares connections to other clusters among the releases that present
// the same kubeconfig, and closes each when its last release is done with it.
type Remotes struct {
	life    context.Context
	guard   *netguard.Guard
	enqueue func(object.Owner)

	mu      sync.Mutex
	links   map[string]*link
	byOwner map[object.Owner]*link
}

// link is a connection and its health. While it is down, reconciles fail at once
// and a probe in the background finds out when it is back.
type link struct {
	cluster *Cluster
	id      string
	host    string
	route   string
	stop    context.CancelFunc
	users   int
	// reconciles limits the concurrent reconciles. It is shared by the links of one route: each namespace has a link of its own.
	reconciles chan struct{}

	mu        sync.Mutex
	down      error
	probing   bool
	probedAt  time.Time
	following bool
}

var (
	errConnecting = errors.New("connecting")
	errRedirect   = errors.New("it answers with a redirect, which is not followed")
)

// NewRemotes returns an empty set of connections, which end with life.
func NewRemotes(life context.Context, guard *netguard.Guard, enqueue func(object.Owner)) *Remotes {
	return &Remotes{life: life, guard: guard, enqueue: enqueue, links: map[string]*link{}, byOwner: map[object.Owner]*link{}}
}

// Connect returns the cluster that owner's kubeconfig reaches. It does no I/O.
func (r *Remotes) Connect(owner object.Owner, kubeconfig []byte) (*Cluster, error) {
	id := object.Hash([]byte(owner.Namespace), kubeconfig)
	r.mu.Lock()
	defer r.mu.Unlock()
	if current := r.byOwner[owner]; current != nil && current.id == id {
		return current.cluster, nil
	}
	if r.links[id] == nil {
		opened, err := r.open(id, kubeconfig)
		if err != nil {
			return nil, err
		}
		r.links[id] = opened
	}
	r.leave(owner)
	r.links[id].users++
	r.byOwner[owner] = r.links[id]
	return r.links[id].cluster, nil
}

// Last returns the cluster that owner last connected to, or nil. It lets an
// uninstall finish after the kubeconfig's Secret was deleted with its namespace.
func (r *Remotes) Last(owner object.Owner) *Cluster {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.byOwner[owner]; last != nil {
		return last.cluster
	}
	return nil
}

// Forget ends owner's use of its connection.
func (r *Remotes) Forget(owner object.Owner) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leave(owner)
}

func (r *Remotes) leave(owner object.Owner) {
	last := r.byOwner[owner]
	if last == nil {
		return
	}
	delete(r.byOwner, owner)
	last.cluster.Forget(owner)
	if last.users--; last.users == 0 {
		last.stop()
		delete(r.links, last.id)
	}
}

func (r *Remotes) open(id string, kubeconfig []byte) (*link, error) {
	config, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	life, stop := context.WithCancel(r.life)
	l := &link{id: id, host: config.Host, route: routeOf(config), stop: stop, down: errConnecting}
	l.reconciles = r.reconcilesOf(l.route)
	config.UserAgent = rest.DefaultKubernetesUserAgent()
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		return r.guard.DialContext(ctx, network, address)
	}
	config.Proxy = r.guardProxy(config.Proxy)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return monitor{next, l} })
	if l.cluster, err = NewCluster(life, config, Options{Enqueue: r.enqueue, PerNamespace: true}); err != nil {
		stop()
		return nil, errors.New("its certificates or keys cannot be read")
	}
	l.cluster.remote = l
	return l, nil
}

// routeOf names a server and the way to it, so that an unresponsive proxy delays only those who use it.
func routeOf(config *rest.Config) string {
	if config.Proxy == nil {
		return config.Host
	}
	via, _ := config.Proxy(&http.Request{}) // A kubeconfig's proxy is the same for every request.
	return config.Host + " via " + via.String()
}

func (r *Remotes) reconcilesOf(route string) chan struct{} {
	for _, l := range r.links {
		if l.route == route {
			return l.reconciles
		}
	}
	return make(chan struct{}, maxRemoteReconciles)
}

// guardProxy checks the server's address where the dialer sees only the proxy's.
func (r *Remotes) guardProxy(proxy func(*http.Request) (*url.URL, error)) func(*http.Request) (*url.URL, error) {
	if proxy == nil {
		proxy = http.ProxyFromEnvironment
	}
	return func(request *http.Request) (*url.URL, error) {
		via, err := proxy(request)
		if via != nil && err == nil {
			err = r.guard.CheckProxied(request.Context(), request.URL.Hostname())
		}
		return via, err
	}
}

// Enter admits a reconcile to the cluster. The caller calls leave when it is done.
func (c *Cluster) Enter() (leave func(), err error) {
	if c.remote == nil {
		return func() {}, nil
	}
	if err := c.Unreachable(); err != nil {
		return nil, err
	}
	select {
	case c.remote.reconciles <- struct{}{}:
		return func() { <-c.remote.reconciles }, nil
	default:
		return nil, ErrBusy
	}
}

// ErrBusy says that a reconcile should be requeued shortly, and report nothing meanwhile.
var ErrBusy = fault.Polling(connectPoll, "the target cluster")

// Unreachable returns why a remote cluster cannot be used now, or nil.
func (c *Cluster) Unreachable() error {
	l := c.remote
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.down != nil && !l.probing && time.Since(l.probedAt) > probeInterval {
		l.probing = true
		go l.probe()
	}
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

func (l *link) probe() {
	err := l.cluster.Discover(0)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.down, l.probing, l.probedAt = withoutResponse(err), false, time.Now()
	if err == nil && !l.following && l.cluster.options.Enqueue != nil {
		l.following = true
		l.cluster.FollowAPIs()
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
		m.link.mu.Lock()
		defer m.link.mu.Unlock()
		if m.link.down == nil {
			m.link.down = down
		}
	}
	return response, err
}

func (m monitor) WrappedRoundTripper() http.RoundTripper { return m.next }
