package expansion

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func TestBudget(t *testing.T) {
	bomb := "a: &a " + strings.Repeat("x", 100) + "\nb: [" + strings.Repeat("*a,", 20) + "]\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(bomb)
	for name, tt := range map[string]struct {
		text string
		fits bool
	}{
		"plain":                  {"a: [1, 2]\r\nb: R&D *x\r\n", true},
		"a few aliases":          {"a: &a {b: c}\nd: {<<: *a}\ne: *a\n", true},
		"only text":              {"a: |\n  &a " + strings.Repeat("*a ", 100), true},
		"large":                  {strings.Repeat("x", 1001), false},
		"many items":             {"[" + strings.Repeat("1,", 100) + "]", false},
		"nested without a line":  {strings.Repeat("- ", 100) + "a", false},
		"many documents":         {strings.Repeat("a: 1\n---\n", 110), false},
		"aliases of a text":      {bomb, false},
		"aliases of aliases":     {"a: &a [[],[],[],[]]\nb: &b [*a,*a,*a,*a]\nc: [*b,*b,*b,*b]", false},
		"in a later document":    {"a: 'open\n---\n" + bomb, false},
		"in UTF-16":              {utf16, false},
		"before a bad separator": {bomb + "--- x\n", false},
		"tags for a long text":   {"%TAG !e! tag:" + strings.Repeat("x", 100) + "\r---\ra: [" + strings.Repeat("!e!a 1,", 20) + "]", false},
		"in its own anchor":      {"a: &a [*a]", false},
	} {
		budget := Budget{MaxBytes: 1000, MaxItems: 100}
		if err := budget.ChargeDocuments([]byte(tt.text)); (err == nil) != tt.fits || (err != nil && !errors.Is(err, ErrLimit)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// The parser here is the one that Helm and client-go use, and not the one that measures.
func FuzzWhatFitsStaysSmall(f *testing.F) {
	for _, seed := range []string{"a: &a [x, y]\nb: &b [*a, *a]\nc: [*b, *b]", "a: &a {k: !!binary AAAA}\nb: {<<: [*a, *a]}", "? a\n: - - b\n...\n- {a, b}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		budget := Budget{MaxBytes: 400, MaxItems: 20}
		var parsed any
		if budget.Charge(text) != nil || yaml.Unmarshal(text, &parsed) != nil {
			return
		}
		// An item may be a map of one key and its value, and a byte may become a replacement character.
		if got := sizeOf(parsed); got.items > 3*budget.spent.items || got.bytes > 3*budget.spent.bytes+20*got.items {
			t.Errorf("%+v was charged for %+v", budget.spent, got)
		}
	})
}

func sizeOf(parsed any) size {
	total := size{items: 1}
	var children []any
	switch node := parsed.(type) {
	case string:
		total.bytes = len(node)
	case []any:
		children = node
	case map[string]any:
		for key, value := range node {
			total.bytes, children = total.bytes+len(key), append(children, value)
		}
	}
	for _, child := range children {
		part := sizeOf(child)
		total = size{total.bytes + part.bytes, total.items + part.items}
	}
	return total
}
