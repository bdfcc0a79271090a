package revision

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

func TestKeptValuesCannotChangeAManifest(t *testing.T) {
	for value, want := range map[string]bool{"s3cret": true, "x\n---\nkind: Role": false} {
		kept := Kept{Revision{Seed: Seed{Generated: render.Generated{"key": value}, Pins: []Pin{{Value: "cluster-admin"}}}}}
		if _, taken := kept.Complete(nil)["key"]; taken != want || len(kept.With(Seed{}, nil).content.Seed.Pins) > 0 {
			t.Errorf("%q: it was taken: %t", value, taken)
		}
	}
}

func TestKeptHasTheNewestThatFits(t *testing.T) {
	secret := func(name string, size int) manifest.Object {
		return manifest.Object{Ref: object.NewRef(object.Secret, "team", name), Body: bytes.Repeat([]byte{'1'}, size)}
	}
	var large []manifest.Object
	for i := range 40 {
		large = append(large, secret(fmt.Sprint("large-", i), maxKeptSecret))
	}
	first := Kept{}.With(Seed{Generated: render.Generated{"a": "old", "b": "old"}}, []manifest.Object{secret("dropped", 1), secret("login", 2)})
	second := first.With(Seed{Generated: render.Generated{"a": "new"}}, append(large, secret("login", 3))).content
	if got := fmt.Sprint(second.Seed.Generated, len(second.Objects), len(second.Objects[0].Body), len(second.Objects[1].Body)); got != "map[a:new b:old] 16 1 3" {
		t.Errorf("got %s", got)
	}
	if renewed := first.With(Seed{Renewal: "now"}, nil); !renewed.IsEmpty() {
		t.Errorf("after a renewal it has %+v", renewed)
	}
}
