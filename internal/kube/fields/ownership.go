package fields

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v4/value"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// PatchManager makes the few writes that cannot be applies. The next apply
// absorbs what it owns on a child.
const PatchManager = "refit-patch"

// Manager is one entry of managedFields, with its fields decoded.
type Manager struct {
	metav1.ManagedFieldsEntry
	set *fieldpath.Set
}

// Ownership says who owns which field of a live object.
type Ownership struct {
	live     *unstructured.Unstructured
	managers []Manager
}

// Of decodes the managedFields of live.
func Of(live *unstructured.Unstructured) Ownership {
	ownership := Ownership{live: live}
	for _, entry := range live.GetManagedFields() {
		set := &fieldpath.Set{}
		if entry.FieldsV1 != nil && set.FromJSON(entry.FieldsV1.GetRawReader()) != nil {
			set = &fieldpath.Set{} // The server, too, takes such an entry to own nothing.
		}
		ownership.managers = append(ownership.managers, Manager{entry, set})
	}
	return ownership
}

// Fingerprint digests the set of fields that Refit owns. A field that another
// writer changes or removes leaves that set, so metadata alone shows drift.
func Fingerprint(obj metav1.Object) string {
	if whole, ok := obj.(*unstructured.Unstructured); ok {
		return fingerprintOfTree(whole)
	}
	for _, entry := range obj.GetManagedFields() {
		if isOurs(entry) && entry.FieldsV1 != nil {
			return canonicalHash(entry.FieldsV1.GetRawBytes())
		}
	}
	return ""
}

// fingerprintOfTree spares every watch event the conversion of all other managers' entries.
func fingerprintOfTree(obj *unstructured.Unstructured) string {
	managed, _ := Pointer{"metadata", "managedFields"}.Get(obj.Object)
	entries, _ := managed.([]any)
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		text := func(key string) string { return Pointer{key}.Text(entry) }
		who := metav1.ManagedFieldsEntry{Manager: text("manager"), Operation: metav1.ManagedFieldsOperationType(text("operation")), Subresource: text("subresource")}
		if isOurs(who) && entry["fieldsV1"] != nil {
			sorted, _ := json.Marshal(entry["fieldsV1"]) // Decoded JSON always encodes.
			return object.Hash(sorted)
		}
	}
	return ""
}

func isOurs(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func (o Ownership) ours() *fieldpath.Set {
	for _, manager := range o.managers {
		if isOurs(manager.ManagedFieldsEntry) {
			return manager.set
		}
	}
	return &fieldpath.Set{}
}

// Ours reports whether Refit owns the field at p, or one below it.
func (o Ownership) Ours(p Pointer) bool { return owns(o.ours(), o.live.Object, p) }

// OursAlone reports whether an apply without the field at p removes it.
func (o Ownership) OursAlone(p Pointer) bool { return o.Ours(p) && len(o.Others(p)) == 0 }

// Others returns the other managers of the field at p, or of one below it.
func (o Ownership) Others(p Pointer) []Manager {
	return slices.DeleteFunc(slices.Clone(o.managers), func(manager Manager) bool {
		return isOurs(manager.ManagedFieldsEntry) || !owns(manager.set, o.live.Object, p)
	})
}

// Restored reports whether m wrote Refit's own annotation, as a tool does that
// restores the object from a backup.
func (m Manager) Restored() bool {
	return !isOurs(m.ManagedFieldsEntry) && m.set.Has(fieldpath.MakePathOrDie("metadata", "annotations", object.AnnotationIntent))
}

// Annotated reports whether a manager with the given name owns an annotation.
func (o Ownership) Annotated(manager, annotation string) bool {
	return slices.ContainsFunc(o.Others(Pointer{"metadata", "annotations", annotation}), func(m Manager) bool {
		return m.Manager == manager && m.set.Has(fieldpath.MakePathOrDie("metadata", "annotations", annotation))
	})
}

func owns(set *fieldpath.Set, node any, p Pointer) bool {
	_, found := locate(set, node, p)
	return found
}

// locate returns the path by which set knows the field at p, or the atomic field that holds it.
func locate(set *fieldpath.Set, node any, p Pointer) (path fieldpath.Path, found bool) {
	for i, segment := range p {
		child, present := step(node, segment)
		if !present {
			return nil, false
		}
		element, known := elementFor(set, node, segment, child)
		if !known {
			return nil, false
		}
		path = append(path, element)
		below, descends := set.Children.Get(element)
		if !descends {
			// A member without children is atomic, unless it is a list item.
			return path, element.FieldName != nil || i == len(p)-1
		}
		set, node = below, child
	}
	return path, true
}

// elementFor finds the element by which set knows child, an entry or item of parent.
func elementFor(set *fieldpath.Set, parent any, segment string, child any) (element fieldpath.PathElement, found bool) {
	if _, isMap := parent.(map[string]any); isMap {
		element = fieldpath.PathElement{FieldName: &segment}
		_, descends := set.Children.Get(element)
		return element, descends || set.Members.Has(element)
	}
	best := 0
	consider := func(candidate fieldpath.PathElement) {
		if score := matchItem(candidate, child); score > best {
			element, best = candidate, score
		}
	}
	set.Children.Iterate(consider)
	set.Members.Iterate(consider)
	return element, best > 0
}

// matchItem scores how well element identifies a list item; 0 is no match. An
// item may omit a key that has a default, as ports do their protocol.
func matchItem(element fieldpath.PathElement, item any) int {
	if element.Value != nil && value.Equals(*element.Value, value.NewValueInterface(item)) {
		return 1
	}
	entries, _ := item.(map[string]any)
	if element.Key == nil || entries == nil {
		return 0
	}
	score := 0
	for _, key := range *element.Key {
		if have, present := entries[key.Name]; present {
			if !value.Equals(key.Value, value.NewValueInterface(have)) {
				return 0
			}
			score++
		}
	}
	return score
}
