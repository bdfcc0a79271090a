package immutable

import (
	"encoding/json"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
)

const maxShown = 200

// Change is an immutable field that differs. From and To are empty if the values may be secret.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func (c Change) String() string {
	if c.From == "" && c.To == "" {
		return c.Field
	}
	return fmt.Sprintf("%s (%s -> %s)", c.Field, c.From, c.To)
}

// Describe lists changes for a message.
func Describe(changes []Change) string {
	parts := make([]string, len(changes))
	for i, change := range changes {
		parts[i] = change.String()
	}
	return strings.Join(parts, ", ")
}

// lockedField is a field that cannot be updated.
type lockedField struct {
	path string
	// omitted is the value that the server gives the field when it is left out.
	omitted any
	// onlyFrozen is true for a field that is immutable only in an object marked so.
	onlyFrozen bool
	equal      func(a, b any) bool
	show       func(any) string
}

// frozen lists the fields that `immutable: true` locks.
func frozen(paths ...string) []lockedField {
	locked := []lockedField{{path: "immutable", omitted: false, onlyFrozen: true}}
	for _, path := range paths {
		locked = append(locked, lockedField{path: path, onlyFrozen: true, show: hidden})
	}
	return locked
}

func (f lockedField) change(old, next *unstructured.Unstructured) (Change, bool) {
	if f.equal == nil {
		f.equal = equality.Semantic.DeepEqual
	}
	if f.show == nil {
		f.show = show
	}
	from, to := f.valueIn(old), f.valueIn(next)
	if (f.onlyFrozen && old.Object["immutable"] != true) || f.equal(from, to) {
		return Change{}, false
	}
	return Change{Field: f.path, From: f.show(from), To: f.show(to)}, true
}

func (f lockedField) valueIn(obj *unstructured.Unstructured) any {
	value, present := fields.Pointer(strings.Split(f.path, ".")).Get(obj.Object)
	if entries, isMap := value.(map[string]any); !present || value == "" || (isMap && len(entries) == 0) {
		return f.omitted
	}
	return value
}

func hidden(any) string { return "" }

func show(value any) string {
	if value == nil {
		return "unset"
	}
	text, _ := json.Marshal(value) // It was decoded from JSON.
	return fault.Truncate(string(text), maxShown)
}
