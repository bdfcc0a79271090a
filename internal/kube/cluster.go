// Package kube is Refit's access to a cluster: discovery, clients that act as a
// release's author, and the watches that make an idle release free.
package kube

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	// requestTimeout outlasts the 30 s that a webhook may take.
	requestTimeout = 35 * time.Second
	// Discovery trails the objects that change it, so it is read twice after a change.
	discoveryDelay   = 100 * time.Millisecond
	discoveryRecheck = 2 * time.Second
)

// Options configures a Cluster.
type Options struct {
	// Enqueue is called for a release when something that it watches has changed.
	// Without it nothing is watched, and every read is sent to the server.
	Enqueue func(object.Owner)
	// EnqueueForAPIs, if it is set, is called instead when the cluster's APIs have changed.
	EnqueueForAPIs func(object.Owner)
	// PerNamespace watches each namespace apart, for an identity without cluster-wide permissions.
	PerNamespace bool
}

// Cluster is shared by all releases that target it with the same credentials.
type Cluster struct {
	life          context.Context
	options       Options
	dynamic       dynamic.Interface
	metadata      metadata.Interface
	core          corev1client.CoreV1Interface
	discovery     *discovery.DiscoveryClient
	authorization authorizationv1.AuthorizationV1Interface
	watches       *watches
	grants        grants
	startup       startup
	remote        *link

	apis         atomic.Pointer[APIs]
	discovering  sync.Mutex
	discoveredAt time.Time
}

// NewCluster connects to the cluster of config. Its watches end with life.
func NewCluster(life context.Context, config *rest.Config, options Options) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The server's priority and fairness sets the pace.
	config.WarningHandler = rest.NoWarnings{}
	c := &Cluster{life: life, options: options}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return impersonator{bounder{startGuard{next, c}, c}}
	})
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	c.watches = newWatches(c)
	if c.dynamic, err = newDynamic(config, httpClient); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.authorization, err = authorizationv1.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.core, err = corev1client.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	bounded := *httpClient
	bounded.Timeout = requestTimeout
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &bounded)
	return c, err
}

// APIs returns what the cluster served when it was last asked. Discover must have succeeded once.
func (c *Cluster) APIs() *APIs { return c.apis.Load() }

// Discover reads the cluster's APIs, unless that was done within maxAge, and
// enqueues the releases that depend on them if they changed.
func (c *Cluster) Discover(maxAge time.Duration) error {
	c.discovering.Lock()
	defer c.discovering.Unlock()
	if time.Since(c.discoveredAt) < maxAge {
		return nil
	}
	started := time.Now()
	apis, err := discover(c.discovery)
	if err != nil {
		return err
	}
	c.discoveredAt = started
	if before := c.apis.Swap(apis); before != nil && before.Digest != apis.Digest {
		c.watches.enqueueUsers(apisTopic)
	}
	return nil
}

// FollowAPIs keeps discovery current by watching what extends the API, as far as the identity may.
func (c *Cluster) FollowAPIs() {
	changed := make(chan struct{}, 1)
	for _, kind := range []object.Ref{object.NewRef(object.CRD, "", ""), object.NewRef(object.APIService, "", "")} {
		if resource, err := c.APIs().Resource(kind.GVK()); err == nil {
			go c.watches.signalChanges(resource, changed)
		}
	}
	go c.rediscoverOn(changed)
}

func (c *Cluster) rediscoverOn(changed <-chan struct{}) {
	var soon, again <-chan time.Time
	for {
		select {
		case <-c.life.Done():
			return
		case <-changed:
			if soon == nil {
				soon = time.After(discoveryDelay)
			}
		case <-soon:
			_ = c.Discover(0) // The second reading retries.
			soon, again = nil, time.After(discoveryRecheck)
		case <-again:
			if c.Discover(0) != nil {
				again = time.After(discoveryRecheck)
			}
		}
	}
}
