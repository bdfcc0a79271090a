package handover

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
)

// The temporary labels of a handover.
const (
	// LabelHandover ties a relabelled pod or a stand-in to its workload while it has no owner.
	LabelHandover = "refit.dev/handover"
	// bridgePrefix begins a label that stands for one old selector.
	bridgePrefix = "handover.refit.dev/"
)

func isTemporaryLabel(key string) bool {
	return key == LabelHandover || strings.HasPrefix(key, bridgePrefix)
}

// relabelsFor returns the labels that old pods must share with the new template:
// those that the workload or another object selects on. A label that neither
// template has, such as a database's role, belongs to someone else and stays.
func (h *Handover) relabelsFor(m *mover) map[string]*string {
	keys := keysOf(m.will.Selector)
	for key, selecting := range h.Desired {
		if key.Namespace != m.Ref.Namespace {
			continue
		}
		for _, selection := range selectionsOf(selecting) {
			keys = append(keys, slices.DeleteFunc(keysOf(selection.selector), func(key string) bool {
				return !labels.Set(m.was.Template.Labels).Has(key) && !labels.Set(m.will.Template.Labels).Has(key)
			})...)
		}
	}
	relabels := map[string]*string{}
	for _, key := range keys {
		relabels[key] = nil
		if value, set := m.will.Template.Labels[key]; set {
			relabels[key] = &value
		}
	}
	return relabels
}

func keysOf(selector labelSelector) []string {
	keys := slices.Collect(maps.Keys(selector.MatchLabels))
	for _, expression := range selector.MatchExpressions {
		keys = append(keys, expression.Key)
	}
	return keys
}

// relabelled returns current with changes made. A nil value removes the label.
func relabelled(current map[string]string, changes map[string]*string) labels.Set {
	next := labels.Merge(current, nil)
	for key, value := range changes {
		if value == nil {
			delete(next, key)
		} else {
			next[key] = *value
		}
	}
	return next
}

// labelEdit is a change to one pod's labels.
type labelEdit struct {
	pod     *corev1.Pod
	changes map[string]*string
}

const stepUnmark = "unmark"

// onlyTidies reports whether the edit changes no label but temporary ones.
func (e labelEdit) onlyTidies() bool {
	after := relabelled(e.pod.Labels, e.changes)
	for key := range e.changes {
		if !isTemporaryLabel(key) && after[key] != e.pod.Labels[key] {
			return false
		}
	}
	return true
}

// editLabels makes those of edits that change anything, as one step.
func (h *Handover) editLabels(ctx context.Context, step string, edits []labelEdit) error {
	edits = slices.DeleteFunc(byPod(edits), func(edit labelEdit) bool {
		return labels.Equals(edit.pod.Labels, relabelled(edit.pod.Labels, edit.changes))
	})
	// While pods keep being replaced, as in a drain, a pause for each newcomer would put the next step off for ever.
	paced := slices.ContainsFunc(edits, func(edit labelEdit) bool { return step != stepBridgePods || !h.Pace.isNewcomer(edit.pod) })
	return h.Paced(step, paced, func() (failed error) {
		for _, edit := range edits {
			ref := object.NewRef(object.Pod, edit.pod.Namespace, edit.pod.Name)
			patched, err := patchDependent(ctx, h.Client, ref, edit.pod, kube.Patch{Metadata: kube.PatchMetadata{Labels: edit.changes}})
			switch rejection := fault.Rejected(ref, err); {
			case err == nil:
				edit.pod.Labels, edit.pod.ResourceVersion = patched.GetLabels(), patched.GetResourceVersion()
			case step == stepUnmark && fault.ReasonOf(rejection) == v1alpha1.ReasonObjectRefused && edit.onlyTidies():
				// An old pod may no longer pass admission. It keeps labels that nothing selects, until it is replaced.
			default:
				failed = fault.Worst(failed, rejection)
			}
		}
		return failed
	})
}

// byPod merges the edits of each pod into one.
func byPod(edits []labelEdit) (merged []labelEdit) {
	index := map[*corev1.Pod]int{}
	for _, edit := range edits {
		if _, seen := index[edit.pod]; !seen {
			index[edit.pod] = len(merged)
			merged = append(merged, labelEdit{edit.pod, map[string]*string{}})
		}
		maps.Copy(merged[index[edit.pod]].changes, edit.changes)
	}
	return merged
}

// relabel gives the old pods the labels by which the new workloads adopt them.
func (h *Handover) relabel(ctx context.Context, movers []*mover) error {
	var edits []labelEdit
	for _, m := range movers {
		for _, pod := range m.pods {
			if changes := m.changesFor(pod); !labels.Equals(pod.Labels, relabelled(pod.Labels, changes)) {
				changes[LabelHandover] = new(m.mark())
				edits = append(edits, labelEdit{pod, changes})
			}
		}
	}
	return h.editLabels(ctx, "relabel", edits)
}

// changesFor adds to relabels what a pod without an owner needs to be treated as an old one.
func (m *mover) changesFor(pod *corev1.Pod) map[string]*string {
	changes := maps.Clone(m.relabels)
	if metav1.GetControllerOf(pod) != nil {
		return changes
	}
	if record := m.recordOf(pod); record != nil {
		changes[hashLabel] = new(record.standInHash())
	}
	if m.Ref.GroupKind() == object.DaemonSet {
		changes[generationLabel] = nil
	}
	return changes
}

// unmark removes the temporary labels from the pods that outlived the handover.
func (h *Handover) unmark(ctx context.Context, movers []*mover) error {
	var edits []labelEdit
	for _, m := range movers {
		for _, pod := range m.pods {
			edits = append(edits, labelEdit{pod, m.tidying(pod)})
		}
	}
	return h.editLabels(ctx, stepUnmark, edits)
}

// tidying removes a pod's temporary labels, and undoes what it was given for a version that was then abandoned.
func (m *mover) tidying(pod *corev1.Pod) map[string]*string {
	changes, wanted := map[string]*string{}, m.will.Template.Labels
	for key := range pod.Labels {
		if isTemporaryLabel(key) {
			changes[key] = nil
		}
	}
	if m.next == nil {
		return changes
	}
	for _, key := range patchedLabels(pod) {
		if value, has := wanted[key]; has {
			changes[key] = &value
		} else if key != hashLabel {
			changes[key] = nil
		}
	}
	for key, value := range m.was.Template.Labels {
		if wanted[key] == value && pod.Labels[LabelHandover] != "" && !labels.Set(pod.Labels).Has(key) {
			changes[key] = &value
		}
	}
	return changes
}

// patchedLabels returns the keys of the labels that a handover has set on pod.
func patchedLabels(pod *corev1.Pod) (keys []string) {
	type owned struct {
		Metadata struct {
			Labels map[string]struct{} `json:"f:labels"`
		} `json:"f:metadata"`
	}
	for _, entry := range pod.ManagedFields {
		if entry.Manager != fields.PatchManager {
			continue
		}
		for field := range object.Part[owned](entry.FieldsV1).Metadata.Labels {
			if key, isLabel := strings.CutPrefix(field, "f:"); isLabel {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// awaitRollout waits until the new workload has replaced or kept every old pod, and is ready.
func (h *Handover) awaitRollout(ctx context.Context, m *mover) error {
	if state := health.Of(m.live); !state.Ready() && !state.Tolerable {
		return fault.Polling(slowPoll, "%s to replace its old pods: %s", m.Ref, state.Awaited)
	}
	for _, pod := range m.pods {
		switch orphan := metav1.GetControllerOf(pod) == nil; {
		case IsOverdue(pod, time.Now()):
		case orphan && hasEnded(pod): // No controller adopts such a pod.
			if err := DeletePod(ctx, h.Client, pod); err != nil {
				return err
			}
		case orphan, pod.DeletionTimestamp != nil:
			return fault.Polling(quickPoll, "the old pod %s of %s to be deleted", pod.Name, m.Ref)
		}
	}
	return nil
}

// abandon removes the orphans of a workload that is not coming back.
func (h *Handover) abandon(ctx context.Context, m *mover) error {
	if m.live != nil && m.live.GetDeletionTimestamp() != nil {
		return fault.Polling(quickPoll, "the old %s to be deleted", m.Ref)
	}
	failed := fault.Worst(h.deleteRevisions(ctx, m), h.removeHoldFinalizers(ctx, m))
	for _, set := range m.replicaSets {
		switch {
		case metav1.GetControllerOf(set) != nil && !isHeld(set):
		case set.DeletionTimestamp != nil:
			failed = fault.Worst(failed, fault.Polling(quickPoll, "the old ReplicaSet %s to be deleted", set.Name))
		default:
			failed = fault.Worst(failed, h.deleteReplicaSet(ctx, set, metav1.DeletePropagationBackground))
		}
	}
	for _, pod := range m.pods {
		if metav1.GetControllerOf(pod) == nil {
			failed = fault.Worst(failed, DeletePod(ctx, h.Client, pod))
		}
	}
	return failed
}

// DeletePod deletes just the pod that was read.
func DeletePod(ctx context.Context, client kube.Client, pod *corev1.Pod) error {
	return deleteDependent(ctx, client, object.NewRef(object.Pod, pod.Namespace, pod.Name), pod, metav1.DeletePropagationBackground)
}

// deletionSlack is how long after its grace period a healthy node may take to confirm that a pod has ended.
const deletionSlack = 10 * time.Second

// IsOverdue reports whether a pod's deletion should have finished long ago. Its node is dead, or a finalizer holds it.
func IsOverdue(pod *corev1.Pod, now time.Time) bool {
	return pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > deletionSlack
}

// PodsOf returns those of a workload, and none of another with the same labels.
func PodsOf(ctx context.Context, client kube.Client, workload *unstructured.Unstructured) ([]*corev1.Pod, error) {
	pods, err := kube.ListAs[corev1.Pod](ctx, client, object.Pod, workload.GetNamespace(), asSelector(specOf(workload).Selector))
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return hasEnded(pod) || !isNamedAfter(pod, object.RefOf(workload)) }), err
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podutils.IsPodReady(pod)
}
