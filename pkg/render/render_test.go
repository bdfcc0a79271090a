package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/manifests"
)

type tree map[string]string

func chartYAML(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

func (files tree) fs() fstest.MapFS {
	fsys := fstest.MapFS{"Chart.yaml": {Data: []byte(chartYAML("c"))}}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func (files tree) load() *Chart { return must(LoadFS(files.fs(), ".")) }

func object(kind, name string) string {
	return "---\napiVersion: v1\nkind: " + kind + "\nmetadata:\n  name: " + name + "\n"
}

func configMap(name, data string) string { return object("ConfigMap", name) + "data:\n" + data + "\n" }

func withValues(yaml string) Input { return Input{Values: must(ParseValues([]byte(yaml)))} }

// dataOf returns the data of all objects, by "<object>.<key>".
func dataOf(result *Result) map[string]string {
	all := map[string]string{}
	for _, o := range result.Objects {
		for key, value := range table(o.Content.Object, "data") {
			all[o.Content.GetName()+"."+key] = fmt.Sprint(value)
		}
	}
	return all
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func expectError(t *testing.T, err, sentinel error, words string) {
	t.Helper()
	if err == nil || sentinel != nil && !errors.Is(err, sentinel) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, sentinel, words)
	}
}

func TestSubcharts(t *testing.T) {
	chart := tree{
		"Chart.yaml": chartYAML("c") + `dependencies:
- {name: db, version: 1.0.0, alias: one, condition: one.enabled, import-values: [shared]}
- {name: db, version: 1.0.0, alias: two, tags: [extra]}
- {name: lib, version: 1.0.0}`,
		"values.yaml":                   "global: {region: north}\ntags: {extra: false}",
		"templates/a.yaml":              configMap("top", `  a: {{ include "lib.hi" . }} {{ .Values.port }} {{ .Files.Get "f" }}`),
		"templates/NOTES.txt":           "top notes",
		"f":                             "file",
		"charts/lib/Chart.yaml":         chartYAML("lib") + "type: library",
		"charts/lib/templates/_h.tpl":   `{{ define "lib.hi" }}hi{{ end }}`,
		"charts/db/Chart.yaml":          chartYAML("db"),
		"charts/db/values.yaml":         "size: 1\nexports: {shared: {port: 80}}",
		"charts/db/crds/a.yaml":         object("CustomResourceDefinition", "crd"),
		"charts/db/templates/NOTES.txt": "subchart notes",
		"charts/db/templates/a.yaml":    configMap("{{ .Chart.Name }}", "  a: {{ .Values.global.region }} {{ .Values.size }}"),
	}.load()
	var renders sync.WaitGroup
	for values, want := range map[string]string{
		"":                                      "crd= one=north 1 top=hi 80 file",
		"one: {enabled: false}":                 "top=hi  file",
		"one: {size: null}":                     "crd= one=north top=hi 80 file",
		"{tags: {extra: true}, two: {size: 2}}": "crd= one=north 1 two=north 2 top=hi 80 file",
		"{global: {region: south}, port: 100000}": "crd= one=south 1 top=hi 100000 file",
	} {
		for range 4 {
			renders.Go(func() {
				result := must(Render(t.Context(), chart, withValues(values)))
				var got []string
				for _, o := range result.Objects {
					got = append(got, o.Content.GetName()+"="+dataOf(result)[o.Content.GetName()+".a"])
				}
				expect(t, strings.Join(got, " "), want)
				expect(t, result.Notes, "top notes")
			})
		}
	}
	renders.Wait()
}

func TestBuiltInObjects(t *testing.T) {
	chart := tree{"templates/a.yaml": configMap("a", `
  release: {{ with .Release }}{{ .Name }} {{ .Namespace }} {{ .Revision }} {{ .IsInstall }} {{ .IsUpgrade }} {{ .Service }}{{ end }}
  cluster: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "x/v1" }}
  found: {{ (lookup "v1" "Secret" "ns" "s").name | default "nothing" }}
  order: {{ keys .Values.m | join "" }} {{ values .Values.m | join "" }}
  {{- $_ := set .Values.m "a" 0 }}{{ $_ := set (lookup "v1" "Secret" "ns" "s") "name" "changed" }}`)}.load()
	const values = "m: {d: 4, c: 3, b: 2, a: 1}"
	in, stored := withValues(values), map[string]any{"name": "s"}
	expect(t, dataOf(must(Render(t.Context(), chart, in)))["a.found"], "nothing")

	in.Release = Release{Name: "r", Namespace: "ns", Revision: 2, Upgrade: true}
	in.Capabilities = Capabilities{KubeVersion: "v1.34.3-eks-1", APIVersions: []string{"x/v1"}}
	in.Lookup = func(context.Context, string, string, string, string) (map[string]any, error) { return stored, nil }
	expect(t, dataOf(must(Render(t.Context(), chart, in))), map[string]string{
		"a.release": "r ns 2 false true Helm", "a.cluster": "34 true", "a.found": "s", "a.order": "abcd 1234",
	})
	expect(t, in.Values, withValues(values).Values)
	expect(t, stored, map[string]any{"name": "s"})

	rejection := &fs.PathError{Op: "get", Err: fs.ErrPermission}
	in.Lookup = func(context.Context, string, string, string, string) (map[string]any, error) { return nil, rejection }
	_, err := Render(t.Context(), chart, in)
	if got, _ := errors.AsType[*fs.PathError](err); got != rejection || errors.Is(err, ErrTemplate) {
		t.Errorf("a rejected lookup gave %v", err)
	}
}

func TestDocuments(t *testing.T) {
	result := must(Render(t.Context(), tree{"templates/a.yaml": `# only a comment
---
---
{apiVersion: v1, kind: List, items: null}
---
{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}, big: 9007199254740993, none: null}]}
---apiVersion: v1
kind: AllowList
metadata: {name: b}
text: |
  last line`}.load(), Input{}))
	expect(t, result.Objects, []Object{
		{"c/templates/a.yaml", &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "big": int64(9007199254740993), "none": nil,
		}}},
		{"c/templates/a.yaml", &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "AllowList", "metadata": map[string]any{"name": "b"}, "text": "last line\n",
		}}},
	})
}

func TestHooks(t *testing.T) {
	hook := func(kind, name, annotations string) string {
		return object(kind, name) + "  annotations: {helm.sh/hook: " + annotations + "}\n"
	}
	result := must(Render(t.Context(), tree{"templates/a.yaml": hook("Job", "b", `"Pre-Install, test,post-upgrade"`) +
		hook("ServiceAccount", "b", "pre-install") +
		hook("Job", "a", `pre-delete, helm.sh/hook-delete-policy: "hook-failed, hook-succeeded"`) +
		hook("Job", "z", "pre-install, helm.sh/hook-weight: -5") +
		hook("Pod", "", "test") + hook("Job", "unknown", "crd-install"),
	}.load(), Input{}))
	var got []string
	for _, h := range result.Hooks {
		got = append(got, fmt.Sprintln(h.Content.GetKind(), h.Content.GetName(), h.Weight, h.Events, h.DeletePolicies))
	}
	expect(t, got, []string{
		"Job z -5 [pre-install] [before-hook-creation]\n",
		"Job a 0 [pre-delete] [hook-failed hook-succeeded]\n",
		"ServiceAccount b 0 [pre-install] [before-hook-creation]\n",
		"Job b 0 [pre-install post-upgrade] [before-hook-creation]\n",
	})
	expect(t, len(result.Objects), 0)
}

func TestRejectionsNameTheCauseAndNoValue(t *testing.T) {
	const secret = "s3cr3t-marker"
	template := func(text string) tree { return tree{"templates/a.yaml": text} }
	schema := func(text string) tree { return tree{"values.schema.json": `{"properties": {"p": ` + text + `}}`} }
	subchart := tree{"charts/db/Chart.yaml": chartYAML("db"), "charts/db/values.schema.json": `{"required": ["size"]}`}
	for name, test := range map[string]struct {
		files  tree
		values string
		err    error
		words  string
	}{
		"syntax":           {template("\n{{ if }}"), "", ErrTemplate, "c/templates/a.yaml:2"},
		"nil":              {template("{{ randAlpha 1 }}\n{{ .Values.a.b }}"), "", ErrTemplate, "a.yaml:2:10"},
		"unknown template": {template(`{{ include "nope" . }}`), "", ErrTemplate, `<include "nope" .>`},
		"recursion":        {template(`{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`), "", ErrTemplate, "nested reference"},
		"required":         {template(`{{ required "set the host" .Values.host }}`), "", ErrTemplate, "set the host"},
		"fail":             {template(`{{ fail (print "bad: " .Values.p) }}`), "", ErrTemplate, "bad: [hidden]"},
		"fail with lookup": {template(`{{ fail ((lookup "v1" "Secret" "" "s").p | b64dec) }}`), "p: x", ErrTemplate, "[hidden]"},
		"range":            {template(`{{ range .Values.p }}{{ end }}`), "", ErrTemplate, "range can't iterate"},
		"tpl syntax":       {template(`{{ tpl .Values.p . }}`), `p: "{{s3cr3t"`, ErrTemplate, "not a valid template"},
		"tpl":              {template(`{{ tpl (upper .Values.q | printf "%s{{ .a.b.c }}") . }}`), "q: " + secret, ErrTemplate, "nil pointer"},
		"bad YAML":         {template("a: b\nc: {{ .Values.p }}: d"), "", ErrTemplate, "a.yaml: document 1 of the output: invalid YAML: line 2"},
		"alias":            {template("a: b\nc: *{{ .Values.p }}"), "", ErrTemplate, "line 2: an alias"},
		"text":             {template("{{ .Values.p }}"), "", ErrTemplate, "not a Kubernetes object"},
		"no kind":          {template("a: b"), "", ErrTemplate, "no kind"},
		"no name":          {template(object("Pod", "a") + object("Pod", "")), "", ErrTemplate, "document 2 of the output: its metadata.name"},
		"library":          {tree{"Chart.yaml": chartYAML("c") + "type: library"}, "", ErrTemplate, "library"},
		"no subchart":      {tree{"Chart.yaml": chartYAML("c") + "dependencies: [{name: db}]"}, "", ErrTemplate, "db, which is missing"},
		"kubeVersion":      {tree{"Chart.yaml": chartYAML("c") + "kubeVersion: <1.10"}, "", ErrKubeVersion, "<1.10"},
		"type":             {schema(`{"type": "integer"}`), "", ErrValues, "p: got string, want integer"},
		"pattern":          {schema(`{"pattern": "^x"}`), "", ErrValues, `p: must match the pattern "^x"`},
		"enum":             {schema(`{"enum": ["a", "b"]}`), "", ErrValues, "'a', 'b'"},
		"bad schema":       {schema(`{"type": 1}`), "", ErrTemplate, "c/values.schema.json"},
		"subchart schema":  {subchart, "", ErrValues, "db: missing property 'size'"},
		"subchart value":   {subchart, "db: " + secret, ErrValues, "db is the name of a subchart"},
		"objects":          {template(`{{ range 5001 }}` + object("Pod", "a") + `{{ end }}`), "", ErrLimit, "5000 objects"},
		"size":             {template(`{{ repeat 68000000 "#" }}`), "", ErrLimit, "64 MiB"},
		"generated":        {template(`{{ range 10001 }}{{ $_ := randAlpha 1 }}{{ end }}`), "", ErrLimit, "generates more"},
	} {
		t.Run(name, func(t *testing.T) {
			in := withValues("p: " + secret + "\n---\n" + test.values)
			in.Lookup = func(context.Context, string, string, string, string) (map[string]any, error) {
				return map[string]any{"p": "czNjcjN0LW1hcmtlcg=="}, nil
			}
			_, err := Render(t.Context(), test.files.load(), in)
			expectError(t, err, test.err, test.words)
			if message := fmt.Sprint(err); strings.Contains(strings.ToLower(message), "s3cr3t") || len(message) > 2*maxMessageBytes {
				t.Errorf("the message shows a value or is too long: %s", message)
			}
		})
	}
}

func TestHelmLogsNoValue(t *testing.T) {
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	chart := tree{
		"Chart.yaml":                 chartYAML("c") + "dependencies: [{name: db, version: 1.0.0, alias: one}]",
		"values.yaml":                "global: {auth: {a: {x: 1}}}\nplain: 1\nmap: {inner: {}}",
		"charts/db/Chart.yaml":       chartYAML("db"),
		"charts/db/templates/a.yaml": configMap("a", "  a: {{ toJson .Values.global.auth | quote }}"),
	}.load()
	result := must(Render(t.Context(), chart, withValues(`
plain: {p: s3cr3t}
map: {inner: s3cr3t}
global: {auth: {b: 2}}
one: {global: {auth: {a: s3cr3t, b: {p: s3cr3t}, c: 3}}}`)))
	expect(t, dataOf(result)["a.a"], `{"a":{"x":1},"b":2,"c":3}`)
	if strings.Contains(logged.String(), "s3cr3t") {
		t.Errorf("Helm logged %s", &logged)
	}
}

func TestSchemaReferences(t *testing.T) {
	rejectAll := filepath.Join(t.TempDir(), "false.json")
	if err := os.WriteFile(rejectAll, []byte("false"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was downloaded") }))
	defer server.Close()
	chart := tree{"values.schema.json": fmt.Sprintf(`{
		"$id": "%[1]s/top.json",
		"$defs": {"n": {"type": "number"}, "s": {"$id": "s.json", "type": "string"}},
		"properties": {
			"file": {"$ref": "file://%[2]s"}, "web": {"$ref": "%[1]s/k8s.json#/definitions/a"}, "near": {"$ref": "other.json"},
			"pointer": {"$ref": "#/$defs/n"}, "byID": {"$ref": "s.json"}
		}}`, server.URL, filepath.ToSlash(rejectAll))}.load()
	must(Render(t.Context(), chart, withValues("{file: 1, web: 1, near: 1, pointer: 1, byID: a}")))
	_, err := Render(t.Context(), chart, withValues("{pointer: a, byID: 1}"))
	expectError(t, err, ErrValues, "byID: got number, want string; pointer: got string, want number")
}

func TestHello(t *testing.T) {
	for version, selectsVersion := range map[string]bool{"1.0.0": true, "1.0.1": false, "1.1.0": false} {
		chart := must(LoadFS(manifests.Charts, "charts/hello/"+version))
		expect(t, chart.Version(), version)
		in := withValues(`message: "<b>\n{{ x }}"`)
		in.Release.Name = "true"
		result := must(Render(t.Context(), chart, in))
		var names []string
		for _, o := range result.Objects {
			names = append(names, o.Content.GetKind()+"/"+o.Content.GetName())
		}
		expect(t, names, []string{"ConfigMap/true", "Deployment/true", "PodDisruptionBudget/true", "Service/true"})
		expect(t, strings.Contains(dataOf(result)["true.index.html"], "&lt;b&gt;\n{{ x }}"), true)
		selector := table(table(table(result.Objects[1].Content.Object, "spec"), "selector"), "matchLabels")
		expect(t, selector["app.kubernetes.io/version"] != nil, selectsVersion)
	}
}

func BenchmarkRenderHello(b *testing.B) {
	chart := must(LoadFS(manifests.Charts, "charts/hello/1.1.0"))
	b.ReportAllocs()
	for b.Loop() {
		must(Render(b.Context(), chart, Input{Release: Release{Name: "web"}}))
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add(configMap("a", "  a: b") + "  annotations: {helm.sh/hook: pre-install}")
	f.Add("{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}}, null, 1]}")
	chart := tree{}.load()
	f.Fuzz(func(t *testing.T, text string) {
		result, err := collect(&Chart{}, chart.helm, map[string]string{"a.yaml": text}, &patcher{})
		if err != nil {
			expectError(t, err, ErrTemplate, "a.yaml")
			return
		}
		for _, o := range result.Objects {
			if o.Content.GetKind() == "" || o.Content.GetName() == "" || !reflect.DeepEqual(o.Content, o.Content.DeepCopy()) {
				t.Errorf("not a usable object: %v", o.Content)
			}
		}
	})
}
