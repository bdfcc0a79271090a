package render

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"
)

// history renders one release again and again, passing its generated values on.
type history struct {
	t         *testing.T
	generated Generated
}

func (h *history) render(files tree, values string) map[string]string {
	h.t.Helper()
	in := withValues(values)
	in.Generated = maps.Clone(h.generated)
	result, err := Render(h.t.Context(), files.load(), in)
	if err != nil {
		h.t.Fatal(err)
	}
	expect(h.t, in.Generated, h.generated)
	h.generated = result.Generated
	return dataOf(result)
}

func expectDistinct(t *testing.T, data map[string]string) {
	t.Helper()
	if len(slices.Compact(slices.Sorted(maps.Values(data)))) != len(data) {
		t.Errorf("two calls got one value: %v", data)
	}
}

func secretOf(data string) tree {
	return tree{
		"templates/a.yaml": configMap("a", data),
		"templates/_h.tpl": `{{ define "gen" }}{{ randAlpha 16 }}{{ end }}{{ define "manage" }}{{ include "gen" . }}{{ end }}`,
	}
}

func TestEveryGeneratorIsReplayed(t *testing.T) {
	data := `{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey "ca" 1 $key }}`
	calls := []string{
		"randAlpha 16", "randAlphaNum 16", "randAscii 16", "randNumeric 16", "randBytes 16", "randInt 0 1000000000", "uuidv4",
		`shuffle "abcdefghijklmnop"`, "$key", "$ca", `genCA "ca" 1`, `genSelfSignedCert "a" nil nil 1`,
		`genSelfSignedCertWithKey "a" nil nil 1 $key`, `genSignedCert "a" (list "127.0.0.1") (list "a") 1 $ca`,
		`genSignedCertWithKey "a" nil nil 1 $ca $key`, `htpasswd "a" "b"`, `bcrypt "a"`, `encryptAES "a" "b"`, "print now",
	}
	for i, call := range calls {
		data += fmt.Sprintf("\n  k%d: {{ %s | quote }}", i, call)
	}
	h := history{t: t}
	first := h.render(secretOf(data), "")
	expect(t, len(h.generated), len(generators))
	expect(t, h.render(secretOf(data), ""), first)
	expect(t, h.generated.Plausible(), h.generated)

	h.generated = nil
	for key, value := range h.render(secretOf(data), "") {
		if value == first[key] {
			t.Errorf("%s was not renewed", key)
		}
	}
}

func TestAValueThatCouldChangeAManifestIsNotPlausible(t *testing.T) {
	h := history{t: t}
	h.render(secretOf("  a: {{ randAlpha 16 }}\n  b: {{ randAscii 16 | quote }}"), "")
	for value, plausible := range map[string]int{
		"s3cret": 2, "admin:$2a$10$a/b.c": 2,
		`x", admin: "y`: 1, "a: b": 1, `{"Cert": "x\nkind: Role"}`: 1,
		"x\n---\nkind: Role": 0, "x\n---\n": 0, "x\rkind: Role": 0, "{\"x\u0085kind: Role\u0085#\":1}": 0,
	} {
		for key := range h.generated {
			h.generated[key] = value
		}
		if got := h.generated.Plausible(); len(got) != plausible {
			t.Errorf("%q is plausible for %v", value, got)
		}
	}
}

func TestStringsAreStoredAsTheyAre(t *testing.T) {
	h, files := history{t: t}, secretOf("  a: {{ randAlpha 16 }}")
	first := h.render(files, "")
	expect(t, slices.Collect(maps.Values(h.generated)), []string{first["a.a"]})
	for key := range h.generated {
		h.generated[key] = "adopted"
	}
	h.generated["v9/later"] = "kept"
	expect(t, h.render(files, "")["a.a"], "adopted")
	expect(t, h.generated["v9/later"], "kept")
}

// Calls are switched on and off at random, and each must keep its first value.
func TestValuesSurviveEditsOfOtherValues(t *testing.T) {
	calls := []string{
		`{{ randAlpha 16 }}`, `{{ include "gen" $ }}`, `{{ template "manage" $ -}}`, `{{ tpl "{{ randAlpha 16 }}" $ }}`,
		`{{ "" | default (include "manage" (dict "a" (include "gen" $))) }}`,
	}
	var data string
	for i, call := range slices.Repeat(calls, 2) {
		data += fmt.Sprintf("{{ if has %d.0 .Values.picked }}\n  k%d: %s{{ end }}\n", i, i, call)
	}
	files := secretOf(data + `
{{- range .Values.picked }}
  list{{ . }}: {{ include "gen" $ }}
{{- end }}
{{- range $name, $_ := .Values.byName }}
  map{{ $name }}: {{ randAlpha 16 }}
{{- end }}
{{- range .Values.users -}} {{- if not .name }}{{ continue }}{{ end }}
  user{{ .name }}: {{ randAlpha 16 }}
{{- end }}
{{- range list dict dict }}
  {{ randAlpha 16 }}: {{ randAlpha 16 }}
{{- end }}`)
	files["Chart.yaml"] = chartYAML("c") + "dependencies: [{name: db, version: 1.0.0, alias: one}, {name: db, version: 1.0.0, alias: two}]"
	files["charts/db/Chart.yaml"] = chartYAML("db")
	files["charts/db/templates/a.yaml"] = configMap("{{ .Chart.Name }}", `  a: {{ include "gen" . }}`)

	h, seen, random := history{t: t}, map[string]string{}, rand.New(rand.NewPCG(1, 2))
	for range 30 {
		var picked, byName, users string
		for _, i := range random.Perm(10)[:random.IntN(8)] {
			picked, byName, users = picked+fmt.Sprintf("%d,", i), byName+fmt.Sprintf("n%d: 1,", i), users+fmt.Sprintf("{name: n%d},", i)
		}
		for key, value := range h.render(files, fmt.Sprintf("{picked: [%s], byName: {%s}, users: [%s]}", picked, byName, users)) {
			if before, found := seen[key]; found && before != value {
				t.Fatalf("%s changed", key)
			}
			seen[key] = value
		}
	}
	expect(t, len(seen), 10*4+2+2)
	expectDistinct(t, seen)
}

func TestValuesSurviveChartUpgrades(t *testing.T) {
	const a, b = "\n  a: {{ randAlpha 16 }}", "\n  b: {{ randAlpha 16 }}"
	for name, upgraded := range map[string]tree{
		"lines moved":       secretOf("# new\n" + b + a),
		"call added before": secretOf("  c: {{ randAlpha 16 }}" + a + b),
		"reworded":          secretOf("  c: {{ randAlpha 16 }}\n  b: {{ 16 | randAlpha | quote }}\n  a: {{ .Values.a | default (randAlpha 16) }}"),
		"to variables":      secretOf("{{ $b := randAlpha 16 }}{{ $a := randAlpha 16 }}\n  a: {{ $a }}\n  b: {{ $b }}"),
		"to other names":    secretOf("{{ $x := randAlpha 16 }}{{ $y := randAlpha 16 }}\n  a: {{ $x }}\n  b: {{ $y }}"),
		"to a helper":       secretOf("  b: {{ include \"manage\" . }}\n  a: {{ include \"gen\" . }}"),
		"file renamed":      {"templates/new/secret.yaml": configMap("a", b+a)},
		"object added":      {"templates/a.yaml": configMap("new", a+b) + configMap("a", a+b)},
	} {
		t.Run(name, func(t *testing.T) {
			h := history{t: t}
			before := h.render(secretOf(a+b), "")
			after := h.render(upgraded, "")
			expect(t, []string{after["a.a"], after["a.b"]}, []string{before["a.a"], before["a.b"]})
			expectDistinct(t, after)
			expect(t, h.render(upgraded, ""), after)
			expect(t, h.render(secretOf(a+b), ""), before)
		})
	}
}

func TestSkippedValueIsNotGivenToAnotherCall(t *testing.T) {
	h := history{t: t}
	before := h.render(secretOf("  a: {{ randAlpha 16 }}"), "")
	upgraded := secretOf("{{ if .Values.a }}\n  a: {{ randAlpha 16 | quote }}{{ end }}\n  b: {{ randAlpha 16 }}")
	h.render(upgraded, "")
	after := h.render(upgraded, "a: true")
	expect(t, after["a.a"], before["a.a"])
	expectDistinct(t, after)
}

func TestIncludedFileSeesItsOwnValues(t *testing.T) {
	const include = `{{ include (print .Template.BasePath "/a.yaml") . | fromYaml | dig "data" "a" "" }}`
	files := secretOf(`  a: {{ include "gen" . }}`)
	files["templates/b.yaml"] = configMap("b", "  direct: "+include+"\n  tpl: {{ tpl `"+include+"` . }}")
	data := (&history{t: t}).render(files, "")
	expect(t, []string{data["b.direct"], data["b.tpl"]}, []string{data["a.a"], data["a.a"]})
}

func TestValueThatAHelperSharesSurvivesANewFirstCaller(t *testing.T) {
	for _, store := range []string{`{{ $_ := set .Values "p" (randAlpha 16) }}`, `{{ $p := randAlpha 16 }}{{ $_ := set $.Values "p" $p }}`} {
		files := tree{
			"templates/_h.tpl": `{{ define "p" }}{{ if not .Values.p }}` + store + `{{ end }}{{ .Values.p }}{{ end }}`,
			"templates/a.yaml": configMap("a", `  a: {{ include "p" . }}`),
			"templates/z.yaml": "{{ if .Values.z }}" + configMap("z", `  z: {{ include "p" . }}`) + "{{ end }}",
		}
		h := history{t: t}
		password := h.render(files, "")["a.a"]
		expect(t, h.render(files, "z: true"), map[string]string{"a.a": password, "z.z": password})
	}
}

func TestCertificateFollowsItsArguments(t *testing.T) {
	const data = `{{ $key := genPrivateKey "ecdsa" }}{{ $ca := genCAWithKey .Values.ca 1 $key }}
  ca: {{ $ca.Cert | quote }}
  cert: {{ (genSignedCertWithKey "a" nil (list .Values.host) 1 $ca $key).Cert | quote }}`
	h := history{t: t}
	first := h.render(secretOf(data), "{ca: a, host: a}")
	renamed := strings.NewReplacer("$ca", "$authority", "$key", "$pem").Replace(data)
	expect(t, h.render(secretOf(renamed), "{ca: a, host: a}"), first)
	newHost := h.render(secretOf(renamed), "{ca: a, host: b}")
	newCA := h.render(secretOf(renamed), "{ca: b, host: b}")
	expect(t, newHost["a.ca"], first["a.ca"])
	expectDistinct(t, map[string]string{"first": first["a.cert"], "host": newHost["a.cert"], "CA": newCA["a.cert"]})
}

func TestUnusedValuesAreBounded(t *testing.T) {
	files := secretOf("{{ if .Values.a }}\n  a: {{ randAlpha 16 }}{{ end }}{{ range 400 }}{{ $_ := shuffle (print $.Values.round) }}{{ end }}")
	h := history{t: t}
	first := h.render(files, "a: true")
	for round := range 4 {
		h.render(files, fmt.Sprint("round: ", round))
	}
	expect(t, len(h.generated), 400+maxUnused)
	expect(t, h.render(files, "a: true"), first)
}

// FuzzMarks checks that marks change neither a template's lines nor its output.
func FuzzMarks(f *testing.F) {
	for _, seed := range []string{
		`a {{- include "x" . | print "|)}}" -}} b {`,
		"{{ (include (print `)\\` ')') (tpl \"\\\"\" .)) }}{{ . | include \"x\"}}{{ include\n\"x\"\n-1\n-}} ",
		`{{ define "x" -}} {{ uuidv4 }} {{- end }} {{- template "x" -}} {{ template "x" uuidv4}}{{ block "y" . }}{{ end }}`,
		`{{ range $k, $v := . }} {{- /* c */ -}} {{ print uuidv4 }}{{ break }}{{ else }}{{ uuidv4 }}{{ end }}`,
		`{{ range . -}} a {{ if tpl "" . }}{{ else if uuidv4 }}{{ end }}{{ end }}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		index := &siteIndex{known: map[string]bool{}}
		marked, _ := markTemplate(index, "file", source)
		marked = markFile("", "file", marked)
		expect(t, strings.Count(marked, "\n"), strings.Count(source, "\n"))

		echo := func(text string, _ any) string { return text }
		funcs := template.FuncMap{"include": echo, "tpl": echo, "uuidv4": func() string { return "id" }}
		original, err := template.New("file").Funcs(funcs).Parse(source)
		if err != nil {
			return
		}
		newTracker(t.Context(), index, newStore(nil)).addFuncs(funcs)
		for name := range funcs {
			if strings.HasSuffix(name, "uuidv4") {
				funcs[name] = func() string { return "id" }
			}
		}
		rewritten, err := template.New("file").Funcs(funcs).Parse(marked)
		if err != nil {
			t.Fatalf("%s: %v", marked, err)
		}
		var want, got strings.Builder
		// A range over a large number would not end.
		if data := []any{"a", nil}; !largeNumber.MatchString(source) && original.Execute(&want, data) == nil {
			if err := rewritten.Execute(&got, data); err != nil || got.String() != want.String() {
				t.Errorf("%s gave %q, %v; want %q", marked, &got, err, &want)
			}
		}
	})
}

var largeNumber = regexp.MustCompile(`[0-9][0-9a-zA-Z_]{2}`)
