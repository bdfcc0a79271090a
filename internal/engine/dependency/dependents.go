package dependency

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// deletionLag is how long after a release its dependents may be deleted, and still go first. kubectl deletes one after another.
const deletionLag = 3 * time.Second

// Graph knows which of an operator's releases depend on which. The zero value is ready, and safe for concurrent use.
type Graph struct {
	mu    sync.Mutex
	nodes map[object.Owner]node
}

// node is a release that has dependencies.
type node struct {
	dependencies []object.Owner
	user         string
}

// Observe records a release's spec. It returns the releases that this no longer depends on, whose uninstall may have waited for it.
func (g *Graph) Observe(r *release.Release) []object.Owner {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.nodes == nil {
		g.nodes = map[object.Owner]node{}
	}
	before := g.nodes[r.Owner].dependencies
	delete(g.nodes, r.Owner)
	if len(r.Spec.DependsOn) > 0 {
		g.nodes[r.Owner] = node{r.Dependencies(), r.User()}
	}
	return slices.DeleteFunc(before, func(owner object.Owner) bool { return slices.Contains(g.nodes[r.Owner].dependencies, owner) })
}

// Forget drops a release that is gone.
func (g *Graph) Forget(owner object.Owner) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.nodes, owner)
}

// DependentsOf returns the releases that depend on one, with the users that they act as. It leaves out those in a cycle with it.
func (g *Graph) DependentsOf(owner object.Owner) map[object.Owner]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	needed := sets.New[object.Owner]()
	for queue := []object.Owner{owner}; len(queue) > 0; queue = queue[1:] {
		if !needed.Has(queue[0]) {
			needed.Insert(queue[0])
			queue = append(queue, g.nodes[queue[0]].dependencies...)
		}
	}
	dependents := map[object.Owner]string{}
	for other, node := range g.nodes {
		if slices.Contains(node.dependencies, owner) && !needed.Has(other) {
			dependents[other] = node.user
		}
	}
	return dependents
}

// AwaitDependents returns a Wait while a release that depends on the target's is being deleted too.
// One in another namespace counts only if it may read this one, or any tenant could hold up an uninstall.
func (g *Graph) AwaitDependents(ctx context.Context, t *target.Target) (wait error) {
	own, dependents := t.Release.Owner, g.DependentsOf(t.Release.Owner)
	byName := func(a, b object.Owner) int { return strings.Compare(a.String(), b.String()) }
	for _, owner := range slices.SortedFunc(maps.Keys(dependents), byName) {
		missing, err := t.Local.As(dependents[owner]).Missing(ctx, Permissions(owner, own))
		if err != nil {
			return err
		}
		if len(missing) > 0 {
			continue
		}
		switch dependent, err := read(ctx, t, owner); {
		case err != nil:
			return err
		case dependent == nil:
		case dependent.Deleting && owner.Namespace == own.Namespace:
			return fault.Waiting("%s, which depends on it, to be uninstalled. To go ahead, remove this release from its spec.dependsOn", owner.Describe())
		case dependent.Deleting:
			return fault.Waiting("a release in another namespace, which depends on it, to be uninstalled")
		case time.Since(t.Release.DeletedAt) < deletionLag:
			wait = fault.Polling(time.Until(t.Release.DeletedAt.Add(deletionLag)), "any releases that depend on it to be deleted too")
		}
	}
	return wait
}
