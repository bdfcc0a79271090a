package main

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestTargetsAreJudgedOnlyWhereMeasured(t *testing.T) {
	taking := func(install, upgrade time.Duration) result {
		return result{install: sample{elapsed: install}, upgrade: sample{elapsed: upgrade}}
	}
	var out strings.Builder
	results{
		"peer-100": taking(30*time.Second, 60*time.Second), "refit-100": taking(6*time.Second, 5*time.Second),
		"floor-1000": taking(20*time.Second, 20*time.Second), "refit-1000": taking(50*time.Second, 40*time.Second),
	}.printTargets(&out)
	for _, row := range []string{
		"| Install time at 100, helm-operator ÷ Refit | 5 | at least 5 | met |",
		"| Upgrade time at 100, helm-operator ÷ Refit | 12 | at least 15 | missed |",
		"| Install time at 1,000, Refit ÷ floor | 2.5 | at most 1.6 | missed |",
		"| Upgrade time at 1,000, Refit ÷ floor | 2 | at most 3 | met |",
	} {
		if !strings.Contains(out.String(), row) {
			t.Errorf("%s is missing from:\n%s", row, &out)
		}
	}
	for _, unmeasured := range []string{"idle minute", "restart", "drift", "5,000", "Secrets"} {
		if strings.Contains(out.String(), unmeasured) {
			t.Errorf("%q was not measured, but is in:\n%s", unmeasured, &out)
		}
	}
}

func TestMedianOfRuns(t *testing.T) {
	got := medianOf([]result{
		{install: sample{elapsed: 9, requests: 1}, upgrade: sample{elapsed: 2, requests: 1}, drift: 7},
		{install: sample{elapsed: 5, requests: 2}, upgrade: sample{elapsed: 3, requests: 2}},
		{install: sample{elapsed: 6, requests: 3}, upgrade: sample{elapsed: 1, requests: 3}},
	})
	if want := (result{install: sample{elapsed: 6, requests: 3}, upgrade: sample{elapsed: 2, requests: 1}, drift: 7, installs: []time.Duration{9, 5, 6}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
