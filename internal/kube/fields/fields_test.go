package fields

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	var tree map[string]any
	if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
		t.Fatal(err)
	}
	return tree
}

// owned returns an object with managers, each written as "NAME: SET" with the set in flow style.
func owned(t *testing.T, content string, managers ...string) *unstructured.Unstructured {
	t.Helper()
	live := &unstructured.Unstructured{Object: parse(t, content)}
	var entries []metav1.ManagedFieldsEntry
	for _, manager := range managers {
		name, set, _ := strings.Cut(manager, ": ")
		raw, err := yaml.ToJSON([]byte("# YAML\n" + set))
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: name, Operation: metav1.ManagedFieldsOperationApply, FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(raw)),
		})
	}
	live.SetManagedFields(entries)
	return live
}

func names(pointers []Pointer) string {
	var all []string
	for _, pointer := range pointers {
		all = append(all, pointer.String())
	}
	return strings.Join(all, " ")
}

func sets(t *testing.T, entries []metav1.ManagedFieldsEntry, err error) string {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	live := &unstructured.Unstructured{}
	live.SetManagedFields(entries)
	var all []string
	for _, manager := range Of(live).managers {
		paths := strings.Fields(manager.set.String())
		slices.Sort(paths)
		all = append(all, manager.Manager+": "+strings.Join(paths, " "))
	}
	return strings.Join(all, "; ")
}

const pod = `{labels: {a/b: x, "c~d": y}, containers: [{name: main, image: one}, {name: side, image: two}], twins: [{name: a, v: 1}, {name: a, v: 2}], args: [p, q]}`

func TestExpand(t *testing.T) {
	for path, want := range map[string]string{
		"/labels/a~1b":            "labels.a/b",
		"/labels/c~0d":            "labels.c~d",
		"/labels/*":               "labels.a/b labels.c~d",
		"/containers/*/image":     "containers.main.image containers.side.image",
		"/containers/1/image":     "containers.side.image",
		"/containers/side":        "containers.side",
		"/twins/*/v":              "twins.0.v twins.1.v",
		"/args/1":                 "args.1",
		"/args/2":                 "",
		"/containers/main/image/": "",
		"/missing/*":              "",
	} {
		if got := names(ParsePointer(path).Expand(parse(t, pod))); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestItem(t *testing.T) {
	for path, want := range map[string]string{
		"/containers/main/image": "containers.main", "/containers/main/env/x": "containers.main", "/containers/main": "", "/labels/a~1b": "",
	} {
		if got := ParsePointer(path).Item(parse(t, pod)).String(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestEmpties(t *testing.T) {
	if got := names(Empties(parse(t, `{a: {}, b: [{name: c, d: []}], e: null, f: ""}`))); got != "a b.c.d" {
		t.Errorf("got %q", got)
	}
}

func TestSetAndRemove(t *testing.T) {
	tree := parse(t, "{list: [{name: a}, {name: b}], args: [p, q], map: {k: v}}")
	ParsePointer("/list/b/image").Set(tree, "x")
	ParsePointer("/args/0").Set(tree, "r")
	ParsePointer("/no/parent").Set(tree, "x")
	for _, path := range []string{"/list/a", "/list/c", "/map/k", "/no/parent"} {
		ParsePointer(path).Remove(tree)
	}
	if want := parse(t, "{list: [{name: b, image: x}], args: [r, q], map: {}}"); !reflect.DeepEqual(tree, want) {
		t.Errorf("got %v, want %v", tree, want)
	}
}

func randomTree(random *rand.Rand, depth int) any {
	switch size := random.IntN(4); {
	case depth == 0:
		return fmt.Sprint(random.Int())
	case random.IntN(2) == 0:
		entries := map[string]any{"name": []string{"a", "b", "0", "1"}[random.IntN(4)]}
		for i := range size {
			entries[fmt.Sprint("key", i)] = randomTree(random, depth-1)
		}
		return entries
	default:
		items := make([]any, size)
		for i := range items {
			items[i] = randomTree(random, depth-1)
		}
		return items
	}
}

// Items may have one name between them, or a name that is another's index.
func TestEveryLeafIsFoundByItsPointer(t *testing.T) {
	for seed := range uint64(300) {
		tree := randomTree(rand.New(rand.NewPCG(seed, 0)), 4)
		Leaves(tree, func(field Pointer, want any) {
			if got, _ := field.Get(tree); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d: %s finds %v, want %v", seed, field, got, want)
			}
		})
	}
}

const (
	service = `{spec: {selector: {app: web}, ports: [{name: http, port: 80, protocol: TCP, nodePort: 1}], data: {a: x, b: y}}}`
	port80  = `'k:{"port":80,"protocol":"TCP"}'`
)

func TestWhoOwnsAField(t *testing.T) {
	ownership := Of(owned(t, service,
		`refit: {f:spec: {f:selector: {}, f:ports: {`+port80+`: {.: {}, f:port: {}}}, f:data: {f:a: {}}}}`,
		`other: {f:spec: {f:ports: {`+port80+`: {f:nodePort: {}}}, f:data: {f:a: {}, f:b: {}}}}`))
	for path, want := range map[string]string{
		"/spec/selector/app": "true 0", "/spec/ports/http/port": "true 0", "/spec/ports/http/nodePort": "false 1",
		"/spec/ports/http": "true 1", "/spec/ports/http/protocol": "false 0", "/spec/data/a": "true 1", "/spec/data/missing": "false 0",
	} {
		if got := fmt.Sprint(ownership.Ours(ParsePointer(path)), len(ownership.Others(ParsePointer(path)))); got != want {
			t.Errorf("%s: ours and the number of others are %s, want %s", path, got, want)
		}
	}
}

func TestLost(t *testing.T) {
	for _, test := range []struct{ name, intent, live, ours, want string }{
		{"identity and empty values", "{kind: A, metadata: {name: a}, list: [], map: {}}", "{}", "{}", ""},
		{"a taken field", "{data: {a: x, b: y}}", "{data: {a: x, b: z}}", "{f:data: {f:a: {}}}", "data.b"},
		{"a removed map", "{data: {a: x}}", "{}", "{}", "data.a"},
		{"an emptied map", "{data: {a: x}}", "{}", "{f:data: {}}", "data"},
		{"an atomic map", "{selector: {a: x}}", "{selector: {a: x}}", "{f:selector: {}}", ""},
		{"a defaulted key", "{ports: [{port: 80}]}", "{ports: [{port: 80, protocol: TCP}]}", "{f:ports: {" + port80 + ": {.: {}, f:port: {}}}}", ""},
		{"a removed item", "{ports: [{port: 80}, {port: 81}]}", "{ports: [{port: 80}]}", "{f:ports: {" + port80 + ": {.: {}, f:port: {}}}}", "ports.1"},
		{"an item of a set", "{finalizers: [a, b]}", "{finalizers: [a]}", `{f:finalizers: {'v:"a"': {}}}`, "finalizers.1"},
	} {
		if got := names(Of(owned(t, test.live, "refit: "+test.ours)).Lost(parse(t, test.intent))); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestFingerprint(t *testing.T) {
	of := func(manager, set string) string {
		return Fingerprint(&metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: manager, Operation: metav1.ManagedFieldsOperationApply, FieldsV1: metav1.NewFieldsV1(set)},
		}})
	}
	both := of("refit", `{"f:a":{},"f:b":{}}`)
	if of("refit", `{"f:b":{}, "f:a":{}}`) != both || of("refit", `{"f:a":{}}`) == both || of("other", `{"f:a":{},"f:b":{}}`) != "" {
		t.Error("the fingerprint must depend on Refit's set of fields, and on nothing else")
	}
}

func TestTransfers(t *testing.T) {
	ownership := Of(owned(t, "{apiVersion: v1, kind: Secret, data: {a: x, b: x, c: x, d: x}}",
		"refit: {f:data: {f:a: {}}}", "helm: {f:stringData: {f:b: {}}}", "other: {f:data: {f:a: {}, f:c: {}, f:d: {}}}"))
	named := func(name string) func(Manager) bool { return func(m Manager) bool { return m.Manager == name } }
	check := func(what, want string) func([]metav1.ManagedFieldsEntry, error) {
		return func(entries []metav1.ManagedFieldsEntry, err error) {
			if got := sets(t, entries, err); got != want {
				t.Errorf("%s: got %q, want %q", what, got, want)
			}
		}
	}
	check("absorb", "refit: .data.a .data.b .stringData.b; other: .data.a .data.c .data.d")(ownership.Absorb(named("helm")))
	check("absorb nobody", "")(ownership.Absorb(named("nobody")))
	check("unshare", "refit: .data.a; helm: .stringData.b; other: .data.c .data.d")(ownership.Unshare(named("other")))
	check("reclaim", "refit: .data.a .data.c; helm: .stringData.b; other: .data.a .data.d")(ownership.Reclaim([]Pointer{{"data", "c"}}))
	check("reclaim nothing", "")(ownership.Reclaim([]Pointer{{"data", "missing"}}))
}

func TestGraftAndGiveBack(t *testing.T) {
	const theirs = `{f:labels: {f:a: {}, f:b: {}}, f:env: {'k:{"name":"THEIRS"}': {.: {}, f:name: {}}}}`
	old := Of(owned(t, "{labels: {a: old, b: theirs, c: unowned}, env: [{name: OURS}, {name: THEIRS}]}", "other: "+theirs))
	successor := parse(t, "{labels: {a: new}, env: [{name: OURS}]}")
	grafted := old.Graft(successor, func(Manager) bool { return true })
	if want := parse(t, "{labels: {a: new, b: theirs}, env: [{name: OURS}, {name: THEIRS}]}"); !reflect.DeepEqual(successor, want) {
		t.Errorf("got %v, want %v", successor, want)
	}
	entries, err := Of(owned(t, "{}", "refit: "+theirs)).GiveBack(grafted)
	if got, want := sets(t, entries, err), `refit: .labels.a; other: .env[name="THEIRS"] .env[name="THEIRS"].name .labels.b`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
