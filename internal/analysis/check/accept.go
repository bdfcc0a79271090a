package check

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Accept marks each change all of whose fields are known. An entry is KIND/NAME for any field, or KIND/NAME:FIELD. It warns of one that matches nothing.
func (r *Report) Accept(known []string) {
	unused := sets.New(known...)
	for i, change := range r.Changes {
		r.Changes[i].Accepted = true
		for _, field := range change.Fields {
			matching := slices.DeleteFunc(slices.Clone(known), func(entry string) bool {
				kind, rest, _ := strings.Cut(entry, "/")
				return !strings.EqualFold(kind, change.Kind) || (rest != change.Name && rest != change.Name+":"+field.Field)
			})
			unused.Delete(matching...)
			r.Changes[i].Accepted = r.Changes[i].Accepted && len(matching) > 0
		}
	}
	for _, entry := range sets.List(unused) {
		r.Warnings = append(r.Warnings, fmt.Sprintf("--accept %s matches no change: remove it, or write it as KIND/NAME or KIND/NAME:FIELD", entry))
	}
}

// HasUnaccepted reports whether an immutable field changes that Accept was not told of.
func (r *Report) HasUnaccepted() bool {
	return slices.ContainsFunc(r.Changes, func(change Change) bool { return !change.Accepted })
}
