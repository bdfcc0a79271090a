package fields

import (
	"slices"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

// identity lists the fields that no manager owns.
var identity = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

// Lost returns the fields of intent that Refit no longer owns in the live object.
func (o Ownership) Lost(intent map[string]any) []Pointer {
	return slices.DeleteFunc(o.lost(intent, o.ours(), nil), func(p Pointer) bool {
		return slices.Contains(identity, p.String())
	})
}

func (o Ownership) lost(node any, set *fieldpath.Set, at Pointer) []Pointer {
	var lost []Pointer
	each(node, func(segment string, index int, child any) {
		here := at.child(segment)
		element, known := elementFor(set, node, segment, child)
		below, descends := set.Children.Get(element)
		_, isMap := child.(map[string]any)
		switch {
		case IsEmpty(child):
		case known && descends:
			lost = append(lost, o.lost(child, below, here)...)
		case known:
			// A map that lost all its entries looks like an atomic one.
			if live, _ := here.Get(o.live.Object); isMap && IsEmpty(live) {
				lost = append(lost, here)
			}
		case isMap && index < 0:
			lost = append(lost, o.lost(child, &fieldpath.Set{}, here)...)
		default:
			lost = append(lost, here)
		}
	})
	return lost
}
