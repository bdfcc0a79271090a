package controllers

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// watch feeds the resources of one kind to the fleet and the queue.
func (r *reconciler) watch(ctx context.Context, adapter adapter) error {
	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(adapter.kind())
	informer, err := r.cache.GetInformer(ctx, example)
	if meta.IsNoMatchError(err) {
		return fmt.Errorf("the cluster does not serve %s %s: install its CRD first", adapter.kind().GroupVersion(), adapter.kind().Kind)
	}
	if err != nil {
		return fmt.Errorf("watching %s: %w", adapter.kind().Kind, err)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(added any, _ bool) { r.changed(adapter, nil, added) },
		UpdateFunc: func(before, after any) { r.changed(adapter, before, after) },
		DeleteFunc: r.deleted,
	})
	if err != nil {
		return fmt.Errorf("watching %s: %w", adapter.kind().Kind, err)
	}
	r.adapters[adapter.kind().GroupKind()], r.synced = adapter, append(r.synced, registration.HasSynced)
	return nil
}

func (r *reconciler) awaitSync(ctx context.Context) {
	toolscache.WaitForCacheSync(ctx.Done(), r.synced...)
}

func (r *reconciler) changed(adapter adapter, before, after any) {
	resource, ok := after.(*unstructured.Unstructured)
	if !ok {
		return
	}
	seen := release.Decode(resource, adapter.readSpec)
	r.engine.Fleet.Observe(seen.Owner, rollout.MemberOf(&seen.Spec, &seen.Status, seen.Annotations))
	for _, freed := range r.engine.Dependencies.Observe(seen) {
		r.enqueueUrgently(freed)
	}
	if stored, _ := r.written.Load(seen.Owner); stored != nil {
		if ours, ok := stored.(*unstructured.Unstructured); ok && !object.IsNewer(ours.GetResourceVersion(), resource.GetResourceVersion()) {
			r.written.CompareAndDelete(seen.Owner, stored)
		}
	}
	switch old, _ := before.(*unstructured.Unstructured); {
	case old == nil:
		r.enqueue(seen.Owner, firstPriority(seen.Generation, &seen.Status))
	case object.IsNewer(old.GetResourceVersion(), resource.GetResourceVersion()): // etcd was restored.
		r.written.Delete(seen.Owner)
		r.enqueueUrgently(seen.Owner)
	case isEdited(old, resource), seen.Status.ObservedGeneration == 0 && !bytes.Equal(object.StatusJSON(old), object.StatusJSON(resource)):
		r.enqueueUrgently(seen.Owner)
	}
}

func (r *reconciler) deleted(gone any) {
	if missed, ok := gone.(toolscache.DeletedFinalStateUnknown); ok {
		gone = missed.Obj
	}
	if resource, ok := gone.(*unstructured.Unstructured); ok {
		r.engine.Fleet.Forget(ownerOf(resource))
		r.engine.Dependencies.Forget(ownerOf(resource))
		r.enqueueUrgently(ownerOf(resource))
	}
}

// requestPrefixes begin the annotations by which a user asks something of Refit.
var requestPrefixes = []string{"refit.dev/", "helm.sdk.operatorframework.io/"}

// isEdited is false for the operator's own writes, and for annotations that it does not read.
func isEdited(old, resource *unstructured.Unstructured) bool {
	return old.GetUID() != resource.GetUID() || old.GetGeneration() != resource.GetGeneration() ||
		!old.GetDeletionTimestamp().Equal(resource.GetDeletionTimestamp()) || len(resource.GetFinalizers()) < len(old.GetFinalizers()) ||
		!kube.SameUnder(requestPrefixes, old.GetAnnotations(), resource.GetAnnotations())
}

// serves reports whether a resource's labels make it this operator's.
func (r *reconciler) serves(adapter adapter, resource *unstructured.Unstructured) bool {
	selects := func(selector labels.Selector) bool {
		return selector == nil || selector.Matches(labels.Set(resource.GetLabels()))
	}
	own, isOwn := adapter.(*ownKind)
	return selects(r.shard) && (!isOwn || selects(own.watch.Selector))
}

func ownerOf(resource *unstructured.Unstructured) object.Owner {
	return object.Owner(object.RefOf(resource).Key())
}

// isOutOfScope reports whether the cache was asked for a namespace that it does not watch.
func isOutOfScope(err error) bool {
	return err != nil && strings.Contains(err.Error(), "unknown namespace for the cache")
}
