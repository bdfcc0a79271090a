package check

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Accept marks the changes that are known, each as KIND/NAME or as KIND/NAME:FIELD for all its fields. It warns of an entry that matches none.
func (r *Report) Accept(known []string) {
	unused := sets.New(known...)
	for i, change := range r.Changes {
		whole, accepted := change.Kind+"/"+change.Name, true
		for _, field := range change.Fields {
			unused.Delete(whole, whole+":"+field.Field)
			accepted = accepted && (slices.Contains(known, whole) || slices.Contains(known, whole+":"+field.Field))
		}
		r.Changes[i].Accepted = accepted
	}
	for _, entry := range sets.List(unused) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("--accept %s matches no change: remove it, or write it as KIND/NAME or KIND/NAME:FIELD", entry))
	}
}

// HasUnaccepted reports whether an immutable field changes that Accept was not told of.
func (r *Report) HasUnaccepted() bool {
	return slices.ContainsFunc(r.Changes, func(change Change) bool { return !change.Accepted })
}
