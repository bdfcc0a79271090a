package handover

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

func serviceFor(t *testing.T, selector labels.Set) *unstructured.Unstructured {
	encoded, err := json.Marshal(selector)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, "Service", "spec: {selector: "+string(encoded)+"}")
}

func TestBridged(t *testing.T) {
	for _, c := range []struct{ name, old, next, before, after, want string }{
		{"the old selector holds", "app=a", "app=a,x=y", "app=a", "app=a,x=y", "app=a"},
		{"the new selector holds", "app=a,v=1", "app=a", "app=a,v=1", "app=a,v=2", "app=a"},
		{"the new selector holds once a label is added", "v=1", "app=a", "v=1", "app=a,v=2", "app=a"},
		{"a value changes", "v=1", "v=2", "v=1", "v=2", bridgePrefix},
		{"the pod leaves", "v=1", "v=1", "v=1", "v=2", "v=1"},
		{"the pod was never selected", "v=0", "v=2", "v=1", "v=2", "v=0"},
	} {
		pod := transit{podWith(setOf(t, c.before)), setOf(t, c.after), true}
		interim, _ := bridged(serviceFor(t, setOf(t, c.old)), serviceFor(t, setOf(t, c.next)), []transit{pod})
		got := asSelector(selectionsOf(interim)[0].selector).String()
		if got != c.want && (c.want != bridgePrefix || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestBridgedSelectsAtEveryStep(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() (podLabels, selector labels.Set) {
		podLabels, selector = labels.Set{}, labels.Set{}
		for len(selector) == 0 {
			for _, key := range []string{"a", "b", "c"} {
				if value := []string{"", "one", "two"}[random.IntN(3)]; value != "" {
					if podLabels[key] = value; random.IntN(2) == 0 {
						selector[key] = value
					}
				}
			}
		}
		return podLabels, selector
	}
	for range 500 {
		before, oldSelector := some()
		after, newSelector := some()
		live, next := serviceFor(t, oldSelector), serviceFor(t, newSelector)
		interim, edits := bridged(live, next, []transit{{podWith(before), labels.Merge(before, after), random.IntN(2) == 0}})
		prepared := before
		for _, edit := range edits {
			prepared = relabelled(prepared, edit.changes)
		}
		moved := labels.Merge(prepared, after)
		for step, state := range []struct {
			selecting *unstructured.Unstructured
			pod       labels.Set
		}{{live, prepared}, {interim, prepared}, {interim, moved}, {next, moved}} {
			if !selectionsOf(state.selecting)[0].matches(state.pod) {
				t.Fatalf("%v of %v to %v of %v: at step %d, %v misses %v", oldSelector, before, newSelector, after, step, state.selecting, state.pod)
			}
		}
		if again, _ := bridged(interim, next, []transit{{podWith(prepared), moved, true}}); !reflect.DeepEqual(again, interim) {
			t.Fatalf("a second reconcile changes %v to %v", interim, again)
		}
	}
}

func TestCutsOffOldPods(t *testing.T) {
	workload := func(role, port string) *unstructured.Unstructured {
		return parse(t, "Deployment", "spec: {template: {metadata: {labels: {app: a, role: "+role+"}}, spec: {containers: [{ports: [{name: "+port+", containerPort: 1}]}]}}}")
	}
	service := func(selector, port string) *unstructured.Unstructured {
		return parse(t, "Service", "spec: {selector: {"+selector+"}, ports: [{port: 80, targetPort: "+port+"}]}")
	}
	for name, c := range map[string]struct {
		workload, service *unstructured.Unstructured
		want              bool
	}{
		"label changes":        {workload("new", "http"), service("role: new", "http"), true},
		"port is renamed":      {workload("old", "api"), service("role: old", "api"), true},
		"old pods still match": {workload("new", "http"), service("app: a", "http"), false},
		"Service moves away":   {workload("new", "http"), service("app: b", "http"), false},
	} {
		if got := CutsOffOldPods(workload("old", "http"), c.workload, service("role: old", "http"), c.service); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
