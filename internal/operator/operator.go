// Package operator runs the controller as a process: leader election, probes and metrics.
package operator

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/refit-operator/refit/controllers"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Options configures the process.
type Options struct {
	controllers.Options
	// WatchNamespaces limits the releases that are served. Empty means all.
	WatchNamespaces []string

	LeaderElect      bool
	LeaderElectionID string
	// LeaderElectionNamespace is the operator's own if it is empty.
	LeaderElectionNamespace string
	// The lease's times are zero for controller-runtime's defaults.
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	// PodUID identifies the operator's pod, if it is known. A container that restarts in that takes its lease back at once.
	PodUID string
	// The addresses are "0" for none.
	ProbeAddress, MetricsAddress string
	// MetricsSecure serves metrics over TLS, to clients that the API server authorizes.
	MetricsSecure bool
	// MetricsOpen lets any client have the secure metrics.
	MetricsOpen bool
	// MetricsHTTP2 offers HTTP/2 for them.
	MetricsHTTP2 bool
	Log          logr.Logger
}

// Run serves releases until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	config = rest.CopyConfig(config)
	config.QPS = -1 // The server's priority and fairness sets the pace.
	settings := options.manager()
	if err := options.elect(config, &settings); err != nil {
		return err
	}
	mgr, err := manager.New(config, settings)
	if err != nil {
		return fmt.Errorf("connecting to the cluster: %w", err)
	}
	options.Namespaced, options.Replicated = len(options.WatchNamespaces) > 0, options.LeaderElect
	if err := controllers.Setup(ctx, mgr, options.Options); err != nil {
		return err
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("cache", cacheSynced(mgr.GetCache())); err != nil {
		return err
	}
	log := options.Log.WithValues("operator", options.Name, "version", options.Version, "namespace", options.Namespace)
	if options.isSharded() {
		log = log.WithValues("shard", options.Shard.String(), "lease", options.lease())
	}
	log.Info("Starting")
	return mgr.Start(ctx)
}

func (o Options) isSharded() bool { return o.Shard != nil && !o.Shard.Empty() }

func (o Options) manager() manager.Options {
	options := manager.Options{
		Logger:                 o.Log,
		Cache:                  cache.Options{DefaultTransform: object.Pack, SyncPeriod: new(time.Duration(0)), NewInformer: kube.NewInformer},
		HealthProbeBindAddress: o.ProbeAddress,
		Metrics:                metricsserver.Options{BindAddress: o.MetricsAddress, SecureServing: o.MetricsSecure},
	}
	if !o.MetricsHTTP2 {
		options.Metrics.TLSOpts = []func(*tls.Config){func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} }}
	}
	if o.MetricsSecure && !o.MetricsOpen {
		options.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	if o.isSharded() {
		options.Cache.DefaultLabelSelector = o.Shard
	}
	options.Cache.ByObject = o.selectors()
	if len(o.WatchNamespaces) > 0 {
		options.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range o.WatchNamespaces {
			options.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// selectors narrows the cache of each watch that has a selector, within the shard.
func (o Options) selectors() map[client.Object]cache.ByObject {
	selectors := map[client.Object]cache.ByObject{}
	for _, watch := range o.Watches {
		if selector := watch.Selector; !selector.Empty() {
			if o.Shard != nil {
				inShard, _ := o.Shard.Requirements()
				selector = selector.Add(inShard...)
			}
			example := &unstructured.Unstructured{}
			example.SetGroupVersionKind(watch.Kind)
			selectors[example] = cache.ByObject{Label: selector}
		}
	}
	return selectors
}

func cacheSynced(informers cache.Cache) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !informers.WaitForCacheSync(ctx) {
			return fmt.Errorf("the releases have not been listed yet: %w", ctx.Err())
		}
		return nil
	}
}
