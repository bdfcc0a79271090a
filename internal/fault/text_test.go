package fault

import "testing"

func TestTruncate(t *testing.T) {
	for text, want := range map[string]string{"": "", "four": "four", "fours": "four…", "café": "caf…"} {
		if got := Truncate(text, 4); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
