package kube

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
)

const dialTimeout = 5 * time.Second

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
	l := &link{id: id, host: config.Host, route: r.routeNamed(routeOf(config)), stop: stop, down: errConnecting, downSince: time.Now()}
	config.UserAgent = rest.DefaultKubernetesUserAgent()
	l.dialer = connrotation.NewDialer(func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		return r.guard.DialContext(ctx, network, address)
	})
	config.Dial = l.dialer.DialContext
	config.Proxy = r.guardProxy(config.Proxy)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return monitor{next, l} })
	if l.cluster, err = NewCluster(life, config, Options{Enqueue: r.enqueue, PerNamespace: true}); err != nil {
		stop()
		return nil, errors.New("its certificates or keys cannot be read")
	}
	l.cluster.remote = l
	return l, nil
}

// routeOf names a server and the way to it. Many servers may be behind one address, told apart by their TLS name.
func routeOf(config *rest.Config) string {
	server := config.Host + " as " + config.ServerName
	if config.Proxy == nil {
		return server
	}
	via, _ := config.Proxy(&http.Request{}) // A kubeconfig's proxy is the same for every request.
	return server + " via " + via.String()
}

func (r *Remotes) routeNamed(name string) *route {
	for _, l := range r.links {
		if l.route.name == name {
			return l.route
		}
	}
	return &route{name: name}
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
