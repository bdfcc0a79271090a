package revision

import (
	"fmt"
	"testing"

	"github.com/refit-operator/refit/pkg/render"
)

func TestOutline(t *testing.T) {
	for want, files := range map[string][]string{
		"[[a b] [a c] [d]]": {"{d: [1], a: {c: 1}}", "a: {b: null}"},
		"[[a]]":             {"a: {b: 1}", "a: text", "a: {c: 1}"},
		"[]":                {"a: {b: {}}"},
	} {
		outline := Outline{}
		for _, file := range files {
			values, err := render.ParseValues([]byte(file))
			if err != nil {
				t.Fatal(err)
			}
			outline.Add(values)
		}
		if got := fmt.Sprint(outline.Paths()); got != want {
			t.Errorf("%q: got %s, want %s", files, got, want)
		}
	}
}
