package rbac

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/pkg/render"
)

func (n *Needs) allows(permission kube.Permission) bool {
	return allows(slices.Concat(n.Rules(""), n.Rules(permission.Namespace)), permission)
}

func TestRulesGrantJustWhatWasAskedFor(t *testing.T) {
	var all []kube.Permission
	for i := range 2 * 2 * 2 * 3 * 3 {
		all = append(all, kube.Permission{
			Verb: []string{"get", "list"}[i%2], Group: []string{"", "apps"}[i/2%2], Resource: []string{"a", "b"}[i/4%2],
			Namespace: []string{"", "x", "y"}[i/8%3], Name: []string{"", "m", "n"}[i/24],
		})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var needs Needs
		for range random.IntN(20) {
			needs.grant(all[random.IntN(len(all))])
		}
		asked := slices.Collect(maps.Keys(needs.permissions))
		for _, permission := range all {
			want := slices.ContainsFunc(asked, func(a kube.Permission) bool {
				return a.Verb == permission.Verb && a.Group == permission.Group && a.Resource == permission.Resource &&
					(a.Namespace == "" || a.Namespace == permission.Namespace) && (a.Name == "" || a.Name == permission.Name)
			})
			if needs.allows(permission) != want {
				t.Fatalf("asked for %v, and %v is allowed: %t", asked, permission, !want)
			}
		}
	}
}

func TestWhatAChartNeeds(t *testing.T) {
	const rbac = "rbac.authorization.k8s.io"
	for name, test := range map[string]struct {
		template        string
		allowed, denied []kube.Permission
		warning         string
	}{
		"its own CRD": {
			template: `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: mice.x.dev},
  spec: {group: x.dev, scope: Cluster, names: {kind: Mouse, plural: mice}, versions: [{name: v1}]}}
---
{apiVersion: x.dev/v1, kind: Mouse, metadata: {name: m}}`,
			allowed: []kube.Permission{{Verb: "delete", Group: "x.dev", Resource: "mice", Name: "m"}},
			denied:  []kube.Permission{{Verb: "delete", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: "mice.x.dev"}},
		},
		"an unknown kind": {
			template: "{apiVersion: x.dev/v1, kind: Gateway, metadata: {name: g, namespace: other}}",
			allowed:  []kube.Permission{{Verb: "patch", Group: "x.dev", Resource: "gateways", Namespace: "other"}},
			denied:   []kube.Permission{{Verb: "patch", Group: "x.dev", Resource: "gateways", Namespace: "home"}},
			warning:  "no definition of Gateway.x.dev",
		},
		"its own namespace": {
			template: "{apiVersion: v1, kind: Namespace, metadata: {name: new}}\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: new}}",
			allowed:  []kube.Permission{{Verb: "create", Resource: "configmaps"}},
			warning:  "creates the namespace new",
		},
		"a name that varies": {
			template: "{apiVersion: " + rbac + "/v1, kind: ClusterRole, metadata: {name: r{{ .Release.Revision }} }}",
			allowed:  []kube.Permission{{Verb: "delete", Group: rbac, Resource: "clusterroles", Name: "r7"}},
			denied:   []kube.Permission{{Verb: "escalate", Group: rbac, Resource: "clusterroles", Name: "r1"}},
		},
		"an aggregated role": {
			template: "{apiVersion: " + rbac + "/v1, kind: ClusterRole, metadata: {name: r}, aggregationRule: {clusterRoleSelectors: [{}]}}",
			allowed:  []kube.Permission{{Verb: "escalate", Group: rbac, Resource: "clusterroles", Name: "r"}},
			denied:   []kube.Permission{{Verb: "escalate", Group: rbac, Resource: "clusterroles", Name: "admin"}},
			warning:  "escalate",
		},
		"a lookup on upgrade": {
			template: `{{ if .Release.IsUpgrade }}{{ $_ := lookup "v1" "Secret" "other" "s" }}{{ end }}`,
			allowed:  []kube.Permission{{Verb: "get", Resource: "secrets", Namespace: "other", Name: "s"}},
			denied:   []kube.Permission{{Verb: "get", Resource: "secrets", Namespace: "other", Name: "t"}},
		},
	} {
		chart, err := render.LoadFS(fstest.MapFS{
			"Chart.yaml": {Data: []byte("apiVersion: v2\nname: c\nversion: 1.0.0")}, "templates/all.yaml": {Data: []byte(test.template)},
		}, ".")
		var needs Needs
		if err == nil {
			input := render.Input{Release: render.Release{Name: "r", Namespace: "home"}}
			err = needs.addChart(t.Context(), revision.Drafter{Render: render.Render, Chart: chart, Input: input}, "home")
		}
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, permission := range slices.Concat(test.allowed, test.denied) {
			if want := slices.Contains(test.allowed, permission); needs.allows(permission) != want {
				t.Errorf("%s: %+v is allowed: %t", name, permission, !want)
			}
		}
		if warnings := strings.Join(needs.Warnings, "\n"); !strings.Contains(warnings, test.warning) || (test.warning == "") != (warnings == "") {
			t.Errorf("%s: the warnings are %q", name, warnings)
		}
	}
}
