package handover

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

// deployment hands pods over through stand-ins. A ReplicaSet's selector is
// immutable too, so each one with pods is replaced by a copy that has the new
// selector. The new Deployment treats those as its own old ReplicaSets.
type deployment struct{ replace }

func (deployment) vacate(ctx context.Context, h *Handover, m *mover) error {
	if m.doomed != nil {
		if err := h.retireIfContested(ctx, m); err != nil {
			return err
		}
	}
	if err := h.orphan(ctx, m); err != nil {
		return err
	}
	if err := h.removeHoldFinalizers(ctx, m); err != nil {
		return err
	}
	retiring := slices.DeleteFunc(slices.Clone(m.replicaSets), m.isStandIn)
	if m.record(retiring) {
		if err := h.Save(ctx); err != nil {
			return err
		}
	}
	var released error
	for _, set := range retiring {
		released = fault.Worst(released, h.deleteReplicaSet(ctx, set, dependentsOf(set)), fault.Polling(quickPoll, "the pods of %s to be released", m.Ref))
	}
	return released
}

// dependentsOf leaves a ReplicaSet's pods running, unless they are being scaled down.
func dependentsOf(set *appsv1.ReplicaSet) metav1.DeletionPropagation {
	if *set.Spec.Replicas == 0 {
		return metav1.DeletePropagationBackground
	}
	return metav1.DeletePropagationOrphan
}

func (deployment) finish(ctx context.Context, h *Handover, m *mover) error {
	if err := h.awaitRollout(ctx, m); err != nil {
		return err
	}
	for _, set := range m.replicaSets {
		if set.Labels[LabelHandover] == "" {
			continue
		}
		if err := h.dismiss(ctx, m, set); err != nil {
			return err
		}
	}
	return nil
}

// dismiss removes a stand-in. If only the selector changed, it has the new
// template and stays as the current ReplicaSet: no pod was restarted.
func (h *Handover) dismiss(ctx context.Context, m *mover, standIn *appsv1.ReplicaSet) error {
	if *standIn.Spec.Replicas == 0 {
		return h.deleteReplicaSet(ctx, standIn, metav1.DeletePropagationBackground)
	}
	ref := m.ref(object.ReplicaSet, standIn.Name)
	_, err := patchDependent(ctx, h.Client, ref, standIn, kube.Patch{Metadata: kube.PatchMetadata{Labels: map[string]*string{LabelHandover: nil}}})
	return fault.Rejected(ref, err)
}

// hasReplicaSet tells the Deployment's own ReplicaSets from others that its selector matches.
func (m *mover) hasReplicaSet(set *appsv1.ReplicaSet) bool {
	if controller := metav1.GetControllerOf(set); controller != nil {
		return m.controls(controller.UID)
	}
	return set.Name == m.Ref.Name+"-"+set.Labels[hashLabel] &&
		(set.Labels[LabelHandover] == m.mark() || asSelector(m.was.Selector).Matches(labels.Set(set.Labels)))
}

// record notes the ReplicaSets that have pods, and reports whether that changed the journal.
// A stand-in that must itself be replaced is recorded instead of the ReplicaSet that it stood for.
func (m *mover) record(retiring []*appsv1.ReplicaSet) bool {
	records := slices.Clone(m.ReplicaSets)
	for _, set := range retiring {
		if *set.Spec.Replicas == 0 || slices.ContainsFunc(records, func(r ReplicaSet) bool { return r.UID == set.UID }) {
			continue
		}
		records = slices.DeleteFunc(records, func(r ReplicaSet) bool { return r.standInHash() == set.Labels[hashLabel] })
		records = append(records, recordFor(set))
	}
	changed := !equality.Semantic.DeepEqual(records, m.ReplicaSets)
	m.ReplicaSets = records
	return changed
}

func recordFor(set *appsv1.ReplicaSet) ReplicaSet {
	return ReplicaSet{
		UID: set.UID, Annotations: set.Annotations, Replicas: *set.Spec.Replicas,
		MinReadySeconds: set.Spec.MinReadySeconds, Template: set.Spec.Template,
	}
}

// recordOf returns the recorded ReplicaSet that pod came from, or nil.
func (m *mover) recordOf(pod *corev1.Pod) *ReplicaSet {
	for i, record := range m.ReplicaSets {
		if hash := pod.Labels[hashLabel]; hash == record.Template.Labels[hashLabel] || hash == record.standInHash() {
			return &m.ReplicaSets[i]
		}
	}
	return nil
}

func (r ReplicaSet) standInHash() string { return object.Hash(string(r.UID))[:10] }

func (m *mover) standInFor(record ReplicaSet) *appsv1.ReplicaSet {
	template := *record.Template.DeepCopy()
	template.Labels = labels.Merge(relabelled(template.Labels, m.relabels), labels.Set{hashLabel: record.standInHash()})
	selector := *m.will.Selector.DeepCopy()
	selector.MatchLabels = labels.Merge(selector.MatchLabels, labels.Set{hashLabel: record.standInHash()})
	own := template.Labels
	if m.Contested {
		own = labels.Set{hashLabel: record.standInHash()} // No Deployment selects it until it is granted.
	}
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Name:   m.Ref.Name + "-" + record.standInHash(),
			Labels: labels.Merge(own, labels.Set{LabelHandover: m.mark()}), Annotations: record.Annotations,
		},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: &record.Replicas, MinReadySeconds: record.MinReadySeconds, Selector: &selector, Template: template,
		},
	}
}

// isStandIn reports whether set is a stand-in with the selector that is wanted now.
func (m *mover) isStandIn(set *appsv1.ReplicaSet) bool {
	return set.DeletionTimestamp == nil && slices.ContainsFunc(m.ReplicaSets, func(record ReplicaSet) bool {
		wanted := m.standInFor(record)
		return set.Name == wanted.Name && equality.Semantic.DeepEqual(set.Spec.Selector, wanted.Spec.Selector)
	})
}

// makeStandIns creates the missing stand-ins and waits until they have counted
// their pods. A Deployment would treat a ReplicaSet without a status as broken.
func (h *Handover) makeStandIns(ctx context.Context, movers []*mover) (unfinished error) {
	for _, m := range slices.DeleteFunc(slices.Clone(movers), func(m *mover) bool { return m.live != nil }) {
		for _, record := range m.ReplicaSets {
			wanted := m.standInFor(record)
			i := slices.IndexFunc(m.replicaSets, func(set *appsv1.ReplicaSet) bool { return set.Name == wanted.Name })
			if i < 0 {
				unfinished = fault.Worst(unfinished, h.Paced("stand in", true, func() error { return h.createReplicaSet(ctx, m, wanted) }))
			}
			if i < 0 || m.replicaSets[i].Status.ObservedGeneration == 0 {
				unfinished = fault.Worst(unfinished, fault.Polling(quickPoll, "the pods of %s to be adopted", m.Ref))
			}
		}
	}
	return unfinished
}

func (h *Handover) createReplicaSet(ctx context.Context, m *mover, set *appsv1.ReplicaSet) error {
	ref := m.ref(object.ReplicaSet, set.Name)
	content, err := object.From(ref, set)
	if err == nil {
		_, err = h.Client.Create(ctx, content)
	}
	return fault.Rejected(ref, err)
}

func (h *Handover) deleteReplicaSet(ctx context.Context, set *appsv1.ReplicaSet, dependents metav1.DeletionPropagation) error {
	return deleteDependent(ctx, h.Client, object.NewRef(object.ReplicaSet, set.Namespace, set.Name), set, dependents)
}
