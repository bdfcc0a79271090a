package immutable

import (
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

const maxChanges = 8

// Suspects returns the immutable fields that explain why the server rejected to
// update live, or why it would ignore the update if rejection is nil. They prove
// nothing alone, as a typo is rejected too: a dry run of Trial must follow.
func Suspects(live, next *unstructured.Unstructured, rejection error) []Change {
	kind := live.GroupVersionKind().GroupKind()
	switch named := rejectedFields(rejection); {
	case rejection == nil && kind == object.Service, len(named) > 0 && Knows(kind):
		return Changes(live, next)
	case rejection == nil || Knows(kind):
		return nil
	case len(named) > 0:
		return differences(live, next, named)
	case fault.SaysImmutable(rejection):
		return differences(live, next, []string{"spec"})
	default:
		return nil
	}
}

// Trial returns next for a dry run of its creation, without what only live's deletion will free.
func Trial(live, next *unstructured.Unstructured) *unstructured.Unstructured {
	trial := next.DeepCopy()
	switch live.GroupVersionKind().GroupKind() {
	case object.Service:
		omitAllocatedAddresses(trial, live)
	case object.PriorityClass:
		if live.Object["globalDefault"] == true {
			delete(trial.Object, "globalDefault")
		}
	}
	return trial
}

// rejectedFields returns the fields that validation named. An admission policy answers Invalid without any.
func rejectedFields(rejection error) (named []string) {
	status, ok := errors.AsType[*apierrors.StatusError](rejection)
	if !ok || status.Status().Reason != metav1.StatusReasonInvalid || status.Status().Details == nil {
		return nil
	}
	for _, cause := range status.Status().Details.Causes {
		if cause.Field != "" {
			// A volume's source is named after a Go struct that is inlined in its spec.
			named = append(named, strings.TrimSuffix(cause.Field, ".persistentvolumesource"))
		}
	}
	return named
}

// differences finds the values that differ at or below the named fields.
func differences(live, next *unstructured.Unstructured, named []string) (changes []Change) {
	within := func(field fields.Pointer) bool {
		return slices.ContainsFunc(named, func(name string) bool {
			name, _, _ = strings.Cut(strings.ToLower(name), "[")
			return strings.HasPrefix(strings.ToLower(field.String())+".", name+".") || (name == "<nil>" && field[0] != "metadata")
		})
	}
	fields.Leaves(next.Object, func(field fields.Pointer, wanted any) {
		actual, _ := field.Get(live.Object)
		same := (fields.IsScalar(actual) && actual == wanted) || fields.SameQuantity(field, actual, wanted)
		if within(field) && !same && len(changes) < maxChanges {
			changes = append(changes, Change{Field: field.String(), From: show(actual), To: show(wanted)})
		}
	})
	ownership := fields.Of(live)
	fields.Leaves(live.Object, func(field fields.Pointer, actual any) {
		if _, kept := field.Get(next.Object); !kept && within(field) && ownership.Ours(field) && len(changes) < maxChanges {
			changes = append(changes, Change{Field: field.String(), From: show(actual), To: show(nil)})
		}
	})
	return changes
}
