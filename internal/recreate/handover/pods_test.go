package handover

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

func moverOf(t *testing.T, kind string) *mover {
	old := parse(t, kind, "metadata: {uid: old}, spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web, tier: front}}}}")
	return &mover{Move: &Move{Ref: object.RefOf(old), Old: old}, was: specOf(old)}
}

func TestHasPod(t *testing.T) {
	m := moverOf(t, "DaemonSet")
	for _, c := range []struct {
		name, labels, generateName string
		owner                      types.UID
		want                       bool
	}{
		{"owned", "app=web", "web-", "old", true},
		{"another's", "app=web", "web-", "other", false},
		{"orphaned", "app=web", "web-", "", true},
		{"relabelled", "app=site," + LabelHandover + "=" + m.mark(), "web-", "", true},
		{"made by hand", "app=web", "", "", false},
		{"taken out to be debugged", "app=debug", "web-", "", false},
	} {
		pod := podWith(setOf(t, c.labels))
		if pod.GenerateName = c.generateName; c.owner != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{UID: c.owner, Controller: new(true)}}
		}
		if got := m.hasPod(pod); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestOrphanOfADaemonSetLosesItsGeneration(t *testing.T) {
	m, pod := moverOf(t, "DaemonSet"), podWith(labels.Set{"app": "web", generationLabel: "1"})
	m.relabels = map[string]*string{"app": new("site")}
	if got := relabelled(pod.Labels, m.changesFor(pod)).String(); got != "app=site" {
		t.Errorf("got %s", got)
	}
}

func TestTidyingAfterARevert(t *testing.T) {
	m := moverOf(t, "Deployment")
	m.next, m.will = m.Old, m.was
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Labels: labels.Set{"app": "web", "given-up": "yes", "theirs": "yes", hashLabel: "h", LabelHandover: "m", bridgePrefix + "x": "true"},
		ManagedFields: []metav1.ManagedFieldsEntry{{
			Manager:  fields.PatchManager,
			FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{".":{},"f:app":{},"f:given-up":{},"f:pod-template-hash":{}}}}`),
		}},
	}}
	if got := relabelled(pod.Labels, m.tidying(pod)).String(); got != "app=web,pod-template-hash=h,theirs=yes,tier=front" {
		t.Errorf("got %s", got)
	}
}

func TestEnlist(t *testing.T) {
	var journal Journal
	changes := []immutable.Change{{Field: "spec.selector"}}
	for _, step := range []struct {
		name, object string
		changes      []immutable.Change
		want         bool
	}{
		{"not recreated", "metadata: {uid: a}", nil, true},
		{"to be recreated", "metadata: {uid: a}", changes, true},
		{"with a new status", "metadata: {uid: a, resourceVersion: '2'}, status: {replicas: 1}", changes, false},
		{"annotated", "metadata: {uid: a, generation: 2, annotations: {example.com/seen: now}}", changes, false},
		{"scaled", "metadata: {uid: a}, spec: {replicas: 2}", changes, true},
		{"its successor, not recreated", "metadata: {uid: b}", nil, false},
		{"its successor to be recreated", "metadata: {uid: b}", changes, true},
	} {
		if got := journal.Enlist(parse(t, "Deployment", step.object), step.changes); got != step.want || len(journal.Moves) != 1 {
			t.Errorf("%s: got %t and %d moves", step.name, got, len(journal.Moves))
		}
	}
	if uid := journal.Predecessor(journal.Moves[0].Ref.Key()).GetUID(); uid != "b" {
		t.Errorf("the predecessor is %s", uid)
	}
}
