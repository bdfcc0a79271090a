package ssa

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

var (
	sizePaths = map[schema.GroupKind]string{
		object.PVC:         "/spec/resources/requests/storage",
		object.PV:          "/spec/capacity/storage",
		object.StatefulSet: "/spec/volumeClaimTemplates/*/spec/resources/requests/storage",
	}
	capacity = fields.Pointer{"status", "capacity", "storage"}
)

// keepLargerSizes leaves a volume as large as somebody has made it, or a revision
// that was rolled back. It cannot shrink, and recreating it would lose its data.
func (y Yield) keepLargerSizes(intent, live *unstructured.Unstructured) (kept []fields.Pointer) {
	kind := intent.GroupVersionKind().GroupKind()
	if y.Successor && kind != object.StatefulSet {
		return nil
	}
	actual, previous := sizesOf(live), sizesOf(y.Previous)
	for name, wanted := range sizesOf(intent) {
		now, before := actual[name].Quantity, previous[name].Quantity
		// Going back to the capacity only gives up a resize, which the server does not allow either.
		lowered := y.MayShrink && wanted.Cmp(before) < 0 && !wanted.Equal(quantityAt(capacity, live))
		if wanted.Cmp(now) < 0 && !lowered {
			wanted.at.Set(intent.Object, now.String())
			kept = append(kept, wanted.at)
		}
	}
	return kept
}

type size struct {
	resource.Quantity
	at fields.Pointer
}

// sizesOf returns those of a StatefulSet by the name of their template, and that of a PVC or PV under "". obj may be nil.
func sizesOf(obj *unstructured.Unstructured) map[string]size {
	if obj == nil {
		return nil
	}
	kind := obj.GroupVersionKind().GroupKind()
	path, sized := sizePaths[kind]
	if !sized {
		return nil
	}
	sizes := map[string]size{}
	for _, at := range fields.ParsePointer(path).Expand(obj.Object) {
		name := ""
		if kind == object.StatefulSet {
			name = slices.Concat(at[:3], fields.Pointer{"metadata", "name"}).Text(obj.Object)
		}
		if quantity := quantityAt(at, obj); !quantity.IsZero() {
			sizes[name] = size{quantity, at}
		}
	}
	return sizes
}

// quantityAt returns zero for what is missing or is no quantity.
func quantityAt(field fields.Pointer, obj *unstructured.Unstructured) resource.Quantity {
	value, _ := field.Get(obj.Object)
	return object.Part[resource.Quantity](value)
}
