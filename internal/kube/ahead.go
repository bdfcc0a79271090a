package kube

import (
	"maps"
	"sync"

	"k8s.io/client-go/tools/cache"

	"github.com/refit-operator/refit/internal/kube/object"
)

// ahead holds the answers to our own writes until a watch has caught up with them.
// Without it, the reconcile that follows a write would mistake it for drift, and read the object.
type ahead struct {
	mu      sync.Mutex
	written map[cache.ObjectName]*Summary
	// seen is the store's resourceVersion when it was last asked.
	seen string
}

func isAhead(summary *Summary, store cache.Store) bool {
	return object.IsNewer(summary.ResourceVersion, store.LastStoreSyncResourceVersion())
}

func (a *ahead) add(summary *Summary, store cache.Store) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.follow(store)
	if !isAhead(summary, store) {
		return
	}
	if a.written == nil {
		a.written = map[cache.ObjectName]*Summary{}
	}
	a.written[cache.MetaObjectToName(summary)] = summary
}

// get returns nil if store is up to date.
func (a *ahead) get(name cache.ObjectName, store cache.Store) *Summary {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.follow(store)
	if summary := a.written[name]; summary != nil && isAhead(summary, store) {
		return summary
	}
	return nil
}

func (a *ahead) dropPassed(store cache.Store) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.follow(store)
	maps.DeleteFunc(a.written, func(_ cache.ObjectName, summary *Summary) bool { return !isAhead(summary, store) })
}

// follow forgets the writes that a restore has undone.
func (a *ahead) follow(store cache.Store) {
	now := store.LastStoreSyncResourceVersion()
	if object.IsNewer(a.seen, now) {
		clear(a.written)
	}
	a.seen = now
}
