package controllers

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/kube/object"
)

// adapter makes releases of the resources of one kind. Resources are watched
// unstructured and decoded one by one, so that a bad one stops nothing else.
type adapter interface {
	kind() schema.GroupVersionKind
	// readSpec fills in the spec and all that depends on the kind.
	readSpec(*unstructured.Unstructured, *release.Release) error
	// status returns the resource's whole status.
	status(writer *resourceWriter, status *v1alpha1.ChartReleaseStatus) any
	// formerFinalizers are those of the operator whose place Refit takes.
	formerFinalizers() []string
}

type reconciler struct {
	engine *engine.Engine
	queue  *fair.Queue
	cache  cache.Cache
	server client.Reader
	writer client.Client
	shard  labels.Selector
	events *events

	adapters map[schema.GroupKind]adapter
	synced   []toolscache.InformerSynced
	// written holds resources as our last write left them, until the cache has caught up.
	written sync.Map // object.Owner → *unstructured.Unstructured
	// replicated is true if this replica may have waited for the lease. Its cache may then trail the last leader's writes.
	replicated bool
	// confirmed holds the resources that have been read from the server since.
	confirmed sync.Map // object.Owner → true
	// resting holds the ready releases whose children's changes wait for the next period.
	resting sync.Map // object.Owner → true
	// prompted holds the releases that something other than their own requeue has enqueued.
	prompted sync.Map // object.Owner → true
	// unready holds the releases that are being reconciled, or that their last reconcile did not leave ready.
	unready sync.Map // object.Owner → true
}

// Reconcile runs the engine for one resource.
func (r *reconciler) Reconcile(ctx context.Context, owner object.Owner) (reconcile.Result, error) {
	ctx = r.queue.Begin(ctx, owner)
	_, prompted := r.prompted.LoadAndDelete(owner)
	adapter := r.adapters[schema.GroupKind{Group: owner.Group, Kind: owner.Kind}]
	if adapter == nil {
		return reconcile.Result{}, nil // The child of another operator.
	}
	r.resting.Delete(owner)
	r.unready.Store(owner, true)
	resource, err := r.read(ctx, adapter, owner)
	if apierrors.IsNotFound(err) || isOutOfScope(err) {
		r.written.Delete(owner)
		r.confirmed.Delete(owner)
		r.unready.Delete(owner)
		r.engine.Forget(owner)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	asked := release.Decode(resource, adapter.readSpec)
	asked.Requeued = !prompted
	ctx = fair.WithRequest(ctx, fair.Request{Namespace: owner.Namespace, Proven: meta.IsStatusConditionTrue(asked.Status.Conditions, v1alpha1.ConditionReady)})
	writer := &resourceWriter{r: r, adapter: adapter, resource: resource, saved: asked.Status.DeepCopy()}
	var after time.Duration
	if own, isOwn := adapter.(*ownKind); isOwn {
		after, err = own.reconcile(ctx, asked, writer)
	} else {
		after, err = r.engine.Reconcile(ctx, asked, writer)
	}
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // No failure: the queue has the release again, or the next leader resumes.
	}
	return r.result(owner, writer.saved, after, err)
}

// result says when the next reconcile is due, and how urgently.
func (r *reconciler) result(owner object.Owner, status *v1alpha1.ChartReleaseStatus, after time.Duration, err error) (reconcile.Result, error) {
	failures := 0
	if err != nil {
		failures = r.queue.NumRequeues(owner) + 1
	} else if meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
		r.unready.Delete(owner)
	}
	return reconcile.Result{RequeueAfter: after, Priority: nextPriority(status, after, failures)}, err
}

// read never returns a resource older than our own last write: on a stale status, hooks would run twice.
func (r *reconciler) read(ctx context.Context, adapter adapter, owner object.Owner) (*unstructured.Unstructured, error) {
	stored, _ := r.written.Load(owner)
	resource := &unstructured.Unstructured{}
	resource.SetGroupVersionKind(adapter.kind())
	if err := r.cache.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}, resource, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	if _, confirmed := r.confirmed.Load(owner); !confirmed && r.replicated {
		current := &unstructured.Unstructured{}
		current.SetGroupVersionKind(adapter.kind())
		if err := r.server.Get(ctx, client.ObjectKeyFromObject(resource), current); err != nil {
			return nil, err
		}
		r.confirmed.Store(owner, true)
		r.written.Store(owner, current)
		stored = current
	}
	if ours, ok := stored.(*unstructured.Unstructured); ok && object.IsNewer(ours.GetResourceVersion(), resource.GetResourceVersion()) {
		return ours, nil
	}
	r.written.Delete(owner)
	return resource, nil
}

func logFor(log logr.Logger) func(*object.Owner) logr.Logger {
	return func(owner *object.Owner) logr.Logger {
		if owner == nil {
			return log
		}
		return log.WithValues("kind", owner.Kind, "namespace", owner.Namespace, "name", owner.Name)
	}
}
