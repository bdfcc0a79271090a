package fields

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// quantityFields are quantities, or maps of them, in the built-in kinds.
var quantityFields = []string{"limits", "requests", "hard", "capacity", "overhead", "sizeLimit"}

// SameQuantity reports whether field is a quantity, and a and b spell the same amount. The server stores 2048Mi as 2Gi.
func SameQuantity(field Pointer, a, b any) bool {
	if !slices.ContainsFunc(field, func(name string) bool { return slices.Contains(quantityFields, name) }) {
		return false
	}
	first, errFirst := resource.ParseQuantity(fmt.Sprint(a))
	second, errSecond := resource.ParseQuantity(fmt.Sprint(b))
	return errFirst == nil && errSecond == nil && first.Equal(second)
}
