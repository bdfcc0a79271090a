package render

import (
	"fmt"
	"maps"
	"testing"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
)

func FuzzSplitDocumentsAsHelm(f *testing.F) {
	for _, seed := range []string{"", "  ---a: b\n------\n--- \t\n\n c: |+\n\n\n---", "a\r\n---\r\nb\n ---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ours := map[string]string{}
		for i, document := range splitDocuments(text) {
			ours[fmt.Sprint("manifest-", i)] = document
		}
		if helms := releaseutil.SplitManifests(text); !maps.Equal(ours, helms) {
			t.Errorf("got %q, and Helm %q", ours, helms)
		}
	})
}

func TestAResultSharesNothingWithTheNext(t *testing.T) {
	chart, err := LoadArchive(archiveOf(file{"crds/a.yaml", []byte("{apiVersion: v1, kind: A, metadata: {name: first}}")}))
	if err != nil {
		t.Fatal(err)
	}
	for range 3 {
		result, err := Render(t.Context(), chart, Input{})
		if err != nil || result.Objects[0].Content.GetName() != "first" {
			t.Fatalf("got %+v, %v", result, err)
		}
		result.Objects[0].Content.SetName("changed")
	}
}
