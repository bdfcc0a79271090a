package revision

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/pkg/render"
)

// A history is given by the numbers of its contents, newest first. A rollback repeats an earlier one.
func TestALineLeavesOutWhatWasRolledBack(t *testing.T) {
	numberOf := func(secret string) int {
		number, _ := strconv.Atoi(secret)
		return number
	}
	for name, c := range map[string]struct{ history, want []int }{
		"empty":                 {nil, nil},
		"upgrades":              {[]int{3, 2, 1}, []int{3, 2, 1}},
		"a rollback":            {[]int{2, 3, 2, 1}, []int{2, 1}},
		"an upgrade after that": {[]int{5, 2, 3, 2, 1}, []int{5, 2, 1}},
		"a rollback undone":     {[]int{3, 1, 3, 2, 1}, []int{3, 1}},
	} {
		var history lifecycle.History
		for _, number := range c.history {
			history = append(history, v1alpha1.Revision{Secret: strconv.Itoa(number)})
		}
		var got []int
		for _, entry := range lineOf(history, numberOf) {
			got = append(got, numberOf(entry.Secret))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestARenewalStaysAnsweredOnceItIsUndoneByHand(t *testing.T) {
	old := Seed{Generated: render.Generated{"a": "old"}}
	renewed := Seed{Renewal: "now", Generated: render.Generated{"a": "new", "b": "new"}}
	afterwards := Seed{Renewal: "now", Generated: render.Generated{"a": "old", "b": "newer"}}
	for name, c := range map[string]struct {
		undone []Seed
		byHand bool
		want   string
	}{
		"nothing":                     {nil, true, " map[a:old]"},
		"by hand":                     {[]Seed{old, renewed}, true, "now map[a:old b:new]"},
		"by a failure":                {[]Seed{renewed}, false, " map[a:old b:new]"},
		"by hand, and then a failure": {[]Seed{renewed, afterwards}, false, "now map[a:old b:newer]"},
	} {
		seed := old.afterUndoing(c.undone, c.byHand)
		if got := fmt.Sprint(seed.Renewal, " ", seed.Generated); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
