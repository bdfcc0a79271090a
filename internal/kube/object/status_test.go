package object

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestPackingKeepsTheStatus(t *testing.T) {
	for fields, want := range map[string]string{
		`"status": {"observedGeneration": 9007199254740993}`: `{"observedGeneration":9007199254740993}`,
		`"status": "text"`:           `{}`,
		`"spec": {}`:                 `{}`,
		"\"\xffstatus\": \"forged\"": `{}`,
		`"\u00ffstatus": "forged"`:   `{}`,
	} {
		resource := &unstructured.Unstructured{}
		if err := resource.UnmarshalJSON([]byte(`{"kind": "App", ` + fields + `}`)); err != nil {
			t.Fatal(err)
		}
		for range 2 { // A cache may transform an object again.
			packed, _ := Pack(resource)
			resource = packed.(*unstructured.Unstructured).DeepCopy()
		}
		if packed, tree := StatusJSON(resource), StatusJSON(Unpack(resource)); string(packed) != want || string(tree) != want {
			t.Errorf("%s: packed %s, unpacked %s, want %s", fields, packed, tree, want)
		}
	}
}
