package plan

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/redact"
)

// bookkeeping changes with every write, and tells nothing of the chart.
var bookkeeping = []fields.Pointer{
	{"apiVersion"}, {"status"}, {"metadata", "managedFields"}, {"metadata", "resourceVersion"}, {"metadata", "generation"},
	{"metadata", "annotations", object.AnnotationIntent},
	{"metadata", "annotations", corev1.LastAppliedConfigAnnotation},
	{"metadata", "annotations", "deprecated.daemonset.template.generation"},
}

// differ lists the fields in which two states of an object differ.
type differ struct {
	clean func(string) string
	// secret hides all data, however short.
	secret bool
	// partial is true if the new state lacks the server's defaults and others' fields.
	partial bool
	found   []Field
}

// Compare lists what differs between two trees of values.
func Compare(from, to map[string]any, clean func(string) string) []Field {
	d := differ{clean: clean}
	d.walk(nil, from, to, nil)
	return d.found
}

// CompareObjects lists what differs between two renderings of an object.
func CompareObjects(from, to *unstructured.Unstructured, clean func(string) string) []Field {
	return differ{clean: clean, secret: object.RefOf(to).GroupKind() == object.Secret}.exact(from, to)
}

// exact compares an object with the server's answer to a dry run.
func (d differ) exact(live, predicted *unstructured.Unstructured) []Field {
	d.walk(nil, withoutBookkeeping(live), withoutBookkeeping(predicted), nil)
	return d.found
}

// intended compares an object with what would be applied. A field that this
// lacks counts as removed only if previous, the last rendering, had it.
func (d differ) intended(live, intent, previous *unstructured.Unstructured) []Field {
	d.partial = true
	d.walk(nil, withoutBookkeeping(live), withoutBookkeeping(intent), withoutBookkeeping(previous))
	return d.found
}

func withoutBookkeeping(obj *unstructured.Unstructured) map[string]any {
	if obj == nil {
		return nil
	}
	content := obj.DeepCopy().Object
	for _, field := range bookkeeping {
		field.Remove(content)
	}
	return content
}

func (d *differ) walk(path fields.Pointer, from, to, previous any) {
	if d.same(path, from, to) || (d.partial && to == nil && previous == nil) {
		return
	}
	before, after := members(from), members(to)
	_, fromMap := from.(map[string]any)
	_, toMap := to.(map[string]any)
	// A map that comes or goes is shown key by key, and an item of a list as a whole.
	opens := (before != nil && after != nil) || (from == nil && toMap && isFlat(after)) || (to == nil && fromMap && isFlat(before))
	if !opens {
		d.add(path, from, to)
		return
	}
	keys := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
	slices.Sort(keys)
	earlier := members(previous)
	for _, key := range slices.Compact(keys) {
		d.walk(slices.Concat(path, fields.Pointer{key}), before[key], after[key], earlier[key])
	}
}

func isFlat(members map[string]any) bool {
	return len(members) > 0 && !slices.ContainsFunc(slices.Collect(maps.Values(members)), func(value any) bool { return !fields.IsScalar(value) })
}

// same allows, in a partial state, for how the server spells quantities and leaves out what is empty.
func (d *differ) same(path fields.Pointer, from, to any) bool {
	if reflect.DeepEqual(from, to) || !d.partial {
		return reflect.DeepEqual(from, to)
	}
	if from == nil {
		return slices.Contains([]string{`""`, "0", "false", "[]", "{}"}, string(encode(to)))
	}
	return fields.SameQuantity(path, from, to)
}

// members returns the entries of a map, or the maps in a list: by name if each has its own, else by index.
func members(node any) map[string]any {
	list, isList := node.([]any)
	if !isList {
		entries, _ := node.(map[string]any)
		return entries
	}
	byName, byIndex := map[string]any{}, map[string]any{}
	for i, item := range list {
		if fields.IsScalar(item) {
			return nil
		}
		if name := (fields.Pointer{"name"}).Text(item); name != "" {
			byName[name] = item
		}
		byIndex[strconv.Itoa(i)] = item
	}
	if len(byName) == len(list) {
		return byName
	}
	return byIndex
}

func (d *differ) add(path fields.Pointer, from, to any) {
	clean := d.clean
	if d.secret && (path[0] == "data" || path[0] == "stringData") {
		clean = func(string) string { return mask }
	}
	field := Field{Path: d.clean(path.String())}
	if from != nil {
		field.From = encode(redact.Tree(from, clean))
	}
	if to != nil {
		field.To = encode(redact.Tree(to, clean))
	}
	if from != nil && revealsPredecessor(string(field.From), string(field.To)) {
		field.From = encode(mask)
	}
	d.found = append(d.found, field)
}

const mask = "***"

// revealsPredecessor reports whether to has a Secret value where from may have the one before it, which is no longer known.
func revealsPredecessor(from, to string) bool {
	return strings.Count(from, mask) < strings.Count(to, mask)
}

func cleanPair(clean func(string) string, from, to string) (string, string) {
	if from, to = clean(from), clean(to); revealsPredecessor(from, to) {
		return mask, to
	}
	return from, to
}

func encode(value any) json.RawMessage {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It was decoded from JSON.
	return bytes.TrimSpace(encoded.Bytes())
}
