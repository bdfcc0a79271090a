package revision

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
)

func TestUnvouchedRevisionOfTheLargestReleaseIsRead(t *testing.T) {
	child := manifest.Object{
		Ref: object.NewRef(object.ConfigMap, "shop", "a"), Template: "body",
		Body: []byte(`{"list":[` + strings.Repeat("0,", maxEntries/5000) + `0]}`),
	}
	want := &Revision{Number: 3, Notes: "body", Objects: slices.Repeat([]manifest.Object{child}, 5000), Private: []string{"body", "b"}}
	content, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(decodeUnvouched(content), want) {
		t.Error("the revision did not come back as it was")
	}
}

func TestUnvouchedRevisionCannotSwell(t *testing.T) {
	many := func(entry string) string { return "[" + strings.Repeat(entry+",", maxEntries) + entry + "]" }
	for name, content := range map[string]string{
		"objects": `{"objects":` + many("{}") + `}`,
		"events":  `{"hooks":[{"body":{},"events":` + many(`"body"`) + `}]}`,
		"pins":    `{"seed":{"pins":` + many("null") + `}}`,
		"depth":   strings.Repeat("[", maxEntries),
	} {
		if decodeUnvouched([]byte(content)) != nil {
			t.Errorf("%s: it was decoded", name)
		}
	}
}
