package revision

import (
	"bytes"
	"encoding/json"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

func FuzzCodec(f *testing.F) {
	f.Add([]byte("{}"))
	f.Add(compress([]byte("{}")))
	f.Fuzz(func(t *testing.T, content []byte) {
		if back, err := decompress(compress(content), digestOf(content)); err != nil || !bytes.Equal(back, content) {
			t.Errorf("%q came back as %q, %v", content, back, err)
		}
		if unpacked, _ := decompress(content, ""); len(unpacked) > maxDecoded {
			t.Errorf("%d bytes were unpacked", len(unpacked))
		}
	})
}

// FuzzForgedRevision does what a restore does with a record that a tenant may have written.
func FuzzForgedRevision(f *testing.F) {
	f.Add(`{"objects":[{"ref":{"apiVersion":"v1","kind":"Secret","name":"a"},"body":{"kind":"Secret"}}],"seed":{"pins":[` +
		`{"object":{"kind":"Secret","name":"a"},"field":["data","x"],"rendered":"` + object.Hash("") + `","value":"v"}]}}`)
	f.Fuzz(func(t *testing.T, content string) {
		var forged Revision
		if json.Unmarshal([]byte(content), &forged) != nil {
			t.Skip("not a revision")
		}
		for _, obj := range forged.Objects {
			_, _ = obj.Decode()
			if _, found := forged.Find(obj.Ref); !found {
				t.Errorf("%s is not found in its own revision", obj.Ref)
			}
		}
		secret := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "a"}, "data": map[string]any{}}}
		if held := applyPins(forged.Seed.Pins, &render.Result{Objects: []render.Object{{Content: secret}}}); len(held) > len(forged.Seed.Pins) {
			t.Errorf("%d pins hold out of %d", len(held), len(forged.Seed.Pins))
		}
	})
}

func FuzzRecordNames(f *testing.F) {
	f.Add("web", uint16(3), "v-1.x")
	f.Fuzz(func(t *testing.T, release string, number uint16, other string) {
		store := Store{Owner: object.Owner{Name: release}}
		store.numberOf(store.prefix() + other)
		encoded, _ := json.Marshal(number)
		first := store.prefix() + "v" + string(encoded) + ".0123456789"
		if got, ofPart := store.numberOf(first), store.numberOf(partName(first, 1)); got != int(number) || ofPart != 0 {
			t.Errorf("%s has the number %d, and its second part %d", first, got, ofPart)
		}
	})
}
