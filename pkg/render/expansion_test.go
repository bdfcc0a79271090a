package render

import (
	"runtime/metrics"
	"strings"
	"testing"
)

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// FuzzReadersBoundExpansion repeats the parts of an input, as a fuzzer alone finds nothing that is large enough to matter.
func FuzzReadersBoundExpansion(f *testing.F) {
	f.Add("a: &a ", "x", "\nb: [", "*a,", "]", uint8(0))
	f.Add("a: &a [", "[],", "]\nb: [", "*a,", "]", uint8(1))
	f.Add("a: &a !!binary ", "AAAA", "\nb:\n", "- *a\n", "", uint8(2))
	f.Add("a: &a {", "k: v,", "}\nb:\n", "- <<: *a\n", "", uint8(3))
	f.Fuzz(func(t *testing.T, head, anchored, middle, alias, tail string, place uint8) {
		if len(anchored) > 8 || len(alias) > 16 {
			t.Skip()
		}
		text := []byte(head + strings.Repeat(anchored, 20_000) + middle + strings.Repeat(alias, 3000) + tail)
		name := []string{"values.yaml", "Chart.lock", "requirements.yaml", "charts/a/Chart.yaml"}[place%4]
		packed := archiveOf(file{name, text})
		for reader, read := range map[string]func(){
			"values": func() { _, _ = ParseValues(text) },
			"chart":  func() { _, _ = LoadArchive(packed) },
		} {
			before := allocated()
			read()
			// That is all that was allocated. Far less is in use at once.
			if spent := allocated() - before; spent > 400*mib {
				t.Errorf("reading %d bytes as %s allocated %d MiB", len(text), reader, spent/mib)
			}
		}
	})
}
