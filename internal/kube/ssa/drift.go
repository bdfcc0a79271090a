package ssa

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
)

// Drift is what others did to the chart's fields of one object. It holds no values.
type Drift struct {
	// Deleted is true if the whole object is gone.
	Deleted bool
	// Fields were changed or removed.
	Fields []string
	// Managers changed them. Removing a field leaves no name behind.
	Managers []string
	// Unowned is true if Refit lost fields, even ones that have the right value.
	// It must own them again, or it would miss their next change.
	Unowned bool
	// absent is true if live lacks one of Fields.
	absent bool
}

// FindDrift compares live with the intent that was last applied to it.
func FindDrift(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured, yielded []fields.Pointer) Drift {
	drift := compare(intent, live, yielded)
	if drift.absent {
		// A field that the server does not know looks like one that was removed. Its other objections are for the write.
		if result, _ := Validate(ctx, client, intent, live); len(result.Unknown) > 0 {
			return compare(result.sent, live, yielded)
		}
	}
	return drift
}

func compare(intent, live *unstructured.Unstructured, yielded []fields.Pointer) Drift {
	var drift Drift
	ownership := fields.Of(live)
	for _, field := range ownership.Lost(intent.Object) {
		if slices.ContainsFunc(yielded, field.HasPrefix) {
			continue
		}
		drift.Unowned = true
		wanted, _ := field.Get(intent.Object)
		actual, present := field.Get(live.Object)
		others := ownership.Others(field)
		if reflect.DeepEqual(wanted, actual) || fields.SameQuantity(field, wanted, actual) || slices.ContainsFunc(others, fields.Manager.Restored) {
			continue
		}
		drift.Fields, drift.absent = append(drift.Fields, field.String()), drift.absent || !present
		for _, manager := range others {
			drift.Managers = append(drift.Managers, manager.Manager)
		}
	}
	slices.Sort(drift.Managers)
	drift.Managers = slices.Compact(drift.Managers)
	return drift
}

// Found reports whether anything differs from the chart.
func (d Drift) Found() bool { return d.Deleted || len(d.Fields) > 0 }

// String says what happened, for an event or a condition.
func (d Drift) String() string {
	switch {
	case d.Deleted:
		return "deleted"
	case len(d.Managers) == 0:
		return fault.List(d.Fields, ", ", 5) + " removed by another writer"
	default:
		return fault.List(d.Fields, ", ", 5) + " changed by " + strings.Join(d.Managers, ", ")
	}
}
