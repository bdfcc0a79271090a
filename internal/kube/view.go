package kube

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// View serves the reads of one reconcile of a release from watches, and
// subscribes the release to what it read. Where no watch is available, it reads
// from the server as its client.
type View struct {
	client Client
	owner  object.Owner
	*subscriptions
}

type subscriptions struct {
	mu    sync.Mutex
	used  map[topic]*watcher
	blind bool
}

// View begins a reconcile of owner.
func (c Client) View(owner object.Owner) *View {
	return &View{client: c, owner: owner, subscriptions: &subscriptions{used: map[topic]*watcher{}}}
}

// As returns the same view for another user of the same cluster.
func (v *View) As(client Client) *View {
	return &View{client: client, owner: v.owner, subscriptions: v.subscriptions}
}

// Child returns the summary of an object that bears the origin label, or nil.
func (v *View) Child(ctx context.Context, ref object.Ref) (*Summary, error) {
	running, err := v.watcher(ctx, ref, "")
	switch {
	case errors.Is(err, ErrNotServed):
		return nil, nil
	case err != nil:
		return nil, err
	case running != nil:
		if summary := running.ahead.get(cache.NewObjectName(ref.Namespace, ref.Name), running.informer.GetStore()); summary != nil {
			return summary, nil
		}
		summary, _ := cached(running, ref).(*Summary)
		return summary, nil
	}
	live, err := v.client.Get(ctx, ref)
	if live == nil {
		return nil, err
	}
	return Summarize(live), nil
}

// Subscribe is Child for an object that will be read anyway. It does not wait for a new watch, which
// can take seconds for a new CRD. Instead, that enqueues the release once it has its first list.
func (v *View) Subscribe(ref object.Ref) {
	running, _ := v.subscribe(ref, "") // The read meets the same error.
	if running == nil {
		return
	}
	running.awaited.Store(true)
	if running.isFailing() {
		v.noteBlind()
	}
}

// Wrote lets later reconciles see a child as a write left it, even before its watch does.
func (v *View) Wrote(ref object.Ref, summary *Summary) {
	if running, _ := v.subscribe(ref, ""); running != nil { // Without one, they read from the server.
		running.ahead.add(summary, running.informer.GetStore())
	}
}

// Secrets returns the summaries of the release's Secrets in a namespace.
func (v *View) Secrets(ctx context.Context, namespace string) ([]*Summary, error) {
	scope := object.NewRef(object.Secret, namespace, "")
	running, err := v.watcher(ctx, scope, "")
	if err != nil {
		return nil, err
	}
	var candidates []any
	if running != nil {
		candidates, err = running.informer.GetIndexer().ByIndex(ownerIndex, v.owner.String())
	} else {
		candidates, err = v.listChildren(ctx, scope)
	}
	var children []*Summary
	for _, candidate := range candidates {
		if summary, ok := candidate.(*Summary); ok && summary.Owner == v.owner && summary.Namespace == scope.Namespace {
			children = append(children, summary)
		}
	}
	return children, err
}

func (v *View) listChildren(ctx context.Context, scope object.Ref) ([]any, error) {
	list, err := v.client.List(ctx, scope, labels.SelectorFromSet(labels.Set{v1alpha1.LabelOrigin: v1alpha1.OriginKubernetes}))
	if err != nil {
		return nil, err
	}
	summaries := make([]any, len(list.Items))
	for i := range list.Items {
		summaries[i] = Summarize(&list.Items[i])
	}
	return summaries, nil
}

// Input returns the whole of an object that the release refers to, or nil. It
// is watched by name, so that unrelated objects cost nothing. Do not change it.
func (v *View) Input(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	running, err := v.watcher(ctx, ref, ref.Name)
	if err != nil {
		return nil, err
	}
	if running == nil {
		return v.client.Get(ctx, ref)
	}
	input, _ := cached(running, ref).(*unstructured.Unstructured)
	return input, nil
}

// APIs returns the cluster's APIs, and subscribes the release to their changes.
func (v *View) APIs() *APIs {
	if v.client.cluster.options.Enqueue != nil {
		v.use(apisTopic)
	}
	return v.client.cluster.APIs()
}

// Blind reports whether something was read that no watch will report a change of.
func (v *View) Blind() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.blind
}

// Trim ends the subscriptions of earlier reconciles that this one did not need.
func (v *View) Trim() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.client.cluster.watches.retain(v.owner, v.used)
}

// Forget ends all subscriptions of a release.
func (c *Cluster) Forget(owner object.Owner) { c.watches.retain(owner, nil) }

// watcher returns a usable watch that covers ref, or nil.
func (v *View) watcher(ctx context.Context, ref object.Ref, name string) (*watcher, error) {
	running, err := v.subscribe(ref, name)
	if running == nil || running.usable(ctx) {
		return running, err
	}
	v.noteBlind()
	return nil, nil
}

func (v *View) noteBlind() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.blind = true
}

// subscribe returns the watch that covers ref, or nil if nothing is watched.
func (v *View) subscribe(ref object.Ref, name string) (*watcher, error) {
	cluster := v.client.cluster
	resource, err := cluster.APIs().Resource(ref.GVK())
	if err != nil {
		v.APIs() // The kind may yet appear.
		return nil, err
	}
	if cluster.options.Enqueue == nil {
		return nil, nil
	}
	t := topic{resource: resource.GroupVersionResource, name: name}
	if name != "" || cluster.options.PerNamespace {
		t.namespace = ref.Namespace
	}
	return v.use(t), nil
}

func (v *View) use(t topic) *watcher {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.used[t] == nil {
		v.used[t] = v.client.cluster.watches.use(v.owner, t)
	}
	return v.used[t]
}

func cached(running *watcher, ref object.Ref) any {
	item, _, _ := running.informer.GetStore().GetByKey(cache.NewObjectName(ref.Namespace, ref.Name).String()) // An informer's store never fails.
	return item
}
