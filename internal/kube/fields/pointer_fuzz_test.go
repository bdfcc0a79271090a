package fields

import (
	"encoding/json"
	"testing"
)

// FuzzIgnorePath does with a path of spec.drift.ignore what the engine does.
func FuzzIgnorePath(f *testing.F) {
	f.Add("/spec/containers/*/env/0", `{"spec":{"containers":[{"name":"a","env":[1,2]},{"name":"a"},{"name":"0"}]}}`)
	f.Add("/a~1b/~0/*", `{"a/b":{"~":[[],null]}}`)
	f.Fuzz(func(t *testing.T, path, document string) {
		var root map[string]any
		if json.Unmarshal([]byte(document), &root) != nil || root == nil {
			t.Skip("not an object")
		}
		pattern := ParsePointer(path)
		matches := pattern.Expand(root)
		for _, field := range matches {
			if len(field) != len(pattern) {
				t.Errorf("%q matches %q", path, field)
			}
			if _, found := field.Get(root); found {
				field.Set(root, "set")
			}
		}
		for _, field := range matches {
			field.Remove(root)
		}
	})
}
