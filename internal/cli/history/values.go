package history

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/cli/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/redact"
)

const mask = "***"

func decodeValues(content *revision.Revision) (values map[string]any) {
	_ = utiljson.Unmarshal([]byte(content.Values), &values) // It is JSON, or empty.
	return values
}

// hide masks the values at paths, whatever their length. It changes values.
func hide(values map[string]any, paths [][]string) map[string]any {
	for _, path := range paths {
		if _, found, _ := unstructured.NestedFieldNoCopy(values, path...); found {
			_ = unstructured.SetNestedField(values, mask, path...) // The path leads through maps.
		}
	}
	return values
}

func shownValues(content *revision.Revision, redactor *revision.Redactor) json.RawMessage {
	if content.Values == "" {
		return nil
	}
	shown, _ := json.Marshal(redact.Tree(hide(decodeValues(content), content.FromSecrets.Paths()), redactor.Clean)) // It was decoded from JSON.
	return shown
}

func compare(from, to *revision.Revision, redactor *revision.Redactor) *Difference {
	difference := &Difference{Values: []plan.Field{}, Objects: compareObjects(from, to, redactor)}
	if from.Values == "" || to.Values == "" {
		return difference
	}
	// A value that only one of them has from a Secret is hidden in both, as it may be the same.
	paths := slices.Concat(from.FromSecrets.Paths(), to.FromSecrets.Paths())
	difference.Values = append(difference.Values, plan.Compare(hide(decodeValues(from), paths), hide(decodeValues(to), paths), redactor.Clean)...)
	before, after := decodeValues(from), decodeValues(to)
	for _, path := range to.FromSecrets.Paths() {
		was, had, _ := unstructured.NestedFieldNoCopy(before, path...)
		is, has, _ := unstructured.NestedFieldNoCopy(after, path...)
		if had && has && !reflect.DeepEqual(was, is) {
			masked := json.RawMessage(strconv.Quote(mask))
			difference.Values = append(difference.Values, plan.Field{Path: fields.Pointer(path).String(), From: masked, To: masked})
		}
	}
	return difference
}

func compareObjects(from, to *revision.Revision, redactor *revision.Redactor) []plan.Change {
	changes, whole := []plan.Change{}, wholeValues(from).Union(wholeValues(to))
	clean := func(text string) string {
		if whole.Has(text) {
			return mask
		}
		return redactor.Clean(text)
	}
	add := func(action plan.Action, ref object.Ref, changed []plan.Field) {
		ref.Name = redactor.CleanName(ref.Name)
		changes = append(changes, plan.Change{Action: action, Ref: ref, Fields: changed})
	}
	for _, obj := range to.Objects {
		switch old, found := from.Find(obj.Ref); {
		case !found:
			add(plan.Create, obj.Ref, nil)
		case old.Hash() != obj.Hash():
			add(plan.Update, obj.Ref, plan.CompareObjects(from.Object(obj.Ref), to.Object(obj.Ref), clean))
		}
	}
	for _, obj := range from.Objects {
		if _, found := to.Find(obj.Ref); !found {
			add(plan.Prune, obj.Ref, nil)
		}
	}
	return changes
}

// wholeValues has the texts and numbers that came from Secrets. A field that is one of them is masked, however short it is.
func wholeValues(content *revision.Revision) sets.Set[string] {
	values, whole := decodeValues(content), sets.New[string]()
	for _, path := range content.FromSecrets.Paths() {
		value, _, _ := unstructured.NestedFieldNoCopy(values, path...)
		redact.Tree(value, func(text string) string { whole.Insert(text); return text })
	}
	return whole.Delete("")
}
