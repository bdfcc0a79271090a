package object

import "testing"

func FuzzParseOwner(f *testing.F) {
	for _, seed := range []string{"refit.dev/ChartRelease/shop/web", "example.com/Cache//global", "///", "a/b/c", "a/b/c/d/e"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if owner := ParseOwner(text); !owner.IsZero() && owner.String() != text {
			t.Errorf("%q names the same release as %q", text, owner)
		}
	})
}
