package fields

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Absorb returns managedFields in which Refit owns the fields of the managers
// that pick chooses, so that an apply removes those the chart lacks. It returns
// nil if there is no such manager.
func (o Ownership) Absorb(pick func(Manager) bool) ([]metav1.ManagedFieldsEntry, error) {
	ours, absorbed := o.ours(), false
	var rest []Manager
	for _, manager := range o.managers {
		if !isOurs(manager.ManagedFieldsEntry) && manager.Subresource == "" && pick(manager) {
			ours, absorbed = ours.Union(manager.set), true
		} else {
			rest = append(rest, manager)
		}
	}
	if !absorbed {
		return nil, nil
	}
	if o.live.GroupVersionKind().GroupKind() == object.Secret {
		// Whoever applied stringData owns keys that were never stored, and nobody owns those that were.
		stored := &fieldpath.Set{}
		ours.WithPrefix(fieldpath.PathElement{FieldName: new("stringData")}).Iterate(func(key fieldpath.Path) {
			stored.Insert(append(fieldpath.MakePathOrDie("data"), key...))
		})
		ours = ours.Union(stored)
	}
	return o.encode(ours, rest)
}

// GiveTo returns managedFields in which another manager has applied all that Refit owns, or nil if that is nothing.
func (o Ownership) GiveTo(heir string) ([]metav1.ManagedFieldsEntry, error) {
	given, rest, found := &fieldpath.Set{}, []Manager(nil), false
	for _, manager := range o.managers {
		isRefits := isOurs(manager.ManagedFieldsEntry) || manager.Manager == PatchManager
		if isRefits || (manager.Manager == heir && manager.Subresource == "") {
			given, found = given.Union(manager.set), found || isRefits
		} else {
			rest = append(rest, manager)
		}
	}
	if !found {
		return nil, nil
	}
	entries, err := o.encode(given, rest)
	if err != nil {
		return nil, err
	}
	entries[0].Manager = heir
	return entries, nil
}

// Unshare returns managedFields in which the managers that pick chooses no
// longer share Refit's fields, or nil if none does.
func (o Ownership) Unshare(pick func(Manager) bool) ([]metav1.ManagedFieldsEntry, error) {
	managers, shared := slices.Clone(o.managers), false
	for i, manager := range managers {
		if pick(manager) {
			managers[i].set, shared = manager.set.Difference(o.ours()), true
		}
	}
	if !shared {
		return nil, nil
	}
	return o.encode(o.ours(), managers)
}

// Reclaim returns managedFields in which Refit owns whatever others own at and
// below the given fields, or nil if they own nothing there.
func (o Ownership) Reclaim(pointers []Pointer) ([]metav1.ManagedFieldsEntry, error) {
	ours, managers := o.ours(), slices.Clone(o.managers)
	for i := range managers {
		for _, pointer := range pointers {
			if path, found := locate(managers[i].set, o.live.Object, pointer); found {
				rest := managers[i].set.RecursiveDifference(fieldpath.NewSet(path))
				ours, managers[i].set = ours.Union(managers[i].set.Difference(rest)), rest
			}
		}
	}
	if ours.Equals(o.ours()) {
		return nil, nil
	}
	return o.encode(ours, managers)
}

// Seize returns managedFields in which Refit alone owns the given fields, also those that had no
// owner, or nil if none is given. Any list on their way must be keyed by name.
func (o Ownership) Seize(pointers []Pointer) ([]metav1.ManagedFieldsEntry, error) {
	if len(pointers) == 0 {
		return nil, nil
	}
	seized, managers := &fieldpath.Set{}, slices.Clone(o.managers)
	for _, pointer := range pointers {
		seized.Insert(pathByName(o.live.Object, pointer))
	}
	for i := range managers {
		managers[i].set = managers[i].set.RecursiveDifference(seized)
	}
	return o.encode(o.ours().Union(seized), managers)
}

func pathByName(node any, p Pointer) (path fieldpath.Path) {
	for _, segment := range p {
		element := fieldpath.PathElement{FieldName: &segment}
		_, inList := node.([]any)
		node, _ = step(node, segment)
		if inList {
			element = fieldpath.PathElement{Key: fieldpath.KeyByFields("name", Pointer{"name"}.Text(node))}
		}
		path = append(path, element)
	}
	return path
}

// AtLiveVersion returns managedFields in which every manager has written at the
// version that the object was read at, or nil if that is so already.
func (o Ownership) AtLiveVersion() ([]metav1.ManagedFieldsEntry, error) {
	version := o.live.GetAPIVersion()
	if !slices.ContainsFunc(o.managers, func(m Manager) bool { return m.APIVersion != version }) {
		return nil, nil
	}
	managers := slices.Clone(o.managers)
	for i := range managers {
		managers[i].APIVersion = version
	}
	return o.encode(o.ours(), managers)
}

// Graft copies into successor the fields that the chosen managers own and
// successor lacks. It returns those managers, cut down to what was copied.
func (o Ownership) Graft(successor map[string]any, pick func(Manager) bool) []Manager {
	var grafted []Manager
	for _, manager := range o.managers {
		if isOurs(manager.ManagedFieldsEntry) || !pick(manager) {
			continue
		}
		copied := &fieldpath.Set{}
		graft(successor, o.live.Object, manager.set, nil, copied)
		if !copied.Empty() {
			grafted = append(grafted, Manager{manager.ManagedFieldsEntry, copied})
		}
	}
	return grafted
}

// GiveBack returns managedFields in which grafted fields have their managers
// again, or nil if Refit owns none of them.
func (o Ownership) GiveBack(grafted []Manager) ([]metav1.ManagedFieldsEntry, error) {
	ours, managers := o.ours(), slices.Clone(o.managers)
	for _, giver := range grafted {
		giver.set = giver.set.Intersection(o.ours())
		ours = ours.Difference(giver.set)
		i := slices.IndexFunc(managers, func(m Manager) bool {
			return m.Manager == giver.Manager && m.Operation == giver.Operation && m.Subresource == giver.Subresource
		})
		if i < 0 {
			managers = append(managers, giver)
		} else {
			managers[i].set = managers[i].set.Union(giver.set)
		}
	}
	if ours.Equals(o.ours()) {
		return nil, nil
	}
	return o.encode(ours, managers)
}

// graft returns dst with what set holds of src, and records the copies.
func graft(dst, src any, set *fieldpath.Set, at fieldpath.Path, copied *fieldpath.Set) any {
	each(src, func(segment string, index int, child any) {
		element, known := elementFor(set, src, segment, child)
		if !known {
			return
		}
		path := append(at.Copy(), element)
		existing, position := counterpart(dst, segment, element, index >= 0)
		below, descends := set.Children.Get(element)
		switch {
		case existing == nil && set.Members.Has(element) && (index >= 0 || !descends):
			copied.Insert(path)
			if descends {
				below.Iterate(func(rest fieldpath.Path) { copied.Insert(append(path.Copy(), rest...)) })
			}
			dst = put(dst, segment, position, index >= 0, runtime.DeepCopyJSONValue(child))
		case descends && (existing != nil || index < 0):
			if merged := graft(existing, child, below, path, copied); merged != nil {
				dst = put(dst, segment, position, index >= 0, merged)
			}
		}
	})
	return dst
}

func counterpart(dst any, key string, element fieldpath.PathElement, inList bool) (existing any, position int) {
	if !inList {
		entries, _ := dst.(map[string]any)
		return entries[key], -1
	}
	items, _ := dst.([]any)
	if position = slices.IndexFunc(items, func(item any) bool { return matchItem(element, item) > 0 }); position >= 0 {
		existing = items[position]
	}
	return existing, position
}

func put(dst any, key string, position int, inList bool, child any) any {
	if inList {
		items, _ := dst.([]any)
		if position < 0 {
			return append(items, child)
		}
		items[position] = child
		return items
	}
	entries, _ := dst.(map[string]any)
	if entries == nil {
		entries = map[string]any{}
	}
	entries[key] = child
	return entries
}

// encode returns the entries of others, after one that gives ours to Refit.
func (o Ownership) encode(ours *fieldpath.Set, others []Manager) ([]metav1.ManagedFieldsEntry, error) {
	refit := Manager{metav1.ManagedFieldsEntry{
		Manager: v1alpha1.FieldManager, Operation: metav1.ManagedFieldsOperationApply,
		APIVersion: o.live.GetAPIVersion(), FieldsType: "FieldsV1", Time: new(metav1.Now()),
	}, ours}
	others = slices.DeleteFunc(others, func(m Manager) bool { return isOurs(m.ManagedFieldsEntry) || m.set.Empty() })
	var entries []metav1.ManagedFieldsEntry
	for _, manager := range append([]Manager{refit}, others...) {
		raw, err := manager.set.ToJSON()
		if err != nil {
			return nil, fmt.Errorf("encoding the fields of %s: %w", manager.Manager, err)
		}
		manager.FieldsV1 = metav1.NewFieldsV1(string(raw))
		entries = append(entries, manager.ManagedFieldsEntry)
	}
	return entries, nil
}
