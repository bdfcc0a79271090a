package handover

import (
	"reflect"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

func TestOverlaps(t *testing.T) {
	const old = "podSelector: {matchLabels: {app: web}}, ingress: [{ports: [{port: 1}]}]"
	type want struct{ policies, ingress, egress int }
	for next, want := range map[string]want{
		"podSelector: {matchLabels: {app: site}}, ingress: [{ports: [{port: 1}]}]":   {2, 1, 0},
		"podSelector: {matchLabels: {app: web}}, ingress: [{ports: [{port: 2}]}]":    {1, 2, 0},
		"podSelector: {matchLabels: {app: site}}, egress: [{ports: [{port: 53}]}]":   {2, 1, 0},
		"podSelector: {matchLabels: {app: site}}, policyTypes: [Egress], egress: []": {},
	} {
		overlaps, err := Overlaps(parse(t, "NetworkPolicy", "spec: {"+old+"}"), parse(t, "NetworkPolicy", "spec: {"+next+"}"), nil, nil)
		if err != nil || len(overlaps) != want.policies {
			t.Fatalf("%s: got %v, %v", next, overlaps, err)
		}
		for _, overlap := range overlaps {
			if spec := policyOf(overlap); len(spec.Ingress) != want.ingress || len(spec.Egress) != want.egress || !IsOverlap(object.RefOf(overlap)) {
				t.Errorf("%s: got %v", next, overlap)
			}
		}
	}
}

func TestOverlapsAdmitARelabelledPeerToBothPortsAndNoOtherPeer(t *testing.T) {
	policy := func(app, port string) *unstructured.Unstructured {
		return parse(t, "NetworkPolicy", "spec: {podSelector: {matchLabels: {app: "+app+"}}, ingress: [{from: [{podSelector: {matchLabels: {app: "+app+
			"}}}], ports: [{port: "+port+"}]}, {from: [{podSelector: {matchLabels: {app: monitor}}}], ports: [{port: metrics}]}]}")
	}
	admitted := func(overlap *unstructured.Unstructured) []string {
		pairs := sets.New[string]()
		for _, rule := range policyOf(overlap).Ingress {
			for _, from := range rule.From {
				pairs.Insert(from.PodSelector.MatchLabels["app"] + ":" + rule.Ports[0].Port.StrVal)
			}
		}
		return sets.List(pairs)
	}
	workload := func(app string) *unstructured.Unstructured {
		return parse(t, "Deployment", "spec: {template: {metadata: {labels: {app: "+app+"}}}}")
	}
	relabels := []Relabel{{workload("a"), workload("b")}, {workload("b"), workload("c")}}
	if strangers, _ := Overlaps(policy("a", "x"), policy("d", "z"), nil, relabels); !slices.Equal(admitted(strangers[0]), []string{"a:x", "d:z", "monitor:metrics"}) {
		t.Errorf("peers that are not the same pods get %v", admitted(strangers[0]))
	}
	first, err := Overlaps(policy("a", "x"), policy("b", "z"), nil, relabels)
	if err != nil || !slices.Equal(admitted(first[0]), []string{"a:x", "a:z", "b:x", "b:z", "monitor:metrics"}) {
		t.Fatalf("got %v, %v", first, err)
	}
	if again, _ := Overlaps(policy("a", "x"), policy("b", "z"), first, relabels); !reflect.DeepEqual(again, first) {
		t.Errorf("a second plan gives %v", again)
	}
	if resumed, _ := Overlaps(policy("a", "x"), policy("b", "z"), first[1:], relabels); !reflect.DeepEqual(resumed, []*unstructured.Unstructured{first[1], first[0]}) {
		t.Errorf("after only the second was written, a plan gives %v", resumed)
	}
	if third, _ := Overlaps(policy("b", "z"), policy("c", "z"), first, relabels); len(third) != 3 || !slices.Contains(admitted(third[0]), "c:x") {
		t.Errorf("a third version gives %v", third)
	}
}

func TestAPolicyOutlastsThePodsThatMayNeedIt(t *testing.T) {
	now := time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	policy := parse(t, "NetworkPolicy", "spec: {podSelector: {matchLabels: {app: web}}}")
	pod := func(app string, relabelled, deleted time.Duration) *corev1.Pod {
		made := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-0", GenerateName: "web-", Labels: map[string]string{"app": app}}}
		if relabelled != 0 {
			made.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: fields.PatchManager, Time: &metav1.Time{Time: now.Add(-relabelled)}}}
		}
		if deleted != 0 {
			made.DeletionTimestamp = &metav1.Time{Time: now.Add(-deleted)}
		}
		return made
	}
	for name, c := range map[string]struct {
		pod   *corev1.Pod
		waits bool
	}{
		"new":                 {pod("site", 0, 0), false},
		"just relabelled":     {pod("site", time.Second, 0), true},
		"relabelled long ago": {pod("site", time.Minute, 0), false},
		"ending":              {pod("web", 0, time.Second), true},
		"on a dead node":      {pod("web", 0, time.Minute), false},
	} {
		if wait := AwaitPolicyUnused(policy, []object.Ref{object.NewRef(object.DaemonSet, "", "web")}, []*corev1.Pod{c.pod}, now); (wait != nil) != c.waits {
			t.Errorf("%s: got %v", name, wait)
		}
	}
}
