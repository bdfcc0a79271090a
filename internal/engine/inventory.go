package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

type inventory = map[object.Key]v1alpha1.Child

func refOf(child v1alpha1.Child) object.Ref { return object.Ref(child.ObjectReference) }

func indexChildren(children []v1alpha1.Child) inventory {
	index := make(inventory, len(children))
	for _, child := range children {
		index[refOf(child).Key()] = child
	}
	return index
}

func sortedChildren(index inventory) []v1alpha1.Child {
	return slices.SortedFunc(maps.Values(index), plan.CompareChildren)
}

// inventoryWith returns the inventory and further objects that may be the release's.
// Those have no UID, so only the release's own rights can ever remove them.
func (p *pass) inventoryWith(strays []object.Ref) inventory {
	index := indexChildren(p.Status.Inventory)
	apis := p.client.Cluster().APIs()
	for _, ref := range strays {
		ref = p.place(apis.Current(ref))
		if _, err := apis.Resource(ref.GVK()); err == nil && index[ref.Key()].Name == "" {
			index[ref.Key()] = v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(ref)}
		}
	}
	return index
}

// takeInventory brings the inventory up to date with a plan's steps.
func (p *pass) takeInventory(from *plan.Plan) {
	index := indexChildren(p.Status.Inventory)
	for _, step := range from.Steps {
		if child, certain := step.Child(index[step.Ref.Key()], p.Owner); certain {
			index[step.Ref.Key()] = child
		}
	}
	p.Status.Inventory = sortedChildren(index)
}

func (p *pass) forget(key object.Key) {
	p.Status.Inventory = slices.DeleteFunc(slices.Clone(p.Status.Inventory), func(child v1alpha1.Child) bool { return refOf(child).Key() == key })
}

// recordIdentities saves the status if it lists an object that the saved one
// does not. What is created before that could be forgotten in a crash.
func (p *pass) recordIdentities(ctx context.Context) error {
	saved := indexChildren(p.saved.Inventory)
	if slices.ContainsFunc(p.Status.Inventory, func(child v1alpha1.Child) bool { return saved[refOf(child).Key()].Name == "" }) {
		return p.checkpoint(ctx)
	}
	return nil
}

// inspect checks a deployed release against the watches alone, without its
// revision and without a request. If all is intact, unready names what is not ready.
func (p *pass) inspect(ctx context.Context) (intact bool, unready error) {
	var awaited []string
	for _, child := range p.Status.Inventory {
		if child.Role != "" {
			continue
		}
		ref := refOf(child)
		summary, err := p.view.Child(ctx, ref)
		switch {
		case err == nil && summary == nil && ref.GroupKind() == object.Job && child.Applied != "": // It ran and was cleared away.
		case err != nil || !plan.IntactUnderSameRules(child, summary, p.Owner):
			return false, nil
		case !summary.Health.Ready():
			awaited = append(awaited, ref.String()+" ("+summary.Health.Awaited+")")
		}
	}
	return true, awaiting(awaited)
}

func awaiting(objects []string) error {
	if len(objects) == 0 {
		return nil
	}
	return fault.Waiting("%s", fault.List(objects, ", ", 5))
}
