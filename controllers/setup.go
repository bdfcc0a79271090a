// Package controllers connects Refit's engine to a controller-runtime manager.
package controllers

import (
	"context"
	"fmt"
	"io/fs"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	runtimesource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/engine/window"
	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/images"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/internal/operator/metrics"
	"github.com/refit-operator/refit/internal/operator/olm"
	"github.com/refit-operator/refit/internal/watches"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

const (
	controllerName = "refit"
	defaultWorkers = 16
	firstRetry     = 50 * time.Millisecond
	lastRetry      = 30 * time.Second
)

// Options configures the controller. Only Name and Version are required.
type Options struct {
	// Name and Version identify the operator in the status of releases.
	Name, Version string
	// Namespace is the operator's own.
	Namespace string
	// Namespaced is true if the manager's cache is limited to some namespaces. Children are then watched by namespace too.
	Namespaced bool
	// Shard is the label selector that limits the manager's cache of releases, if there is one.
	Shard labels.Selector
	// Replicated is true if another replica may have led before this one.
	Replicated bool
	// TrustedNamespaces are those whose releases have the operator's permissions, or "*".
	TrustedNamespaces []string
	// Charts are the trees of the catalog. A later one overrides an earlier.
	Charts []fs.FS

	// Watches, if there are any, are served in place of ChartRelease.
	Watches []watches.Watch
	// ReconcilePeriod is that of the watches that give none.
	ReconcilePeriod time.Duration
	// SuppressOverrideValues keeps the values of overrides out of events.
	SuppressOverrideValues bool

	// AllowedRepositories are the prefixes of the repositories that may be used. Empty allows all.
	AllowedRepositories []string
	// AllowLinkLocal lets repositories and remote clusters have link-local addresses.
	AllowLinkLocal bool
	// RequireVerification rejects a chart from a repository unless its release says whose signature it has.
	RequireVerification bool
	// ImageMirrors maps a registry, or a path in one, to what replaces it in the images of all releases.
	ImageMirrors map[string]string
	// RepositoryPollInterval is how often repositories are asked for new versions.
	RepositoryPollInterval time.Duration
	// RenderUntrusted renders charts from repositories. Without it they are
	// rendered in this process, where a template that never ends cannot be stopped.
	RenderUntrusted func(context.Context, *render.Chart, render.Input) (*render.Result, error)

	// Waves paces changes that come from a new operator or catalog.
	Waves upgrade.Waves
	// DefaultWindows are the maintenance windows of the releases that have none.
	DefaultWindows []v1alpha1.Window
	// AllowDowngrade lets the operator work on releases that a newer version reconciled.
	AllowDowngrade bool
	// OperatorCondition names the OperatorCondition in Namespace that tells OLM when to wait.
	OperatorCondition string
	// MaxUpgradeBlock bounds how long OLM is told to wait.
	MaxUpgradeBlock time.Duration
	// NoReleaseMetrics leaves out the metrics that have a series for each release.
	NoReleaseMetrics bool
	// Workers is how many releases are reconciled at once, not counting those that have long waited for an answer.
	Workers int
}

// Setup adds the controller to mgr. Its watches of children end with ctx.
func Setup(ctx context.Context, mgr manager.Manager, options Options) error {
	if options.Workers <= 0 {
		options.Workers = defaultWorkers
	}
	queue := fair.NewQueue(controllerName, options.Workers, workqueue.NewTypedItemExponentialFailureRateLimiter[object.Owner](firstRetry, lastRetry))
	r := &reconciler{
		queue: queue, cache: mgr.GetCache(), server: mgr.GetAPIReader(), writer: mgr.GetClient(),
		shard: options.Shard, replicated: options.Replicated, adapters: map[schema.GroupKind]adapter{},
	}
	var err error
	if r.engine, err = newEngine(ctx, mgr, options, r); err != nil {
		return err
	}
	if r.events, err = newEvents(ctx, mgr, options.Name, options.Workers); err != nil {
		return err
	}
	adapters, err := newAdapters(mgr, options)
	if err != nil {
		return err
	}
	for _, adapter := range adapters {
		if err := r.watch(ctx, adapter); err != nil {
			return err
		}
	}
	if err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return r.lead(ctx, mgr, options) })); err != nil {
		return err
	}
	return r.register(mgr)
}

func newAdapters(mgr manager.Manager, options Options) (adapters []adapter, err error) {
	if len(options.Watches) == 0 {
		releases, err := newChartReleases(mgr.GetLogger(), options)
		return []adapter{releases}, err
	}
	for _, watch := range options.Watches {
		own, err := newOwnKind(mgr.GetRESTMapper(), watch, options)
		if err != nil {
			return nil, err
		}
		adapters = append(adapters, own)
	}
	return adapters, nil
}

func newEngine(ctx context.Context, mgr manager.Manager, options Options, r *reconciler) (*engine.Engine, error) {
	guard, err := netguard.New(options.AllowedRepositories, options.AllowLinkLocal)
	if err != nil {
		return nil, err
	}
	if _, err := window.Parse(options.DefaultWindows); err != nil {
		return nil, fmt.Errorf("the default windows: %w", err)
	}
	if err := images.CheckMirrors(options.ImageMirrors); err != nil {
		return nil, fmt.Errorf("the image mirrors: %w", err)
	}
	local, err := kube.NewCluster(ctx, mgr.GetConfig(), kube.Options{
		Enqueue: r.unlessResting(r.enqueueUrgently), EnqueueForAPIs: r.unlessResting(r.enqueueWithOthers), PerNamespace: options.Namespaced,
	})
	if err != nil {
		return nil, err
	}
	if err := local.Discover(0); err != nil {
		return nil, err
	}
	local.FollowAPIs()
	e := &engine.Engine{
		Operator: lifecycle.Operator{Name: options.Name, Version: options.Version, AllowDowngrade: options.AllowDowngrade},
		Local:    local, Remotes: kube.NewRemotes(ctx, guard, r.enqueueUrgently), Revisions: revision.NewCache(), Fleet: rollout.New(options.Waves, r.enqueueInWave),
		RenderUntrusted: render.Render, Metrics: metrics.Engine{}, DefaultWindows: options.DefaultWindows, ImageMirrors: options.ImageMirrors,
		Repositories: source.NewRepositories(source.Options{
			Guard: guard, PollInterval: options.RepositoryPollInterval, RequireVerification: options.RequireVerification,
			OnChange: func(subscriber string) { r.enqueueWithOthers(object.ParseOwner(subscriber)) },
		}),
	}
	if options.RenderUntrusted != nil {
		e.RenderUntrusted = options.RenderUntrusted
	}
	return e, mgr.Add(manager.RunnableFunc(e.Repositories.Start))
}

func (r *reconciler) register(mgr manager.Manager) error {
	c, err := controller.NewTyped(controllerName, mgr, controller.TypedOptions[object.Owner]{
		Reconciler: r, MaxConcurrentReconciles: r.queue.Goroutines(), SkipNameValidation: new(true),
		LogConstructor: logFor(mgr.GetLogger()),
		NewQueue: func(string, workqueue.TypedRateLimiter[object.Owner]) workqueue.TypedRateLimitingInterface[object.Owner] {
			return r.queue
		},
	})
	if err != nil {
		return fmt.Errorf("creating the controller: %w", err)
	}
	// The queue is fed from the start. Workers wait until the fleet knows every release, or a rollout would forget its failures.
	return c.Watch(runtimesource.TypedFunc[object.Owner](func(ctx context.Context, _ workqueue.TypedRateLimitingInterface[object.Owner]) error {
		r.awaitSync(ctx)
		return nil
	}))
}

// lead does what only the leader does besides reconciling: it speaks for the fleet, to Prometheus and to OLM.
func (r *reconciler) lead(ctx context.Context, mgr manager.Manager, options Options) error {
	r.awaitSync(ctx)
	collectors := []prometheus.Collector{metrics.Fleet{Fleet: r.engine.Fleet, Version: options.Version}}
	if !options.NoReleaseMetrics {
		collectors = append(collectors, metrics.Releases{Fleet: r.engine.Fleet})
	}
	for _, collector := range collectors {
		// Only a second operator in one process fails to register, and that has no metrics of its own.
		if runtimemetrics.Registry.Register(collector) == nil {
			defer runtimemetrics.Registry.Unregister(collector)
		}
	}
	if options.OperatorCondition != "" {
		condition := olm.Condition{
			Client: r.engine.Local.As(""), Namespace: options.Namespace, Name: options.OperatorCondition,
			Fleet: r.engine.Fleet, Limit: options.MaxUpgradeBlock, Log: mgr.GetLogger(),
		}
		condition.Maintain(ctx)
	}
	<-ctx.Done()
	return nil
}
