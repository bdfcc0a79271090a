package helmstorage

import (
	"fmt"
	"testing"

	"github.com/refit-operator/refit/internal/chart/manifest"
)

var recorded = &Release{Manifest: `---
# Source: web/templates/empty.yaml
---
apiVersion: v1
kind: Secret
metadata: {name: a, creationTimestamp: null}
stringData: {password: x}
---
apiVersion: v1
kind: List
items:
- {apiVersion: example.com/v1, kind: Disk, metadata: {name: b, namespace: other}, size: 9007199254740993}
`}

func TestObjectsAreFoundInLists(t *testing.T) {
	refs := recorded.Objects()
	if len(refs) != 2 || refs[0].Name != "a" || refs[1].Kind != "Disk" || refs[1].Namespace != "other" {
		t.Errorf("got %v", refs)
	}
}

func TestHasObjects(t *testing.T) {
	object := func(directory, body string) manifest.Object {
		return manifest.Object{Template: "web/" + directory + "/all.yaml", Body: []byte(body)}
	}
	disk := func(size int64) manifest.Object {
		return object("templates", fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"Disk","metadata":{"name":"b","namespace":"other"},"size":%d}`, size))
	}
	secret := object("templates", `{"apiVersion":"v1","data":{"password":"eA=="},"kind":"Secret","metadata":{"name":"a"}}`)
	const size = 9007199254740993
	for name, c := range map[string]struct {
		rendered []manifest.Object
		want     bool
	}{
		"another order":   {[]manifest.Object{disk(size), secret}, true},
		"a CRD of crds/":  {[]manifest.Object{secret, disk(size), object("crds", "{}")}, true},
		"a changed field": {[]manifest.Object{secret, disk(size - 1)}, false},
		"one less":        {[]manifest.Object{secret}, false},
		"one more":        {[]manifest.Object{secret, disk(size), object("templates", "{}")}, false},
	} {
		if got := recorded.HasObjects(c.rendered); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
