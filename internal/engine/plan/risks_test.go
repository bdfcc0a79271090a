package plan

import (
	"strings"
	"testing"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
)

func TestRisks(t *testing.T) {
	step := func(action Action, kind, live, next string) *Step {
		head := "metadata: {name: db}, apiVersion: apps/v1, kind: " + kind + ", "
		if strings.Contains(kind, "Role") {
			head = strings.Replace(head, "apps", "rbac.authorization.k8s.io", 1)
		}
		intent := parse(t, head+next)
		encoded, err := manifest.Encode("", intent)
		if err != nil {
			t.Fatal(err)
		}
		s := &Step{Object: encoded, Action: action, Intent: intent}
		if live != "" {
			s.Live = parse(t, head+live)
		}
		return s
	}
	running := func(image, more string) string {
		return "spec: {template: {spec: {containers: [{name: main, image: '" + image + "'}]}}, " + more + "}"
	}
	const claims, read = "volumeClaimTemplates: [{}]", "{apiGroups: [''], resources: [pods], verbs: [get, list]}"
	binding := func(role, subjects string) string {
		return "roleRef: {kind: Role, name: " + role + "}, subjects: [" + subjects + "]"
	}
	app := func(version string) v1alpha1.ObservedState {
		return v1alpha1.ObservedState{Version: "1.0.0", AppVersion: version}
	}
	only := func(s *Step) Upgrade { return Upgrade{Steps: []*Step{s}} }
	role := []manifest.Object{step(Create, "Role", "", "rules: ["+read+"]").Object}
	database := []*Step{step(Keep, "StatefulSet", "", running("postgres", claims))}

	for name, c := range map[string]struct {
		upgrade Upgrade
		want    v1alpha1.RiskType
	}{
		"a minor version":           {Upgrade{From: v1alpha1.ObservedState{Version: "1.0.0"}, To: v1alpha1.ObservedState{Version: "v1.9.0"}}, ""},
		"a major version":           {Upgrade{From: v1alpha1.ObservedState{Version: "9.0.0"}, To: v1alpha1.ObservedState{Version: "10.0.0"}}, v1alpha1.RiskMajorVersion},
		"a major app without PVCs":  {Upgrade{From: app("16.4"), To: app("17.0")}, ""},
		"a major app with PVCs":     {Upgrade{From: app("16.4"), To: app("17.0"), Steps: database}, v1alpha1.RiskMajorAppVersion},
		"an app without a version":  {Upgrade{From: app("latest"), To: app("3fa2c1"), Steps: database}, ""},
		"a major image with PVCs":   {only(step(Update, "StatefulSet", running("db:5000/pg:16-alpine", claims), running("db:5000/pg:17.1@sha256:0", claims))), v1alpha1.RiskMajorAppVersion},
		"a minor image with PVCs":   {only(step(Update, "StatefulSet", running("pg:16.1", claims), running("pg:16.2", claims))), ""},
		"a major image without":     {only(step(Update, "Deployment", running("pg:16", ""), running("pg:17", ""))), ""},
		"a renamed container":       {only(step(Update, "StatefulSet", running("pg:16", claims), strings.Replace(running("pg:17", claims), "main", "db", 1))), v1alpha1.RiskMajorAppVersion},
		"a hook with a new role":    {Upgrade{Hooks: role}, v1alpha1.RiskWiderRBAC},
		"a hook with its role":      {Upgrade{Hooks: role, FormerHooks: role}, ""},
		"a recreate":                {only(step(Recreate, "Deployment", "spec: {}", "spec: {}")), v1alpha1.RiskRecreate},
		"a gap":                     {only(&Step{Action: Create, Gap: "its volume has one writer"}), v1alpha1.RiskGap},
		"a pruned Secret":           {Upgrade{Pruned: []object.Ref{object.NewRef(object.Secret, "a", "b")}}, v1alpha1.RiskPrune},
		"a pruned workload":         {Upgrade{Pruned: []object.Ref{object.NewRef(object.DaemonSet, "a", "b")}}, v1alpha1.RiskPrune},
		"a pruned ConfigMap":        {Upgrade{Pruned: []object.Ref{object.NewRef(object.ConfigMap, "a", "b")}}, ""},
		"a new role":                {only(step(Create, "Role", "", "rules: ["+read+"]")), v1alpha1.RiskWiderRBAC},
		"a narrower role":           {only(step(Update, "Role", "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]", "rules: ["+read+"]")), ""},
		"a wider role":              {only(step(Update, "ClusterRole", "rules: ["+read+"]", "rules: [{apiGroups: [''], resources: [pods], verbs: ['*']}]")), v1alpha1.RiskWiderRBAC},
		"a binding with one more":   {only(step(Update, "RoleBinding", binding("a", "{name: x}"), binding("a", "{name: x}, {name: z}"))), v1alpha1.RiskWiderRBAC},
		"a binding with one fewer":  {only(step(Update, "RoleBinding", binding("a", "{name: x}, {name: z}"), binding("a", "{name: x}"))), ""},
		"a binding of another role": {only(step(Update, "RoleBinding", binding("a", "{name: x}"), binding("b", "{name: x}"))), v1alpha1.RiskWiderRBAC},
	} {
		var got v1alpha1.RiskType
		for _, risk := range c.upgrade.Risks() {
			got += risk.Type
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %q", name, c.upgrade.Risks(), c.want)
		}
	}
}
