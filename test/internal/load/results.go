package load

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Result is how one request ended. It is lost if it has an error.
type Result struct {
	Number int
	Sent   time.Time
	Answer string
	Err    error
}

// Results are in the order in which their requests were sent.
type Results []Result

func (r Results) sorted() Results {
	return slices.SortedFunc(slices.Values(r), func(a, b Result) int { return cmp.Compare(a.Number, b.Number) })
}

// Lost returns the requests that failed.
func (r Results) Lost() Results {
	return slices.DeleteFunc(slices.Clone(r), func(result Result) bool { return result.Err == nil })
}

// Answered returns the requests that succeeded.
func (r Results) Answered() Results {
	return slices.DeleteFunc(slices.Clone(r), func(result Result) bool { return result.Err != nil })
}

// LongestGap is the longest time from a lost request to the next that was answered, or to the last.
func (r Results) LongestGap() (longest time.Duration) {
	var began time.Time
	for _, result := range r {
		if !began.IsZero() {
			longest = max(longest, result.Sent.Sub(began))
		}
		switch {
		case result.Err == nil:
			began = time.Time{}
		case began.IsZero():
			began = result.Sent
		}
	}
	return longest
}

func (r Results) String() string {
	lost := len(r.Lost())
	if lost == 0 {
		return fmt.Sprintf("%d requests sent, 0 lost", len(r))
	}
	return fmt.Sprintf("%d requests sent, %d lost, longest gap %s", len(r), lost, r.LongestGap().Round(time.Millisecond))
}
