package redact

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

func TestRunsAreWhatTheirExpressionsMatch(t *testing.T) {
	const letters = "AAAFF2277aaf0G+/= \xff"
	random := rand.New(rand.NewPCG(1, 0))
	for e, expression := range map[*encoding]string{base64Text: `[A-Za-z0-9+/]{7,}`, base32Text: `[A-Z2-7]{8,}`, hexText: `[0-9a-fA-F]{10,}`} {
		pattern := regexp.MustCompile(expression)
		for range 2000 {
			text := make([]byte, random.IntN(60))
			for i := range text {
				text[i] = letters[random.IntN(len(letters))]
			}
			var got []int
			for start, end := range e.runs(string(text)) {
				got = append(got, start, end)
			}
			if want := slices.Concat(pattern.FindAllIndex(text, -1)...); !slices.Equal(got, want) {
				t.Fatalf("%s in %q: got %v, want %v", expression, text, got, want)
			}
		}
	}
}
