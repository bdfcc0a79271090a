package source

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/refit-operator/refit/pkg/render"
)

// helmIndex is an index in the layout of `helm repo index`.
func helmIndex(charts, versions int, description string) []byte {
	index := []byte("apiVersion: v1\nentries:\n")
	for c := range charts {
		index = fmt.Appendf(index, "  chart-%d:\n", c)
		for v := range versions {
			index = fmt.Appendf(index, "  - annotations:\n      changes: |\n        - one\n\n        entries:\n    description: %q\n    digest: %064x\n"+
				"    keywords:\n    - a\n    - b\n    urls:\n    - chart-%d-1.%d.0.tgz\n    version: 1.%d.0\n", description, v, c, v, v)
		}
	}
	return append(index, "generated: \"2026-01-01T00:00:00Z\"\n"...)
}

func TestParseIndex(t *testing.T) {
	for name, tt := range map[string]struct{ text, want string }{
		"JSON":           {`{"apiVersion":"v1","entries":{"app":[{"version":"1.0.0","urls":["a\/b"]}]}}`, "1.0.0"},
		"BOM and CRLF":   {"\ufeffentries:\r\n  app:\r\n  - version: 1.0.0\r\n    urls: [a]\r\n", "1.0.0"},
		"number":         {"entries: {app: [{version: 1.10, urls: [a]}]}", "1.10"},
		"unusable":       {"entries: {app: [null, {version: 2.0.0}, {version: x, urls: [a]}, {version: 1.0.0, urls: [a]}]}", "1.0.0"},
		"empty":          {"apiVersion: v1\nentries: {}", ""},
		"distant anchor": {"entries:\n  app:\n  - version: 1.0.0\n    urls: &u [a]\n    x: " + strings.Repeat("x", indexPartBytes) + "\n  - version: 2.0.0\n    urls: *u\n", "1.0.0 2.0.0"},
	} {
		if charts, err := parseIndex([]byte(tt.text)); err != nil || strings.Join(charts["app"].versions, " ") != tt.want {
			t.Errorf("%s: got %v, %v", name, charts, err)
		}
	}
	for _, text := range []string{"", "<html>" + marker, `{"error":"` + marker + `"}`, "entries: " + marker} {
		_, err := parseIndex([]byte(text))
		wantError(t, err, ErrUnavailable, "not a chart repository index")
	}
}

func TestIndexLimits(t *testing.T) {
	for says, text := range map[string]string{
		"too many values": "x: [" + strings.Repeat("1,", maxIndexNodes) + "]",
		"lists more than": `{"entries":{"app":[` + strings.Repeat("{},", maxVersions) + "{}]}}",
	} {
		_, err := parseIndex([]byte(text))
		wantError(t, err, render.ErrLimit, says)
	}
}

func TestLargeIndexIsParsedInParts(t *testing.T) {
	index := helmIndex(20, 200, "text")
	parts := slices.Collect(splitIndex(index, indexPartBytes))
	if len(parts) < 3 || slices.ContainsFunc(parts, func(part []byte) bool { return len(part) > indexPartBytes+1000 }) {
		t.Errorf("%d bytes became %d parts", len(index), len(parts))
	}
	if charts := must(parseIndex(index)); len(charts) != 20 || len(charts["chart-7"].versions) != 200 {
		t.Errorf("got %d charts", len(charts))
	}
}

func FuzzSplitIndexKeepsItsMeaning(f *testing.F) {
	f.Add(uint8(3), uint8(4), "a\n  - b", uint16(0))
	f.Add(uint8(2), uint8(9), "", uint16(500))
	f.Fuzz(func(t *testing.T, charts, versions uint8, description string, size uint16) {
		index := helmIndex(int(charts%8), int(versions%16), description)
		whole, wholeErr := parseIndexParts(slices.Values([][]byte{index}))
		split, splitErr := parseIndexParts(splitIndex(index, int(size)))
		if !reflect.DeepEqual(whole, split) || !errors.Is(splitErr, wholeErr) {
			t.Errorf("whole: %v, %v; split: %v, %v", whole, wholeErr, split, splitErr)
		}
	})
}

func FuzzParseIndex(f *testing.F) {
	f.Add(helmIndex(2, 2, "text"))
	f.Add([]byte(`{"entries":{"app":[{"version":"1.0.0","urls":["oci://a/b:1"]}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		charts, err := parseIndexParts(splitIndex(data, 16))
		if err != nil && !errors.Is(err, errNotAnIndex) && !errors.Is(err, render.ErrLimit) {
			t.Errorf("an error without a cause: %v", err)
		}
		for name, chart := range charts {
			for _, version := range chart.versions {
				if chart.artifacts[version].version != version {
					t.Errorf("%s %s is listed without its archive", name, version)
				}
			}
		}
	})
}

func BenchmarkParseIndex(b *testing.B) {
	index := helmIndex(100, 200, strings.Repeat("words ", 150))
	b.SetBytes(int64(len(index)))
	for b.Loop() {
		must(parseIndex(index))
	}
}
