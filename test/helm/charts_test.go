package helm

import (
	"encoding/base64"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestSubcharts(t *testing.T) {
	c := begin(t)
	run(c, harness.ChartOf("app", "1.0.0", map[string]string{
		"Chart.yaml": `apiVersion: v2
name: app
version: 1.0.0
dependencies:
- {name: part, version: 1.0.0, alias: left, condition: left.enabled}
- {name: part, version: 1.0.0, alias: right, tags: [extras]}
- {name: lib, version: 1.0.0}`,
		"values.yaml":                     "{global: {region: north}, left: {enabled: true, size: 1}, tags: {extras: false}}",
		"motd.txt":                        "hello",
		"templates/all.yaml":              configMap("top", `motd: {{ .Files.Get "motd.txt" }}, helper: {{ include "lib.name" . }}`),
		"charts/part/Chart.yaml":          "{apiVersion: v2, name: part, version: 1.0.0}",
		"charts/part/values.yaml":         "size: 9",
		"charts/part/templates/all.yaml":  configMap("{{ .Chart.Name }} ", `region: {{ .Values.global.region }}, size: "{{ .Values.size }}"`),
		"charts/lib/Chart.yaml":           "{apiVersion: v2, name: lib, version: 1.0.0, type: library}",
		"charts/lib/templates/_names.tpl": `{{ define "lib.name" }}{{ .Release.Name }}-lib{{ end }}`,
	}))
	c.Deploy("app", app("1.0.0", ""))
	equal(c, "the top chart", data(c, "top"), map[string]string{"motd": "hello", "helper": "app-lib"})
	equal(c, "the first alias", data(c, "left"), map[string]string{"region": "north", "size": "1"})
	c.Must(c.Absent("right", &corev1.ConfigMap{}))

	c.Deploy("app", app("1.0.0", "global: {region: south}, left: {enabled: false}, tags: {extras: true}"))
	equal(c, "the second alias", data(c, "right"), map[string]string{"region": "south", "size": "9"})
	c.Must(c.Absent("left", &corev1.ConfigMap{}))
}

func TestSchemaAndKubeVersion(t *testing.T) {
	c := begin(t)
	settings := configMap("settings", `size: "{{ .Values.size }}"`)
	run(c,
		harness.ChartOf("app", "1.0.0", map[string]string{
			"values.schema.json": `{"properties": {"size": {"type": "integer"}}}`, "templates/all.yaml": settings,
		}),
		harness.ChartOf("app", "2.0.0", map[string]string{
			"Chart.yaml": `{apiVersion: v2, name: app, version: 2.0.0, kubeVersion: "<1.20"}`, "templates/all.yaml": settings,
		}))
	c.Deploy("app", app("1.0.0", "size: 1"))
	c.Release("app", app("1.0.0", "size: large"))
	c.Stalled("app", v1alpha1.ReasonInvalidValues, "size", "integer")
	c.Release("app", app("2.0.0", "size: 2"))
	c.Stalled("app", v1alpha1.ReasonRenderFailed, "requires Kubernetes <1.20")
	equal(c, "the running release", data(c, "settings")["size"], "1")
}

func TestReleaseAndNotes(t *testing.T) {
	c := begin(t)
	o := run(c, harness.ChartOf("app", "1.0.0", map[string]string{
		"templates/all.yaml":  configMap("facts", `seen: "{{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Release.Revision }}", a: "{{ .Values.a }}"`),
		"templates/NOTES.txt": "Visit {{ .Values.host }}.",
	}))
	notes := func() string {
		secret := c.Kubectl("get", "chartrelease", "app", "-o", "jsonpath={.status.history[0].secret}")
		return c.Kubectl("get", "secret", secret, "-o", "go-template={{.data.notes | base64decode}}")
	}
	c.Deploy("app", app("1.0.0", "a: 1, host: north"))
	equal(c, "the install", data(c, "facts")["seen"], "true false 1")
	equal(c, "the notes", notes(), "Visit north.")
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", "a: 2, host: north"))
	equal(c, "the upgrade", data(c, "facts")["seen"], "false true 2")
	c.Deploy("app", app("1.0.0", "a: 2, host: north, unused: 1"))
	equal(c, "an edit that renders the same", data(c, "facts")["seen"], "false true 2")
	c.Deploy("app", app("1.0.0", "a: 2, host: south"))
	equal(c, "the notes after an edit that changes only them", notes(), "Visit south.")
}

func TestListsEmptyDocumentsAndKeep(t *testing.T) {
	c := begin(t)
	kept := func(name, policy string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", annotations: {helm.sh/resource-policy: " + policy + "}}}"
	}
	install(c, "all: true", "", "# nothing", when(".Values.all", kept("dropped", "keep")), kept("last", `" Keep"`), `
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: one}}
`+when(".Values.all", "- {apiVersion: v1, kind: ConfigMap, metadata: {name: two}}"))
	c.Must(c.Read("two", &corev1.ConfigMap{}))

	c.Deploy("app", app("1.0.0", "all: false"))
	c.Must(c.Absent("two", &corev1.ConfigMap{}))
	c.Uninstall("app")
	c.Must(c.Absent("one", &corev1.ConfigMap{}))
	c.Must(c.Read("dropped", &corev1.ConfigMap{}))
	c.Must(c.Read("last", &corev1.ConfigMap{}))
}

func TestLookup(t *testing.T) {
	c := begin(t)
	c.Apply(configMap("outside", "colour: red"))
	o := install(c, "a: 1",
		configMap("found", `a: "{{ .Values.a }}",
  colour: {{ (lookup "v1" "ConfigMap" .Release.Namespace "outside").data.colour }},
  nodes: "{{ len (lookup "v1" "Node" "" "").items }}",
  missing: "{{ len (lookup "v1" "ConfigMap" .Release.Namespace "missing") }}{{ len (lookup "no.such.test/v1" "Thing" "" "") }}"`),
		// Many charts make an object only if it is not there. Helm deletes it at the next upgrade.
		when(`not (lookup "v1" "ConfigMap" .Release.Namespace "once")`, configMap("once", "")))
	equal(c, "what lookup found", data(c, "found"), map[string]string{"a": "1", "colour": "red", "nodes": "3", "missing": "00"})
	o.upgradeWritesNothing()

	c.Apply(configMap("outside", "colour: blue"))
	c.Deploy("app", app("1.0.0", "a: 2"))
	equal(c, "what the next render found", data(c, "found")["colour"], "blue")
}

const generatedSecret = `{{ $ca := genCA "ca" 365 }}{{ $cert := genSignedCert "web" nil (list (.Values.host | default "web")) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: made}
stringData:
  {{ if .Values.extra }}extra: {{ randAlphaNum 16 | quote }}{{ end }}
  password: {{ randAlphaNum 16 | quote }}
  id: {{ uuidv4 }}
  login: {{ htpasswd "me" "word" | quote }}
  time: {{ now | date "15:04:05.000000" | quote }}
  key: {{ genPrivateKey "ecdsa" | quote }}
data:
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}`

func TestGeneratedValues(t *testing.T) {
	c := begin(t)
	o := install(c, "", generatedSecret)
	first := secretData(c, "made")
	o.upgradeWritesNothing()

	c.Deploy("app", app("1.0.0", "extra: true"))
	second := secretData(c, "made")
	edited := maps.Clone(second)
	delete(edited, "extra")
	equal(c, "the values after an edit", edited, first)

	annotate(c, v1alpha1.AnnotationRenewGenerated, "1")
	awaitRevision(c, 3)
	for key, value := range secretData(c, "made") {
		if value == second[key] {
			t.Errorf("%s was not renewed", key)
		}
	}
	o.upgradeWritesNothing()
}

func TestValuesFrom(t *testing.T) {
	c := begin(t)
	run(c, harness.ChartOf("app", "1.0.0", map[string]string{
		"Chart.yaml":         "\ufeffapiVersion: v2\r\nname: app\r\nversion: 1.0.0\r\n",
		"values.yaml":        "\ufefflimits: {cpu: 1, memory: 2, disk: 3}\r\n",
		"templates/all.yaml": "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: seen}\r\ndata:\r\n  all: {{ toJson .Values | quote }}\r\n  big: '{{ .Values.big }} {{ int64 .Values.big }}'\r\n",
	}))
	saveSecret := func(text string) {
		c.Apply("{apiVersion: v1, kind: Secret, metadata: {name: second}, data: {own.yaml: '" + base64.StdEncoding.EncodeToString([]byte(text)) + "'}}")
	}
	c.Release("app", app("1.0.0", "c: inline, limits: {disk: null}",
		"valuesFrom: [{kind: ConfigMap, name: first}, {kind: Secret, name: second, key: own.yaml}, {kind: ConfigMap, name: later, optional: true}]"))
	c.Stalled("app", v1alpha1.ReasonReferenceNotFound, "ConfigMap", "first")

	c.Apply(configMap("first", `values.yaml: "\ufeffa: &word one\r\nb: *word\r\nc: first\r\nbig: 12345678\r\nlimits: {cpu: null}\r\n"`))
	saveSecret("# only a comment\n")
	c.Ready("app")
	equal(c, "the values", data(c, "seen"), map[string]string{
		"all": `{"a":"one","b":"one","big":12345678,"c":"inline","limits":{"memory":2}}`, "big": "1.2345678e+07 12345678",
	})

	saveSecret("b: two")
	awaitData(c, "seen", "all", `{"a":"one","b":"two","big":12345678,"c":"inline","limits":{"memory":2}}`)
	c.Apply(configMap("later", `values.yaml: "b: three"`))
	awaitData(c, "seen", "all", `{"a":"one","b":"three","big":12345678,"c":"inline","limits":{"memory":2}}`)

	saveSecret("a: 1\n\tb: 2")
	c.Stalled("app", v1alpha1.ReasonInvalidValues, "key own.yaml of Secret", "line 2")
	c.Delete("seen", &corev1.ConfigMap{})
	awaitData(c, "seen", "big", "1.2345678e+07 12345678")
}
