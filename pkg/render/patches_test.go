package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	sigsyaml "sigs.k8s.io/yaml"
)

func TestPatches(t *testing.T) {
	chart := tree{"Chart.yaml": chartYAML("app"), "templates/all.yaml": `
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {tier: front}}, spec: {containers: [{name: a, image: "nginx:1"}, {name: b, image: "nginx-exporter"}]}}
---
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: listed}, data: {port: "80", flag: "yes", text: "a\nb\n"}}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: migrate, annotations: {helm.sh/hook: pre-install}}, spec: {containers: [{name: a, image: nginx}]}}
`}.load()
	for name, c := range map[string]struct{ options, has, lacks, problem string }{
		"a merge by key": {options: `patches: [{patch: "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, tty: true}]}}"}]`,
			has: `{"image":"nginx:1","name":"a","tty":true},{"image":"nginx-exporter"`},
		"text stays text": {options: `patches: [{target: {kind: ConfigMap, namespace: shop}, patch: "- {op: add, path: /data/new, value: '1'}"}]`,
			has: `"data":{"flag":"yes","new":"1","port":"80","text":"a\nb\n"},"kind":"ConfigMap","metadata":{"name":"listed"}}`},
		"a selector": {options: `patches: [{target: {labelSelector: tier=front}, patch: '[{op: add, path: /spec/priority, value: 1}]'}]`,
			has: `"nginx-exporter","name":"b"}],"priority":1`, lacks: `"nginx","name":"a"}],"priority"`},
		"a deletion":      {options: `patches: [{target: {name: "listed|migrate"}, patch: "{kind: Any, metadata: {name: any}, $patch: delete}"}]`, has: `"web"`, lacks: `"migrate"`},
		"images in hooks": {options: `images: [{name: nginx, newName: mirror.test/nginx, newTag: "2"}]`, has: `[{"image":"mirror.test/nginx:2","name":"a"}]`, lacks: `mirror.test/nginx-exporter`},
		"no match":        {options: `patches: [{patch: "{apiVersion: v1, kind: Pod, metadata: {name: we}}"}], images: [{name: redis}]`, problem: "[patches[0] matches nothing that the chart renders images[0] matches"},
		"no target":       {options: `patches: [{patch: "- {op: remove, path: /spec}"}]`, problem: "patches[0]: a JSON patch needs a target"},
		"no YAML":         {options: `patches: [{patch: "{"}]`, problem: "patches[0]: write a list"},
		"a missing field": {options: `patches: [{target: {name: web}, patch: "- {op: remove, path: /spec/absent}"}]`, problem: "patches[0] cannot be applied to Pod web"},
		"a bad target":    {options: `patches: [{target: {name: "("}, patch: "- {op: remove, path: /spec}"}]`, problem: "missing closing"},
	} {
		in := Input{Release: Release{Name: "app", Namespace: "shop"}}
		if err := sigsyaml.UnmarshalStrict([]byte("{"+c.options+"}"), &in.Options); err != nil {
			t.Fatal(err)
		}
		result, err := Render(t.Context(), chart, in)
		got, problem := "", fmt.Sprint(err)
		if err == nil {
			got, problem = string(must(json.Marshal(result))), fmt.Sprint(result.Warnings)
		}
		if !strings.Contains(got, c.has) || (c.lacks != "" && strings.Contains(got, c.lacks)) || !strings.Contains(problem, cmp.Or(c.problem, "[]")) {
			t.Errorf("%s: got %s and %s", name, problem, got)
		}
	}
}

func TestAFlawedTestFailsNoRender(t *testing.T) {
	result := must(Render(t.Context(), tree{"Chart.yaml": chartYAML("app"), "templates/tests.yaml": `
{apiVersion: v1, kind: Pod, metadata: {generateName: a-, annotations: {helm.sh/hook: test}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: both, annotations: {helm.sh/hook: "test-success,post-install"}}}`}.load(), Input{}))
	expect(t, [][]string{result.Tests[0].Events, result.Hooks[0].Events}, [][]string{{"test"}, {"post-install"}})
	expect(t, strings.Contains(result.Untestable, "metadata.name is missing"), true)
}
