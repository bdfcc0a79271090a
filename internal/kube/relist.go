package kube

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// timeoutTolerance is how far from the requested time a server may end a watch.
const timeoutTolerance = 5 * time.Second

// NewInformer returns an informer that lists again whenever its watch was broken off. Client-go's own resumes from the last
// resourceVersion, which a cluster that was rebuilt or restored meanwhile accepts without telling what is gone.
func NewInformer(source cache.ListerWatcher, example runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	r := &relister{source: cache.ToListerWatcherWithContext(source)}
	return cache.NewSharedIndexInformer(&cache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}, example, resync, indexers)
}

type relister struct {
	source cache.ListerWatcherWithContext

	mu sync.Mutex
	// resumable is when the last watch was to time out: one that begins then follows it without a break. It is zero after a list.
	resumable time.Time
}

// list asks for the present state: an earlier resourceVersion may be one that the cluster has yet to reach.
func (r *relister) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if options.ResourceVersion != "0" {
		options.ResourceVersion = ""
	}
	list, err := r.source.ListWithContext(ctx, options)
	r.resumeAt(time.Time{})
	return list, err
}

func (r *relister) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	expected := r.resumeAt(time.Now().Add(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second))
	switch {
	case ptr.Deref(options.SendInitialEvents, false):
		options.ResourceVersion = ""
	case !expected.IsZero() && time.Since(expected).Abs() > timeoutTolerance:
		return nil, apierrors.NewResourceExpired("the watch was broken off")
	}
	return r.source.WatchWithContext(ctx, options)
}

func (r *relister) resumeAt(next time.Time) (last time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, r.resumable = r.resumable, next
	return last
}
