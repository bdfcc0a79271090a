package manifest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	pod     = "apiVersion: v1, kind: Pod"
	secret  = "apiVersion: v1, kind: Secret"
	service = "apiVersion: v1, kind: Service"
	role    = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole"
	custom  = "apiVersion: refit.test/v1, kind: Widget"
)

func parse(t *testing.T, kind, rest string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+kind+", "+rest+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestNormalize(t *testing.T) {
	for _, test := range []struct{ name, kind, given, want, warning string }{
		{name: "what the server writes", kind: pod, given: "metadata: {name: a, uid: x, creationTimestamp: null}, status: {phase: Running}", want: "metadata: {name: a}"},
		{name: "null fields", kind: pod, given: "spec: {volumes: null, containers: [null, {name: a, env: null}]}", want: "spec: {containers: [{name: a}]}"},
		{name: "null texts", kind: role, given: "metadata: {labels: {a: null}}, rules: [{apiGroups: [null]}]", want: `metadata: {labels: {a: ""}}, rules: [{apiGroups: [""]}]`},
		{name: "a custom resource", kind: custom, given: "spec: {a: null, env: [{name: A}, {name: A}]}", want: "spec: {env: [{name: A}, {name: A}]}"},
		{
			name: "repeated names", kind: pod, given: "spec: {containers: [{name: a, env: [{name: A, value: p}, {name: B}, {name: A, value: q}]}]}",
			want: "spec: {containers: [{name: a, env: [{name: B}, {name: A, value: q}]}]}", warning: "spec.containers.env repeats name A: the last one wins",
		},
		{
			name: "repeated ports", kind: service, given: "spec: {ports: [{port: 53}, {port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}",
			want: "spec: {ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]}", warning: "spec.ports repeats port 53/TCP: the last one wins",
		},
		{
			name: "repeated addresses", kind: pod, given: "spec: {hostAliases: [{ip: i, hostnames: [a]}, {ip: i, hostnames: [b]}, {ip: i}]}",
			want: "spec: {hostAliases: [{ip: i, hostnames: [a, b]}]}", warning: "spec.hostAliases repeats ip i: the host names are joined",
		},
		{
			name: "items with two keys, and with none", kind: pod,
			given: "spec: {topologySpreadConstraints: [{topologyKey: k, whenUnsatisfiable: a}, {topologyKey: k, whenUnsatisfiable: b}], tolerations: [{key: a}, {key: a}]}",
		},
		{name: "stringData", kind: secret, given: "data: {a: b2xk, b: Yg==}, stringData: {a: new, c: null}", want: `data: {a: bmV3, b: Yg==, c: ""}`},
		{name: "stringData that the server rejects", kind: secret, given: "stringData: {a: 1}"},
		{name: "aggregated rules", kind: role, given: "aggregationRule: {}, rules: []", want: "aggregationRule: {}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, want := parse(t, test.kind, test.given), parse(t, test.kind, test.given)
			if test.want != "" {
				want = parse(t, test.kind, test.want)
			}
			warnings, err := Normalize(got)
			if err != nil || !reflect.DeepEqual(got, want) || strings.Join(slices.Compact(warnings), "\n") != test.warning {
				t.Errorf("got %v, %q, %v\nwant %v, %q", got, warnings, err, want, test.warning)
			}
		})
	}
}

func TestNormalizeRejectsMetadataThatIsNotText(t *testing.T) {
	for given, want := range map[string]string{
		"metadata: {labels: {version: 1.2}}": `metadata.labels["version"] is not a string`,
		"metadata: {annotations: [a]}":       "metadata.annotations is not a map",
	} {
		if _, err := Normalize(parse(t, custom, given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
}

func TestTheLastOfEachNameIsLeft(t *testing.T) {
	for seed := range uint64(100) {
		random, last := rand.New(rand.NewPCG(seed, 0)), map[any]any{}
		var env []string
		for i := range random.IntN(9) {
			name, value := fmt.Sprint("N", random.IntN(4)), fmt.Sprint("v", i)
			env, last[name] = append(env, fmt.Sprintf("{name: %s, value: %s}", name, value)), value
		}
		obj := parse(t, pod, "spec: {containers: [{env: ["+strings.Join(env, ", ")+"]}]}")
		warnings, _ := Normalize(obj)
		left := mapsAt(obj.Object, "/spec/containers/0/env/*")
		if len(left) != len(last) || len(warnings) != len(env)-len(last) || slices.ContainsFunc(left, func(item map[string]any) bool { return item["value"] != last[item["name"]] }) {
			t.Fatalf("seed %d: %v became %v, with the warnings %q", seed, env, left, warnings)
		}
	}
}

func TestKeepPortsReachable(t *testing.T) {
	objects := func(port string) []*unstructured.Unstructured {
		return []*unstructured.Unstructured{
			parse(t, pod, `metadata: {labels: {app: web}}, spec: {containers: [{
				ports: [{name: lost, containerPort: 80}, {name: kept, containerPort: 80}, {name: udp, containerPort: 80, protocol: UDP}],
				livenessProbe: {httpGet: {port: `+port+`}}, readinessProbe: {tcpSocket: {port: kept}}}]}`),
			parse(t, service, "spec: {selector: {app: web}, ports: [{targetPort: "+port+"}, {targetPort: udp}]}"),
			parse(t, service, "spec: {selector: {app: other}, ports: [{targetPort: lost}]}"),
		}
	}
	got := objects("lost")
	if KeepPortsReachable(got); !reflect.DeepEqual(got, objects("80")) {
		t.Errorf("got %v", got)
	}
}

func TestIntent(t *testing.T) {
	owner := object.Owner{Group: "refit.dev", Kind: "ChartRelease", Namespace: "team", Name: "shop"}
	encoded, err := Encode("app/templates/a.yaml", parse(t, custom, "metadata: {name: a, labels: {own: label}}, spec: {large: 9007199254740993}"))
	if err != nil {
		t.Fatal(err)
	}
	encoded.Ref.Namespace = "team"
	intent, err := encoded.Intent(owner)
	if err != nil {
		t.Fatal(err)
	}
	large, _, _ := unstructured.NestedInt64(intent.Object, "spec", "large")
	if object.OwnerOf(intent) != owner || intent.GetAnnotations()[object.AnnotationIntent] != encoded.Hash() ||
		intent.GetNamespace() != "team" || intent.GetLabels()["own"] != "label" || large != 9007199254740993 {
		t.Errorf("got %v", intent)
	}
}

func TestTiersFollowDependencies(t *testing.T) {
	order := []schema.GroupKind{object.CRD, object.Role, object.RoleBinding, object.Service, object.Deployment, {Group: "refit.test", Kind: "Secret"}, object.ValidatingWebhooks}
	for i, kind := range order {
		if TierOf(kind) != Tiers[i] {
			t.Errorf("%s is in tier %d, want %d", kind, TierOf(kind), Tiers[i])
		}
	}
}
