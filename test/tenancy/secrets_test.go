package tenancy

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	mark = "xmarkedxvaluex"
	// marked has the characters that each filter escapes in its own way, and a mark on either side of them.
	marked       = mark + ` <"it's"> \ & ` + mark
	markedNumber = "918273645"
)

// traces returns texts of which one is in every spelling of a marked value.
func traces() []string {
	all := []string{mark, strings.ToUpper(mark), markedNumber, "9.18273645"}
	// The middle of an encoding does not depend on what comes before and after.
	for shift := range 5 {
		shifted := []byte(strings.Repeat(" ", shift) + mark)
		in64, in32 := base64.RawStdEncoding.EncodeToString(shifted), base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(shifted)
		all = append(all, in64[8:len(in64)-2], in32[8:len(in32)-2])
	}
	twice := base64.StdEncoding.EncodeToString([]byte(base64.StdEncoding.EncodeToString([]byte(mark))))
	return append(all, twice[:16])
}

// transcript collects all that others can read.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(text)
}

// follow adds every version of the namespace's releases and events.
func (t *transcript) follow(c *harness.Case) {
	for _, list := range []client.ObjectList{&v1alpha1.ChartReleaseList{}, &corev1.EventList{}} {
		changes, err := c.Client.Watch(c.T.Context(), list, client.InNamespace(c.Namespace))
		c.Must(err)
		go func() {
			for change := range changes.ResultChan() {
				fmt.Fprintf(t, "%+v\n", change.Object)
			}
		}()
	}
}

func (t *transcript) check(c *harness.Case, operators ...*harness.Operator) {
	c.T.Helper()
	fmt.Fprintln(t, c.Kubectl("get", "chartreleases,events", "-o=json"))
	for _, operator := range operators {
		fmt.Fprintln(t, operator.Log())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	text := t.text.String()
	for _, trace := range traces() {
		if at := strings.Index(text, trace); at >= 0 {
			c.T.Errorf("a marked value shows: …%s…", text[max(at-300, 0):min(at+200, len(text))])
		}
	}
}

func plant(c *harness.Case) *transcript {
	values, err := yaml.Marshal(map[string]any{"password": marked, "pin": 918273645, "nested": map[string]string{"token": mark}})
	c.Must(err)
	putSecret(c, "values", map[string]string{"values.yaml": string(values), "password": marked})
	seen := &transcript{}
	seen.follow(c)
	return seen
}

const fromSecret = "valuesFrom: [{kind: Secret, name: values}]"

// rejectedFor is an object that the API server rejects, quoting the value of an expression.
func rejectedFor(expression string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  labels:\n    a: {{ print \"! \" (" + expression + ") | quote }}\n"
}

func TestSecretValuesStayHiddenAfterFilters(t *testing.T) {
	c := begin(t)
	seen := plant(c)
	filters := []string{
		"toString", "quote", "squote", "toJson", "toYaml", "b64enc", "b32enc", "upper", "urlquery", "html", "trunc 16",
		"b64enc | b64enc", "quote | b64enc", "toJson | quote", `printf "user:%s" | b64enc`, `dict "auth" | toJson | b64enc`,
	}
	var trees []fs.FS
	for i, filter := range filters {
		expression := ".Values.password | " + filter
		trees = append(trees, harness.Chart(fmt.Sprint("server-", i), "1.0.0", rejectedFor(expression)),
			harness.Chart(fmt.Sprint("template-", i), "1.0.0", `{{ fail (print "bad: " (`+expression+`)) }}`))
	}
	operator := tenant(c, trees...)
	for i := range filters {
		for _, name := range []string{fmt.Sprint("server-", i), fmt.Sprint("template-", i)} {
			c.Release(name, "chart: {name: "+name+"}, "+fromSecret)
		}
	}
	for i := range filters {
		c.Stalled(fmt.Sprint("server-", i), v1alpha1.ReasonObjectRefused, "Invalid value", "***")
		c.Stalled(fmt.Sprint("template-", i), v1alpha1.ReasonRenderFailed, "bad: ")
	}
	seen.check(c, operator)
}

func TestSecretValuesStayHiddenOnEveryPath(t *testing.T) {
	c := begin(t)
	seen := plant(c)
	defer log.SetOutput(log.Writer())
	log.SetOutput(seen) // Helm warns there.
	putSecret(c, "broken", map[string]string{"values.yaml": "a: [" + mark + "\n" + mark + ": *" + mark})
	putSecret(c, "repository", map[string]string{"username": "team", "password": mark})
	putSecret(c, "remote", map[string]string{"kubeconfig": "users: " + mark})
	echo := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))

	one := func(template string) map[string]string { return map[string]string{"templates/all.yaml": template} }
	paths := map[string]struct {
		files        map[string]string
		spec, reason string
	}{
		"schema": {map[string]string{"values.schema.json": `{"properties": {"password": {"pattern": "^a$"}, "pin": {"maximum": 1}, "nested": {"enum": [1]}}}`}, fromSecret, v1alpha1.ReasonInvalidValues},
		"syntax": {one(""), "valuesFrom: [{kind: Secret, name: broken}]", v1alpha1.ReasonInvalidValues},
		"yaml":   {one("a: b: {{ .Values.password }}"), fromSecret, v1alpha1.ReasonRenderFailed},
		"tpl":    {one(`{{ tpl (print "{{ " .Values.password) . }}`), fromSecret, v1alpha1.ReasonRenderFailed},
		"range":  {one("{{ range .Values.password }}{{ end }}"), fromSecret, v1alpha1.ReasonRenderFailed},
		"number": {one("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: {{ int .Values.pin }} }]}}"), fromSecret, v1alpha1.ReasonObjectRefused},
		"type":   {one("{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {ports: {{ toJson .Values.nested }} }}"), fromSecret, v1alpha1.ReasonObjectRefused},
		"lookup": {one(rejectedFor(`(lookup "v1" "Secret" .Release.Namespace "values").data.password | b64dec`)), "", v1alpha1.ReasonObjectRefused},
		"generated": {
			one(`{{ $p := print (randAlpha 8) "` + mark + `" }}` + "\napiVersion: v1\nkind: Secret\nmetadata: {name: made}\nstringData: {a: {{ $p }} }\n---\n" + rejectedFor("$p")),
			"", v1alpha1.ReasonObjectRefused,
		},
		"hook":   {one(strings.Replace(rejectedFor(".Values.password"), "name: a", "name: a\n  annotations: {helm.sh/hook: pre-install}", 1)), fromSecret, v1alpha1.ReasonObjectRefused},
		"tables": {map[string]string{"values.yaml": "password: {a: b}\nnested: text", "templates/all.yaml": `{{ fail "no" }}`}, fromSecret, v1alpha1.ReasonRenderFailed},
	}
	var trees []fs.FS
	for name, path := range paths {
		trees = append(trees, harness.ChartOf(name, "1.0.0", path.files))
	}
	first := tenant(c, trees...)
	for name, path := range paths {
		c.Release(name, "chart: {name: "+name+"}, "+path.spec)
	}
	c.Release("repository", "chart: {name: a, repository: "+strconv.Quote(echo)+", secretRef: {name: repository}}")
	c.Release("remote", "chart: {name: hello}, target: {kubeconfigSecretRef: {name: remote}}")
	c.Stalled("repository", v1alpha1.ReasonSourceRefused)
	c.Stalled("remote", v1alpha1.ReasonInvalidKubeconfig)
	for name, path := range paths {
		c.Stalled(name, path.reason)
	}

	// A later pass has only the stored revision: it renders nothing, and looks nothing up.
	first.Stop()
	putSecret(c, "values", map[string]string{"values.yaml": "[not a map]"})
	second := tenant(c, trees...)
	c.Edit("test", "lookup", &v1alpha1.ChartRelease{}, "spec: {timeout: 1h}")
	c.Stalled("lookup", v1alpha1.ReasonObjectRefused, "***")
	c.Edit("test", "number", &v1alpha1.ChartRelease{}, "spec: {timeout: 1ms}")
	c.Await("number", "to fail for its port", func(release *v1alpha1.ChartRelease) error {
		if failure := release.Status.History[0].Failure; failure == nil || !strings.Contains(failure.Message, "port") {
			return fmt.Errorf("its failure is %+v", failure)
		}
		return nil
	})
	seen.check(c, first, second)
}

func TestSecretValuesStayHiddenInDriftAndRecreation(t *testing.T) {
	c := begin(t)
	seen := plant(c)
	operator := tenant(c, harness.Chart("app", "1.0.0", `
apiVersion: v1
kind: Secret
metadata: {name: login}
type: example.com/{{ .Values.type }}
stringData: {password: {{ quote .Values.password }} }`))
	c.Deploy("app", "chart: {name: app}, values: {type: a}, "+fromSecret)
	c.Edit("other", "login", &corev1.Secret{}, "stringData: {password: other-"+mark+"}")
	c.Event("DriftRepaired", "data.password")
	c.Deploy("app", "chart: {name: app}, values: {type: b}, recreate: {allow: [{kind: Secret, name: login}]}, drift: {policy: Report}, "+fromSecret)
	c.Event("Recreating", "Secret")
	c.Edit("other", "login", &corev1.Secret{}, "stringData: {password: other-"+mark+"}")
	c.Condition("app", v1alpha1.ConditionDrifted, v1alpha1.ReasonDriftDetected, "data.password")
	seen.check(c, operator)
}
