package immutable

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "RoleBinding": "rbac.authorization.k8s.io/v1",
	"StorageClass": "storage.k8s.io/v1", "PriorityClass": "scheduling.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "Database": "example.com/v1",
}

// parse returns an object named web, with entries in YAML's flow style.
func parse(t *testing.T, kind, entries string) *unstructured.Unstructured {
	t.Helper()
	apiVersion, grouped := apiVersions[kind]
	if !grouped {
		apiVersion = "v1"
	}
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+", "+entries+"}"), obj); err != nil {
		t.Fatal(err)
	}
	obj.SetName("web")
	return obj
}

func claimsOf(entries ...string) string {
	for i, entry := range entries {
		name, size, _ := strings.Cut(entry, " ")
		entries[i] = "{metadata: {name: " + name + "}, spec: {resources: {requests: {storage: " + size + "}}}}"
	}
	return "spec: {volumeClaimTemplates: [" + strings.Join(entries, ",") + "]}"
}

func TestChanges(t *testing.T) {
	const stored = `spec: {volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {volumeMode: Filesystem, resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}]}`
	for _, c := range []struct{ name, kind, old, next, want string }{
		{"selector", "Deployment", "spec: {selector: {matchLabels: {a: b}}}", "spec: {selector: {matchLabels: {a: c}}}",
			`spec.selector ({"matchLabels":{"a":"b"}} -> {"matchLabels":{"a":"c"}})`},
		{"empty expressions", "DaemonSet", "spec: {selector: {matchLabels: {a: b}}}", "spec: {selector: {matchLabels: {a: b}, matchExpressions: []}}", ""},
		{"mutable field", "Deployment", "spec: {replicas: 1}", "spec: {replicas: 2}", ""},
		{"default policy", "StatefulSet", "spec: {podManagementPolicy: OrderedReady, serviceName: ''}", "spec: {}", ""},
		{"policy left out", "StatefulSet", "spec: {podManagementPolicy: Parallel}", "spec: {}", `spec.podManagementPolicy ("Parallel" -> "OrderedReady")`},
		{"defaulted claim", "StatefulSet", stored, claimsOf("data 1024Mi"), ""},
		{"larger claim", "StatefulSet", stored, claimsOf("data 2Gi"), "spec.volumeClaimTemplates ([data 1Gi] -> [data 2Gi])"},
		{"assigned address", "Service", "spec: {clusterIP: 10.0.0.1}", "spec: {}", ""},
		{"headless no more", "Service", "spec: {clusterIP: None}", "spec: {}", "spec.clusterIP (None -> (allocated))"},
		{"headless by list", "Service", "spec: {clusterIP: None}", "spec: {clusterIPs: [None]}", ""},
		{"external name", "Service", "spec: {clusterIP: None}", "spec: {type: ExternalName}", ""},
		{"default type", "Secret", "type: Opaque, data: {a: YQ==}", "data: {a: Yg==}", ""},
		{"frozen data is not shown", "Secret", "immutable: true, data: {a: YQ==}", "immutable: true, data: {a: Yg==}", "data"},
		{"freezing", "ConfigMap", "data: {a: b}", "immutable: true, data: {a: c}", ""},
		{"thawing", "ConfigMap", "immutable: true", "data: {}", "immutable (true -> false)"},
		{"role", "RoleBinding", "roleRef: {kind: Role, name: a}", "roleRef: {kind: Role, name: b}", `roleRef.name ("a" -> "b")`},
		{"class defaults", "StorageClass", "reclaimPolicy: Delete, volumeBindingMode: Immediate", "parameters: {}", ""},
		{"priority", "PriorityClass", "value: 1", "description: none", "value (1 -> 0)"},
	} {
		if got := Describe(Changes(parse(t, c.kind, c.old), parse(t, c.kind, c.next))); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestSuspects(t *testing.T) {
	invalid := func(path string) error {
		return apierrors.NewInvalid(schema.GroupKind{}, "web", field.ErrorList{field.Invalid(field.NewPath(path), "", "no")})
	}
	const one, other = "spec: {selector: {matchLabels: {a: b}}}", "spec: {selector: {matchLabels: {a: c}}}"
	for _, c := range []struct {
		name, kind, old, next string
		rejection             error
		want                  string
	}{
		{"rejected selector", "Deployment", one, other, invalid("spec.selector"), "spec.selector"},
		{"typo alone", "Deployment", one, one, invalid("spec.replicas"), ""},
		{"denied by a webhook", "Deployment", one, other, errors.New("denied: it is immutable"), ""},
		{"accepted", "Deployment", one, other, nil, ""},
		{"accepted in silence", "Service", "spec: {clusterIP: None}", "spec: {}", nil, "spec.clusterIP"},
		{"only the named field", "Database", "spec: {engine: a, size: 1}", "spec: {engine: b, size: 2}", invalid("spec.engine"), "spec.engine"},
		{"named but equal", "Database", "spec: {engine: a, size: 1}", "spec: {engine: a, size: 2}", invalid("spec.engine"), ""},
		{"volume source", "PersistentVolume", "spec: {nfs: {path: a}}", "spec: {nfs: {path: b}}", invalid("spec.persistentvolumesource"), "spec.nfs.path"},
		{"equal quantities", "PersistentVolumeClaim", "spec: {resources: {requests: {storage: 1Gi}}}", "spec: {resources: {requests: {storage: 1024Mi}}}", invalid("spec"), ""},
		{"a webhook says immutable", "Database", "spec: {engine: a}", "spec: {engine: b}", errors.New("denied: engine is immutable"), "spec.engine"},
		{"a webhook says no", "Database", "spec: {engine: a}", "spec: {engine: b}", errors.New("denied"), ""},
	} {
		var got []string
		for _, change := range Suspects(parse(t, c.kind, c.old), parse(t, c.kind, c.next), c.rejection) {
			got = append(got, change.Field)
		}
		if strings.Join(got, ",") != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRisk(t *testing.T) {
	for _, c := range []struct{ kind, entries, want string }{
		{"PersistentVolumeClaim", "", "data"}, {"PersistentVolume", "", "data"}, {"Namespace", "", "data"}, {"CustomResourceDefinition", "", "data"},
		{"Service", "spec: {type: LoadBalancer}", "address"}, {"Database", "", "cannot tell"},
		{"Service", "spec: {type: NodePort}", ""}, {"StatefulSet", "", ""},
	} {
		if got := Risk(parse(t, c.kind, c.entries)); !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s {%s}: got %q, want %q", c.kind, c.entries, got, c.want)
		}
	}
}
