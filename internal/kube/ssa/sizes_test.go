package ssa

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

func TestKeepLargerSizes(t *testing.T) {
	pvc := func(size, capacity string) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": object.PVC.Kind}}
		if err := errors.Join(unstructured.SetNestedField(obj.Object, size, "spec", "resources", "requests", "storage"),
			unstructured.SetNestedField(obj.Object, capacity, "status", "capacity", "storage")); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	for name, c := range map[string]struct {
		previous, live, capacity, chart string
		mayShrink, successor            bool
		want                            string
	}{
		"expanded by hand":             {"1Gi", "5Gi", "5Gi", "1Gi", true, false, "5Gi"},
		"the chart grows less":         {"1Gi", "5Gi", "5Gi", "2Gi", true, false, "5Gi"},
		"the chart grows more":         {"1Gi", "5Gi", "5Gi", "6Gi", true, false, "6Gi"},
		"the chart shrinks":            {"2Gi", "2Gi", "2Gi", "1Gi", true, false, "1Gi"},
		"a rollback":                   {"2Gi", "2Gi", "2Gi", "1Gi", false, false, "2Gi"},
		"a resize is given up":         {"2Gi", "2Gi", "1Gi", "1Gi", true, false, "2Gi"},
		"it is recreated with consent": {"1Gi", "5Gi", "5Gi", "1Gi", true, true, "1Gi"},
		"the chart's size is no size":  {"1Gi", "5Gi", "5Gi", "big", true, false, "big"},
	} {
		intent := pvc(c.chart, "")
		Yield{Previous: pvc(c.previous, ""), MayShrink: c.mayShrink, Successor: c.successor}.keepLargerSizes(intent, pvc(c.live, c.capacity))
		if got := fields.ParsePointer(sizePaths[object.PVC]).Text(intent.Object); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
