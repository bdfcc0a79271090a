package compat

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/refit-operator/refit/test/internal/harness"
)

// shopDir holds version 1.0.0 of the chart shop.
const shopDir = "testdata/shop"

// shopVersion returns another version of shop, with pairs of old and new text replaced in its files.
func shopVersion(t *testing.T, version string, replacements ...string) fs.FS {
	t.Helper()
	files := map[string]string{}
	for _, name := range []string{"values.yaml", "templates/all.yaml"} {
		content, err := os.ReadFile(shopDir + "/" + name)
		must(t, err)
		files[name] = strings.NewReplacer(replacements...).Replace(string(content))
	}
	return harness.ChartOf("shop", version, files)
}

// writeCatalog returns a directory for --charts-dir. In shop 1.1.0, the call that generates the password has
// moved and is reworded, so only what the release stored about that call can keep the password.
func writeCatalog(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir+"/1.0.0", os.DirFS(shopDir)))
	must(t, os.CopyFS(dir+"/1.1.0", shopVersion(t, "1.1.0",
		"{{- $password := randAlphaNum 20 }}", "{{- $length := 20 }}\n{{- $password := .Values.password | default (randAlphaNum $length) }}",
		"message: hello", "message: newer")))
	return dir
}

// shop returns the spec of a release of shop 1.0.0. The values are in flow style, without the braces.
func shop(values ...string) string {
	return "chart: {name: shop}, version: 1.0.0, values: {" + strings.Join(values, ", ") + "}"
}
