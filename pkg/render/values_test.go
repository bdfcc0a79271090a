package render

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/refit-operator/refit/internal/expansion"
)

func TestParseValues(t *testing.T) {
	const text = "a: {b: é}\r\n"
	simple := map[string]any{"a": map[string]any{"b": "é"}}
	for data, want := range map[string]map[string]any{
		text:                simple,
		"\uFEFF" + text:     simple,
		`{"a": {"b": "é"}}`: simple,
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)): simple,
		must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)):    simple,

		"":                                 {},
		"# nothing\n---\n":                 {},
		"a: null\nbig: 10000000000\nc: on": {"a": nil, "big": 1e10, "c": true},
		"a: &x {b: é}\nc: {<<: *x}":        {"a": simple["a"], "c": simple["a"]},
		"a: {b: 1}\n---\na: {c: 2}":        {"a": map[string]any{"b": 1.0, "c": 2.0}},
	} {
		expect(t, must(ParseValues([]byte(data))), want)
	}
}

func TestParseValuesErrors(t *testing.T) {
	for data, words := range map[string]string{
		"a: 1\n---\nb: 2\nc: s3cr3t: d": "line 4: mapping values",
		"a: s3cr3t: b":                  "line 1: mapping values",
		"a:\n\tb: s3cr3t":               "line 2: found character",
		"a: 1\nb: *s3cr3t":              "line 2: an alias",
		"a: 1\nb: s3cr3t\xff":           "line 2: a control character",
		"\ns3cr3t":                      "line 2: expected a map",
		"a: 1\nb: !!int s3cr3t":         "line 2: YAML that JSON cannot express",
		"a: 1\nb: {{ s3cr3t }}":         "line 2: YAML that JSON cannot express",
		"a: 1\nb: .inf":                 "line 2: YAML that JSON cannot express",
	} {
		_, err := ParseValues([]byte(data))
		expectError(t, err, ErrValues, words)
		if err != nil && strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("the error quotes the values: %v", err)
		}
	}
	_, err := ParseValues([]byte(strings.Repeat("{a: ", 101) + "1" + strings.Repeat("}", 101)))
	expectError(t, err, ErrLimit, "100 levels")
	_, err = ParseValues(make([]byte, expansion.MaxBytes+1))
	expectError(t, err, ErrLimit, "4 MiB")
}

func TestMergeValues(t *testing.T) {
	const text = "{m: {a: 1, b: 2}, l: [1], gone: 1}"
	base := withValues(text).Values
	expect(t, MergeValues(base, withValues("{m: {b: 3}, l: [2], gone: null}").Values), withValues("{m: {a: 1, b: 3}, l: [2], gone: null}").Values)
	expect(t, base, withValues(text).Values)
}

func FuzzParseValues(f *testing.F) {
	f.Add([]byte("a: &x {b: [1]}\n---\nc: *x"))
	f.Add([]byte("\xff\xfea\x00:\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if values, err := ParseValues(data); values == nil && !errors.Is(err, ErrValues) && !errors.Is(err, ErrLimit) {
			t.Errorf("no values, and the error %v", err)
		}
	})
}
