package plan

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parse(t *testing.T, content string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+content+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestDiff(t *testing.T) {
	clean := strings.NewReplacer("hunter22", mask, "987654", mask).Replace
	for name, test := range map[string]struct {
		live, next, previous string
		secret               bool
		want                 string
	}{
		"bookkeeping":     {live: "status: {a: 1}, metadata: {generation: 1}", next: "status: {a: 2}, metadata: {generation: 2}"},
		"items by name":   {live: "env: [{name: A, value: a}]", next: "env: [{name: B}, {name: A, value: b}]", want: `env.A.value "a">"b"; env.B.name >"B"`},
		"list of scalars": {live: "args: [a]", next: "args: [b, a]", want: `args ["a"]>["b","a"]`},
		"subtree":         {live: "a: {b: {c: 1}}", next: "", want: `a {"b":{"c":1}}>`},
		"type":            {live: "port: 80", next: "port: http", want: `port 80>"http"`},
		"defaults stay":   {live: "a: 1, dns: First, gone: 1", next: "a: 2", previous: "a: 1, gone: 1", want: "a 1>2; gone 1>"},
		"spellings":       {live: "limits: {cpu: 500m, memory: 1Gi}", next: "limits: {cpu: 0.5, memory: 1024Mi}, host: false, list: []", previous: "a: 1"},
		"no quantity":     {live: "labels: {version: '1'}", next: "labels: {version: '1.0'}", previous: "a: 1", want: `labels.version "1">"1.0"`},
		"short secret":    {live: "data: {a: x}, type: a", next: "data: {a: z, b: w}, type: b", secret: true, want: `data.a "***">"***"; data.b >"***"; type "a">"b"`},
		"rotated secret":  {live: "url: 'db://u:forgotten@h'", next: "url: 'db://u:hunter22@h'", want: `url "***">"db://u:***@h"`},
		"nested secrets":  {next: "a: {b: [hunter22, 987654]}", want: `a >{"b":["***","***"]}`},
	} {
		d := differ{clean: clean, secret: test.secret}
		found := d.exact(parse(t, test.live), parse(t, test.next))
		if test.previous != "" {
			found = d.intended(parse(t, test.live), parse(t, test.next), parse(t, test.previous))
		}
		var got []string
		for _, field := range found {
			got = append(got, fmt.Sprintf("%s %s>%s", field.Path, field.From, field.To))
		}
		if strings.Join(got, "; ") != test.want {
			t.Errorf("%s: got %q, want %s", name, got, test.want)
		}
	}
}

func TestTheConnectionCannotWrite(t *testing.T) {
	for request, allowed := range map[string]bool{
		"GET /api/v1/secrets": true, "PATCH /api/v1/namespaces/a?dryRun=All": true, "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews": true,
		"PATCH /api/v1/namespaces/a": false, "DELETE /api/v1/namespaces/a": false, "POST /apis/rbac.authorization.k8s.io/v1/clusterroles": false,
	} {
		sent := false
		method, path, _ := strings.Cut(request, " ")
		next := roundTripper(func(*http.Request) (*http.Response, error) { sent = true; return nil, nil })
		if _, err := readOnly(next).RoundTrip(httptest.NewRequest(method, path, nil)); sent != allowed || (err == nil) != allowed { //nolint:bodyclose // There is no response.
			t.Errorf("%s: sent is %t, and the error %v", request, sent, err)
		}
	}
}
