package kube

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	ownerIndex    = "owner"
	childSelector = v1alpha1.LabelOrigin + "=" + v1alpha1.OriginKubernetes
	// syncTimeout bounds the wait for a new watch. After it, reads are sent to the server.
	syncTimeout = 20 * time.Second
)

// topic is what one watch covers: the children of one resource, or one named object.
type topic struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

// apisTopic stands for discovery, which has users and no informer.
var apisTopic = topic{}

// watches runs each informer for as long as some release uses it.
type watches struct {
	cluster *Cluster
	mu      sync.Mutex
	topics  map[topic]*watcher
	used    map[object.Owner][]*watcher
}

type watcher struct {
	topic    topic
	informer cache.SharedIndexInformer
	stop     context.CancelFunc
	users    map[unique.Handle[object.Owner]]struct{}
	started  time.Time
	// failed is closed when the first attempt to list or watch fails.
	failed chan struct{}
	ahead  ahead
	// awaited is set if a user has not waited for the first list.
	awaited atomic.Bool

	mu      sync.Mutex
	failing bool
}

func newWatches(cluster *Cluster) *watches {
	return &watches{cluster: cluster, topics: map[topic]*watcher{}, used: map[object.Owner][]*watcher{}}
}

func (w *watches) use(owner object.Owner, t topic) *watcher {
	w.mu.Lock()
	defer w.mu.Unlock()
	running := w.topics[t]
	if running == nil {
		running = w.start(t)
		w.topics[t] = running
	}
	if !slices.Contains(w.used[owner], running) {
		running.users[unique.Make(owner)] = struct{}{}
		w.used[owner] = append(w.used[owner], running)
	}
	return running
}

// retain ends owner's use of every topic but those in keep.
func (w *watches) retain(owner object.Owner, keep map[topic]*watcher) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.used[owner] = slices.DeleteFunc(w.used[owner], func(running *watcher) bool {
		if keep[running.topic] != nil {
			return false
		}
		if delete(running.users, unique.Make(owner)); len(running.users) == 0 {
			running.stop()
			delete(w.topics, running.topic)
		}
		return true
	})
	if len(w.used[owner]) == 0 {
		delete(w.used, owner)
	}
}

func (w *watches) enqueueUsers(t topic) {
	w.mu.Lock()
	var users []unique.Handle[object.Owner]
	if running := w.topics[t]; running != nil {
		users = slices.Collect(maps.Keys(running.users))
	}
	w.mu.Unlock()
	enqueue := w.cluster.options.Enqueue
	if t == apisTopic && w.cluster.options.EnqueueForAPIs != nil {
		enqueue = w.cluster.options.EnqueueForAPIs
	}
	for _, user := range users {
		enqueue(user.Value())
	}
}

func (w *watches) enqueueAll() {
	w.mu.Lock()
	users := slices.Collect(maps.Keys(w.used))
	w.mu.Unlock()
	for _, user := range users {
		w.cluster.options.Enqueue(user)
	}
}

func (w *watches) start(t topic) *watcher {
	ctx, stop := context.WithCancel(w.cluster.life)
	running := &watcher{topic: t, stop: stop, users: map[unique.Handle[object.Owner]]struct{}{}, started: time.Now(), failed: make(chan struct{})}
	if t == apisTopic {
		return running
	}
	source := w.listWatch(t, func(err error) {
		if ctx.Err() == nil && running.note(err, w.cluster.remote != nil) {
			w.enqueueUsers(t)
		}
	})
	if t.name == "" {
		running.informer = newInformer(source, indexersFor(t.resource), summarize, func(before, after any) {
			running.ahead.dropPassed(running.informer.GetStore())
			w.enqueueOwners(before, after)
		})
	} else {
		running.informer = newInformer(source, nil, nil, func(_, _ any) { w.enqueueUsers(t) })
	}
	go running.informer.RunWithContext(ctx)
	go func() {
		if cache.WaitFor(ctx, "", running.informer.HasSyncedChecker()) && running.awaited.Load() {
			w.enqueueUsers(t)
		}
	}()
	return running
}

// newInformer calls changed for what happens after the first list. Users read that list themselves.
func newInformer(source cache.ListerWatcher, indexers cache.Indexers, transform cache.TransformFunc, changed func(before, after any)) cache.SharedIndexInformer {
	informer := NewInformer(source, nil, 0, indexers)
	// These fail only on an informer that has started.
	_ = informer.SetTransform(transform)
	_, _ = informer.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(added any, initial bool) {
			if !initial {
				changed(nil, added)
			}
		},
		UpdateFunc: changed,
		DeleteFunc: func(gone any) {
			if missed, ok := gone.(cache.DeletedFinalStateUnknown); ok {
				gone = missed.Obj
			}
			changed(gone, nil)
		},
	})
	return informer
}

func (w *watches) enqueueOwners(before, after any) {
	was, _ := before.(*Summary)
	is, _ := after.(*Summary)
	if was != nil && is != nil && was.State == is.State {
		return
	}
	for _, summary := range []*Summary{was, is} {
		if summary != nil && !summary.Owner.IsZero() {
			w.cluster.options.Enqueue(summary.Owner)
		}
	}
}

func summarize(obj any) (any, error) {
	if _, done := obj.(*Summary); done {
		return obj, nil
	}
	if meta, ok := obj.(metav1.Object); ok {
		return Summarize(meta), nil
	}
	return obj, nil
}

// indexersFor indexes Secrets alone, as only a release's records are found by their owner.
func indexersFor(resource schema.GroupVersionResource) cache.Indexers {
	if resource.GroupResource() != (schema.GroupResource{Resource: "secrets"}) {
		return nil
	}
	return cache.Indexers{ownerIndex: indexByOwner}
}

func indexByOwner(obj any) ([]string, error) {
	if summary, ok := obj.(*Summary); ok {
		return []string{summary.Owner.String()}, nil
	}
	return nil, nil
}

// listWatch reports the outcome of each of its requests to note.
func (w *watches) listWatch(t topic, note func(error)) *cache.ListWatch {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		if t.name == "" {
			options.LabelSelector = childSelector
		} else {
			options.FieldSelector = "metadata.name=" + t.name
		}
		return options
	}
	metadataOnly := t.name == "" && hasNoStatus(t.resource)
	whole := w.cluster.dynamic.Resource(t.resource).Namespace(t.namespace)
	partial := w.cluster.metadata.Resource(t.resource).Namespace(t.namespace)
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (list runtime.Object, err error) {
			defer func() {
				if err != nil {
					note(err)
				}
			}()
			if metadataOnly {
				return partial.List(ctx, narrow(options))
			}
			return whole.List(ctx, narrow(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (events watch.Interface, err error) {
			defer func() {
				// A server that cannot stream the first list says Invalid, and is listed instead.
				if !apierrors.IsInvalid(err) {
					note(err)
				}
			}()
			if metadataOnly {
				return partial.Watch(ctx, narrow(options))
			}
			return whole.Watch(ctx, narrow(options))
		},
	}
}

// hasNoStatus is true for the common kinds of which metadata tells all. Secrets and ConfigMaps may be large too.
func hasNoStatus(resource schema.GroupVersionResource) bool {
	return resource.Group == object.Role.Group ||
		(resource.Group == "" && slices.Contains([]string{"secrets", "configmaps", "serviceaccounts"}, resource.Resource))
}

// note records a request's outcome, and reports whether the watch thereby
// became usable or unusable. A transient error of the operator's own cluster does
// not count: all releases would turn to a server that is in trouble.
func (r *watcher) note(err error, remote bool) (changed bool) {
	lasting := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err)
	if err != nil && !lasting && !remote {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	select {
	case <-r.failed:
	default:
		if err != nil {
			close(r.failed)
		}
	}
	changed, r.failing = r.failing != (err != nil), err != nil
	return changed
}

// usable waits for a new watch's first list, and reports whether its content can be trusted.
func (r *watcher) usable(ctx context.Context) bool {
	if !r.informer.HasSynced() {
		defer fair.Await(ctx)()
		select {
		case <-r.informer.HasSyncedChecker().Done():
		case <-r.failed:
		case <-time.After(syncTimeout - time.Since(r.started)):
		case <-ctx.Done():
		}
	}
	return !r.isFailing() && r.informer.HasSynced()
}

func (r *watcher) isFailing() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failing
}

// signalChanges signals any change to the objects of resource. It gives up if it may not list them.
func (w *watches) signalChanges(resource Resource, changed chan<- struct{}) {
	ctx, stop := context.WithCancel(w.cluster.life)
	defer stop()
	signal := func(_, _ any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	api := w.cluster.metadata.Resource(resource.GroupVersionResource)
	informer := newInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return api.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := api.Watch(ctx, options)
			if apierrors.IsForbidden(err) {
				stop()
			}
			return events, err
		},
	}, nil, summarize, signal)
	informer.RunWithContext(ctx)
}
