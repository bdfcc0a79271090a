package handover

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// generationLabel makes a DaemonSet treat a pod as current if the label equals the
// DaemonSet's template generation. A successor counts from 1 again.
const generationLabel = "pod-template-generation"

// daemonSet deletes the workload but not its pods, which its successor adopts.
type daemonSet struct{ replace }

func (daemonSet) vacate(ctx context.Context, h *Handover, m *mover) error {
	if m.doomed != nil {
		if err := h.recordRevisions(ctx, m); err != nil {
			return err
		}
	}
	if err := h.orphan(ctx, m); err != nil {
		return err
	}
	// The new controller tells old pods by their hash label, and needs no old revision.
	return h.deleteRevisions(ctx, m)
}

func (daemonSet) finish(ctx context.Context, h *Handover, m *mover) error {
	return h.awaitRollout(ctx, m)
}

// orphan deletes a workload and leaves its dependents. What was observed before that is stale, so it then waits for the next reconcile.
func (h *Handover) orphan(ctx context.Context, m *mover) error {
	observedAfter := m.live == nil
	if err := h.remove(ctx, m, metav1.DeletePropagationOrphan); err != nil || observedAfter {
		return err
	}
	return fault.Polling(quickPoll, "the pods of %s to be released", m.Ref)
}

func (h *Handover) listRevisions(ctx context.Context, m *mover) ([]unstructured.Unstructured, error) {
	selector := asSelector(m.was.Selector)
	if m.Recovered {
		selector = labels.Everything() // Its selector was made of labels that only pods have.
	}
	list, err := h.Operator.List(ctx, m.ref(object.ControllerRevision, ""), selector)
	if err != nil {
		return nil, fault.Rejected(m.Ref, err)
	}
	return list.Items, nil
}

// recordRevisions notes which revisions the workload owns. Once it is gone, nothing shows that.
func (h *Handover) recordRevisions(ctx context.Context, m *mover) error {
	revisions, err := h.listRevisions(ctx, m)
	if err != nil {
		return err
	}
	var owned []types.UID
	for _, revision := range revisions {
		if metav1.IsControlledBy(&revision, m.doomed) {
			owned = append(owned, revision.GetUID())
		}
	}
	if slices.Equal(owned, m.Revisions) {
		return nil
	}
	m.Revisions = owned
	return h.Save(ctx)
}

func (h *Handover) deleteRevisions(ctx context.Context, m *mover) error {
	if len(m.Revisions) == 0 {
		return nil
	}
	revisions, failed := h.listRevisions(ctx, m)
	for _, revision := range revisions {
		if slices.Contains(m.Revisions, revision.GetUID()) && metav1.GetControllerOf(&revision) == nil && !m.goesOnWith(&revision) {
			ref := object.RefOf(&revision)
			failed = fault.Worst(failed, fault.Rejected(ref, h.Operator.Delete(ctx, ref, &revision, metav1.DeletePropagationBackground)))
		}
	}
	return failed
}

// goesOnWith reports whether the successor will adopt a revision as that of its own template. Without it, the
// successor would compute the hash anew, which differs between versions of Kubernetes, and restart every pod.
func (m *mover) goesOnWith(revision *unstructured.Unstructured) bool {
	stored, _ := fields.Pointer{"data", "spec", "template"}.Get(revision.Object)
	return m.next != nil && asSelector(m.will.Selector).Matches(labels.Set(revision.GetLabels())) &&
		m.mayKeep(object.Part[corev1.PodTemplateSpec](stored))
}

// mayKeep reports whether a template that the server has defaulted has all that the chart's has.
func (m *mover) mayKeep(template corev1.PodTemplateSpec) bool {
	wanted, kept := object.Part[map[string]any](m.will.Template), object.Part[map[string]any](template)
	same := labels.Equals(m.will.Template.Labels, template.Labels)
	fields.Leaves(wanted, func(field fields.Pointer, value any) {
		actual, _ := field.Get(kept)
		same = same && (value == nil || actual == value)
	})
	return same
}
