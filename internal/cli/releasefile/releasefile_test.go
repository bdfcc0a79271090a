package releasefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	asYAML = `apiVersion: refit.dev/v1alpha1
kind: ChartRelease
metadata:
  name: web
spec:
  chart:
    name: hello
  values:
    count: 12345678901234567
    text: |
      Grüße
      --- café
`
	asJSON = `{"apiVersion": "refit.dev/v1alpha1", "kind": "ChartRelease", "metadata": {"name": "web"},
	"spec": {"chart": {"name": "hello"}, "values": {"text": "Grüße\n--- café\n", "count": 12345678901234567}}}`
	values = `{"count":12345678901234567,"text":"Grüße\n--- café\n"}`
	other  = "apiVersion: v1\nkind: Namespace\nmetadata: {name: x}\n"
	mark   = "\uFEFF"
)

func read(content string) (*Set, error) {
	return Reader{Stdin: strings.NewReader(content), Namespace: "here"}.Read("-")
}

func TestEachWayOfSavingReadsTheSame(t *testing.T) {
	wide := func(order unicode.Endianness, text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	crlf := strings.ReplaceAll(asYAML, "\n", "\r\n")
	for name, content := range map[string]string{
		"YAML":             asYAML,
		"CRLF":             crlf,
		"CR":               strings.ReplaceAll(asYAML, "\n", "\r"),
		"byte order mark":  mark + asYAML,
		"PowerShell":       wide(unicode.LittleEndian, crlf),
		"UTF-16BE JSON":    wide(unicode.BigEndian, asJSON),
		"documents":        "# a comment\n---\n" + other + "--- # another\n\n---\n" + asYAML + "...\n---\n",
		"joined files":     mark + other + "---\n" + mark + asYAML,
		"directive":        "%YAML 1.2\n---\n" + asYAML,
		"JSON":             mark + asJSON,
		"JSON stream":      `{"apiVersion": "v1", "kind": "Namespace"}` + "\n" + asJSON,
		"JSON array":       "[" + asJSON + "]",
		"JSON in YAML":     other + "---\n" + asJSON,
		"after the marker": other + "--- " + strings.ReplaceAll(asJSON, "\n\t", " "),
		"List":             `{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + "]}",
		"from kubectl get": asYAML + "status: {ofANewerVersion: true}\n",
	} {
		set, err := read(content)
		if err != nil || len(set.Releases) != 1 {
			t.Errorf("%s: %+v, %v", name, set, err)
			continue
		}
		if got := set.Releases[0]; got.Namespace != "here" || got.Name != "web" || string(got.Spec.Values.Raw) != values {
			t.Errorf("%s: read %s/%s with %s", name, got.Namespace, got.Name, got.Spec.Values.Raw)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for want, content := range map[string]string{
		"no ChartRelease is in standard input":   other,
		"line 7 has a tab":                       other + "---\nspec:\n  a: b\n\tc: d\n",
		"line 1 has a Markdown fence":            "```yaml\n" + asYAML + "```\n",
		"line 1 has a no-break space":            strings.Replace(asYAML, ": ", ":\u00A0", 1),
		"yaml: line 6":                           other + "---\na: b\nc: d: e\n",
		"expected <document start>":              other + "...\n" + asYAML,
		"save it as UTF-8":                       strings.ReplaceAll(asJSON, "ü", "\xFC"),
		"not a Kubernetes object":                "just some text",
		`unknown field "spec.value"`:             strings.Replace(asYAML, "values:", "value:", 1),
		"put the value in quotes":                asYAML + "  version: 1.10\n",
		"must have apiVersion: refit.dev/v1alph": strings.Replace(asYAML, "v1alpha1", "v1", 1),
		"needs metadata.name":                    strings.Replace(asYAML, "  name: web", "  labels: {}", 1),
	} {
		if _, err := read(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is missing from: %v", want, err)
		}
	}
	elsewhere := strings.Replace(asYAML, "  name: web", "  name: web\n  namespace: there", 1)
	if _, err := (Reader{Stdin: strings.NewReader(elsewhere), Namespace: "here", Enforce: true}).Read("-"); err == nil {
		t.Error("a release of another namespace than -n was taken")
	}
}

func TestADirectoryGivesReleasesAndTheirInputs(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"web.YML": asYAML, "README.md": "# not: [read", "values.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: b}}",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	set, err := Reader{Namespace: "here"}.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	if secret := set.Inputs[object.Key{Kind: "Secret", Namespace: "here", Name: "s"}]; len(set.Releases) != 1 || secret == nil || secret.Object["data"] == nil {
		t.Errorf("read %+v", set)
	}
}
