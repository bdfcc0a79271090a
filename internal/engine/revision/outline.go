package revision

import (
	"maps"
	"slices"
)

// Outline has the keys of some values, without the values. An empty Outline under a key stands for anything but a map.
type Outline map[string]Outline

// Add puts in the keys of values. Where a key leads to a map in some values and to anything else in others, it counts as the latter.
func (o Outline) Add(values map[string]any) {
	for key, value := range values {
		nested, isMap := value.(map[string]any)
		below, known := o[key]
		switch {
		case !isMap:
			o[key] = Outline{}
		case !known:
			below = Outline{}
			below.Add(nested)
			if len(below) > 0 {
				o[key] = below
			}
		case len(below) > 0:
			below.Add(nested)
		}
	}
}

// Paths returns the path of each value, in a fixed order.
func (o Outline) Paths() (paths [][]string) {
	for _, key := range slices.Sorted(maps.Keys(o)) {
		if len(o[key]) == 0 {
			paths = append(paths, []string{key})
		}
		for _, rest := range o[key].Paths() {
			paths = append(paths, append([]string{key}, rest...))
		}
	}
	return paths
}
