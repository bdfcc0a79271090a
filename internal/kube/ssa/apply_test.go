package ssa

import (
	"cmp"
	"errors"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	deployment     = "apiVersion: apps/v1, kind: Deployment"
	configMap      = "apiVersion: v1, kind: ConfigMap"
	secret         = "apiVersion: v1, kind: Secret"
	serviceAccount = "apiVersion: v1, kind: ServiceAccount"
	apiService     = "apiVersion: apiregistration.k8s.io/v1, kind: APIService"
	custom         = "apiVersion: refit.test/v1, kind: Widget"
)

// parse returns an object with managers, each written as "NAME: SET" or "NAME/SUBRESOURCE: SET" with the set in flow style.
func parse(t *testing.T, kind, rest string, managers ...string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+kind+", "+rest+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	for _, manager := range managers {
		name, set, _ := strings.Cut(manager, ": ")
		name, subresource, _ := strings.Cut(name, "/")
		raw, err := yaml.ToJSON([]byte("# YAML\n" + set))
		if err != nil {
			t.Fatal(err)
		}
		obj.SetManagedFields(append(obj.GetManagedFields(), metav1.ManagedFieldsEntry{
			Manager: name, Subresource: subresource, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(string(raw)),
		}))
	}
	return obj
}

func TestReplicas(t *testing.T) {
	const absent = ""
	for _, test := range []struct {
		name, kind, previous, chart, manager string
		scaling                              Scaling
		want                                 string
	}{
		{name: "changed by the chart", previous: "5", chart: "2", manager: "refit", want: "2"},
		{name: "dropped by the chart", previous: "5", manager: "refit", want: "5"},
		{name: "dropped, and scaled since", manager: "hpa/scale", want: absent},
		{name: "dropped from a custom resource", kind: custom, manager: "refit", want: absent},
		{name: "dropped from a custom resource with an autoscaler", kind: custom, manager: "refit", scaling: Scaled, want: "5"},
		{name: "scaled by a person", chart: "2", manager: "kubectl/scale", want: "2"},
		{name: "scaled by a controller", chart: "2", manager: "scaler/scale", want: absent},
		{name: "scaled by a controller, then changed", previous: "1", chart: "2", manager: "scaler/scale", want: "2"},
		{name: "changed under an autoscaler", previous: "1", chart: "2", manager: "hpa/scale", scaling: Scaled, want: absent},
		{name: "changed under an idle autoscaler", previous: "5", chart: "2", manager: "refit", scaling: Scaled, want: "5"},
		{name: "turned off under an idle autoscaler", previous: "5", chart: "0", manager: "refit", scaling: Scaled, want: "0"},
		{name: "its autoscaler is dropped", chart: "2", manager: "hpa/scale", scaling: ScalingEnds, want: "2"},
	} {
		counted := func(count string, managers ...string) *unstructured.Unstructured {
			if count != absent {
				count = "replicas: " + count
			}
			return parse(t, cmp.Or(test.kind, deployment), "spec: {"+count+"}", managers...)
		}
		yield, intent := Yield{Scaling: func() Scaling { return test.scaling }}, counted(test.chart)
		if test.previous != absent {
			yield.Previous = counted(test.previous)
		}
		if yield.To(intent, counted("5", test.manager+": {f:spec: {f:replicas: {}}}")); !reflect.DeepEqual(intent, counted(test.want)) {
			t.Errorf("%s: got %v, want %q", test.name, intent.Object["spec"], test.want)
		}
	}
}

func TestYield(t *testing.T) {
	const (
		bundle = ": {f:spec: {f:caBundle: {}}}"
		keyA   = ": {f:data: {f:a: {}}}"
		keyCA  = ": {f:data: {f:ca.crt: {}}}"
		pull   = ": {f:imagePullSecrets: {}}"
	)
	for _, test := range []struct{ name, kind, ignore, previous, chart, live, manager, want string }{
		{name: "an injected bundle", kind: apiService, chart: "spec: {caBundle: p}", live: "spec: {caBundle: q}", manager: "injector" + bundle, want: "spec: {}"},
		{name: "a bundle from a Job", kind: apiService, chart: "spec: {caBundle: p}", live: "spec: {caBundle: q}", manager: "kubectl-patch" + bundle, want: "spec: {}"},
		{name: "a bundle from Helm", kind: apiService, chart: "spec: {caBundle: p}", live: "spec: {caBundle: q}", manager: "helm" + bundle},
		{name: "a bundle that the chart changes", kind: apiService, previous: "spec: {caBundle: o}", chart: "spec: {caBundle: p}", live: "spec: {caBundle: q}", manager: "injector" + bundle},
		{name: "an empty key filled in", kind: secret, chart: `data: {a: ""}`, live: "data: {a: q}", manager: "issuer" + keyA, want: "data: {}"},
		{name: "a key with a value", kind: secret, chart: "data: {a: p}", live: "data: {a: q}", manager: "issuer" + keyA},
		{name: "an empty setting that a script edits", kind: configMap, chart: `data: {a: ""}`, live: "data: {a: q}", manager: "python" + keyA},
		{name: "an empty certificate that is injected", kind: configMap, chart: `data: {ca.crt: ""}`, live: "data: {ca.crt: q}", manager: "injector" + keyCA, want: "data: {}"},
		{name: "an empty certificate that a person edits", kind: configMap, chart: `data: {ca.crt: ""}`, live: "data: {ca.crt: q}", manager: "kubectl-edit" + keyCA},
		{name: "the chart's certificate", kind: configMap, chart: "data: {ca.crt: p}", live: "data: {ca.crt: q}", manager: "injector" + keyCA},
		{name: "ignored and theirs", kind: configMap, ignore: "/data/a", chart: "data: {a: p}", live: "data: {a: q}", manager: "other" + keyA, want: "data: {}"},
		{name: "ignored and ours", kind: configMap, ignore: "/data/*", chart: "data: {a: p}", live: "data: {a: q}", manager: "refit" + keyA, want: "data: {a: q}"},
		{name: "ignored and removed", kind: configMap, ignore: "/data/a", chart: "data: {a: p}", manager: "refit: {}", want: "data: {}"},
		{name: "ignored and new", kind: configMap, ignore: "/data/a", previous: "data: {}", chart: "data: {a: p}", manager: "refit: {}"},
		{name: "ignored in a removed item", kind: custom, ignore: "/items/*/image", chart: "items: [{name: a, image: p}]", manager: "refit: {}"},
		{name: "ignored, but a handover's", kind: configMap, ignore: "/data/a", chart: "data: {a: p}", live: "data: {a: q}", manager: fields.PatchManager + keyA},
		{
			name: "pull secrets", kind: serviceAccount, previous: "imagePullSecrets: [{name: old}]", chart: "imagePullSecrets: [{name: new}]",
			live: "imagePullSecrets: [{name: old}, {name: theirs}]", manager: "injector" + pull, want: "imagePullSecrets: [{name: theirs}, {name: new}]",
		},
		{name: "pull secrets that the chart never had", kind: serviceAccount, live: "imagePullSecrets: [{name: theirs}]", manager: "injector" + pull},
	} {
		yield, intent := Yield{}, parse(t, test.kind, test.chart)
		if test.previous != "" {
			yield.Previous = parse(t, test.kind, test.previous)
		}
		if test.ignore != "" {
			yield.Ignore = []v1alpha1.IgnoreRule{{Paths: []string{test.ignore}}}
		}
		yield.To(intent, parse(t, test.kind, test.live, test.manager))
		if want := parse(t, test.kind, cmp.Or(test.want, test.chart)); !reflect.DeepEqual(intent, want) {
			t.Errorf("%s: got %v, want %v", test.name, intent, want)
		}
	}
}

func TestIgnoredPaths(t *testing.T) {
	rules := []v1alpha1.IgnoreRule{
		{Paths: []string{"/all"}}, {Kind: "Secret", Paths: []string{"/kind"}}, {Kind: "Secret", Name: "b", Paths: []string{"/other"}}, {Kind: "Pod", Name: "a", Paths: []string{"/other"}},
	}
	if got := strings.Join(IgnoredPaths(rules, object.NewRef(object.Secret, "team", "a")), " "); got != "/all /kind" {
		t.Errorf("got %q", got)
	}
}

func TestCompare(t *testing.T) {
	const memory = "other: {f:limits: {f:memory: {}}}"
	for _, test := range []struct {
		name, chart, live, manager, want string
		unowned                          bool
	}{
		{"mutated on our own write", "a: p", "a: q", "refit: {f:a: {}}", "", false},
		{"changed", "a: p", "a: q", "other: {f:a: {}}", "a changed by other", true},
		{"changed and changed back", "a: p", "a: p", "other: {f:a: {}}", "", true},
		{"removed", "a: p", "", "refit: {}", "a removed by another writer", true},
		{"yielded", "yielded: {a: p}", "yielded: {a: q}", "other: {f:yielded: {f:a: {}}}", "", false},
		{"the same quantity", "limits: {memory: 2048Mi}", "limits: {memory: 2Gi}", memory, "", true},
		{"another quantity", "limits: {memory: 2048Mi}", "limits: {memory: 2G}", memory, "limits.memory changed by other", true},
		{"a text like a quantity", "a: 2048Mi", "a: 2Gi", "other: {f:a: {}}", "a changed by other", true},
	} {
		drift := compare(parse(t, custom, test.chart), parse(t, custom, test.live, test.manager), []fields.Pointer{{"yielded"}})
		if drift.Unowned != test.unowned || drift.Found() != (test.want != "") || (drift.Found() && drift.String() != test.want) {
			t.Errorf("%s: got %#v, want %q", test.name, drift, test.want)
		}
	}
}

func TestRemoveUnknown(t *testing.T) {
	const (
		given  = "spec: {a: 1, a.b: 2, ports: [{port: 80, colour: red}, {port: 81, colour: blue}]}"
		prefix = "failed to create typed patch object (team/web; apps/v1, Kind=Deployment): "
		suffix = ": field not declared in schema"
	)
	for complaint, want := range map[string]string{
		prefix + ".spec.a.b" + suffix: "spec: {a: 1, ports: [{port: 80, colour: red}, {port: 81, colour: blue}]}",
		prefix + "errors:\n  .spec.a" + suffix + "\n  " + `.spec.ports[port=80,protocol="TCP"].colour` + suffix: "spec: {a.b: 2, ports: [{port: 80}, {port: 81}]}",
		prefix + ".spec.missing" + suffix:                 given,
		prefix + ".spec.a: expected string, got a number": given,
	} {
		got := parse(t, custom, given)
		if removed := removeUnknown(got.Object, fault.UnknownFields(errors.New(complaint))); !reflect.DeepEqual(got, parse(t, custom, want)) || (len(removed) == 0) != (want == given) {
			t.Errorf("%s: got %v after removing %q", complaint, got, removed)
		}
	}
}

func TestStaleStrategy(t *testing.T) {
	rolling := parse(t, deployment, "spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}")
	for strategy, stale := range map[string]bool{"type: Recreate": true, "type: Recreate, rollingUpdate: {}": false, "type: RollingUpdate": false, "": false} {
		if got := staleStrategy(parse(t, deployment, "spec: {strategy: {"+strategy+"}}"), rolling); (got != nil) != stale {
			t.Errorf("%q: got %v", strategy, got)
		}
	}
}

func TestAbsorbs(t *testing.T) {
	const keyA = ": {f:data: {f:a: {}}}"
	live := parse(t, configMap, "metadata: {annotations: {meta.helm.sh/release-name: app}}, data: {a: p}",
		"helm"+keyA, "helm/status"+keyA, "kubectl-edit"+keyA, fields.PatchManager+keyA,
		"embedder: {f:data: {f:a: {}}, f:metadata: {f:annotations: {f:meta.helm.sh/release-name: {}}}}")
	absorbed := func(intent *unstructured.Unstructured) (names []string) {
		for _, manager := range fields.Of(live).Others(fields.Pointer{"data"}) {
			if Absorbs(intent, live, manager) {
				names = append(names, manager.Manager+manager.Subresource)
			}
		}
		return names
	}
	owner, intent := object.Owner{Group: "refit.dev", Kind: "ChartRelease", Namespace: "team", Name: "app"}, parse(t, configMap, "")
	if owner.Mark(intent); !reflect.DeepEqual(absorbed(intent), []string{"helm", fields.PatchManager, "embedder"}) {
		t.Errorf("an adoption absorbs %q", absorbed(intent))
	}
	if owner.Mark(live); !reflect.DeepEqual(absorbed(intent), []string{fields.PatchManager}) {
		t.Errorf("a later write absorbs %q", absorbed(intent))
	}
}
