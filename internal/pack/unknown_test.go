package pack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnUnknownFieldIsLocated(t *testing.T) {
	for text, want := range map[string]string{
		"name: a\napi:\n  kind: A\n  name: b\n":              `line 4: unknown field "api.name"`,
		"listing:\n links:\n - url: a\n - title: c\n":        `line 4: unknown field "listing.links[1].title"`,
		"# comment\r\nName: a\r\nversion: 1\r\nchrat: b\r\n": `line 4: unknown field "chrat"`,
	} {
		path := filepath.Join(t.TempDir(), "pack.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := LoadConfig(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
