package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// selectorPaths says where the kinds that select pods by label keep their
// selectors. The first says which pods the object is for; others are peers.
var selectorPaths = map[schema.GroupKind][]string{
	object.Service:       {"/spec/selector"},
	object.PDB:           {"/spec/selector"},
	object.NetworkPolicy: {"/spec/podSelector", "/spec/ingress/*/from/*/podSelector", "/spec/egress/*/to/*/podSelector"},
}

// SelectsPods reports whether objects of a kind find pods by label.
func SelectsPods(kind schema.GroupKind) bool { return selectorPaths[kind] != nil }

// selection is one selector of a Service, PDB or NetworkPolicy.
type selection struct {
	at       fields.Pointer
	peer     bool
	selector labelSelector
}

func (s selection) matches(podLabels labels.Set) bool {
	return asSelector(s.selector).Matches(podLabels)
}

// bridgeLabel means, on a pod, that s selected it before the pod was relabelled.
func (s selection) bridgeLabel() string {
	return bridgePrefix + object.Hash(asSelector(s.selector).String())
}

func selectionsOf(selecting *unstructured.Unstructured) (all []selection) {
	kind := selecting.GroupVersionKind().GroupKind()
	for i, path := range selectorPaths[kind] {
		for _, at := range fields.ParsePointer(path).Expand(selecting.Object) {
			value, _ := at.Get(selecting.Object)
			if kind != object.Service {
				all = append(all, selection{at, i > 0, object.Part[labelSelector](value)})
			} else if wanted := object.Part[map[string]string](value); len(wanted) > 0 {
				all = append(all, selection{at, false, labelSelector{MatchLabels: wanted}})
			}
		}
	}
	return all
}

// ownSelection returns the selector that says which pods an object is for.
func ownSelection(selecting *unstructured.Unstructured) (selection, bool) {
	if selecting == nil {
		return selection{}, false
	}
	if all := selectionsOf(selecting); len(all) > 0 && !all[0].peer {
		return all[0], true
	}
	return selection{}, false
}

// Selects reports whether a Service, PDB or NetworkPolicy is for a workload's pods.
func Selects(selecting, workload *unstructured.Unstructured) bool {
	own, selects := ownSelection(selecting)
	return selects && selecting.GetNamespace() == workload.GetNamespace() && own.matches(specOf(workload).Template.Labels)
}

// CutsOffOldPods reports whether updating a workload and an object that selects its pods, each in place,
// would cut the workload's old pods off before new ones are ready.
func CutsOffOldPods(liveWorkload, nextWorkload, liveSelecting, nextSelecting *unstructured.Unstructured) bool {
	before, selected := ownSelection(liveSelecting)
	after, selects := ownSelection(nextSelecting)
	if !selected || !selects || liveWorkload.GetNamespace() != liveSelecting.GetNamespace() {
		return false
	}
	was, will := specOf(liveWorkload).Template, specOf(nextWorkload).Template
	if !before.matches(was.Labels) || !after.matches(will.Labels) {
		return false
	}
	return !after.matches(was.Labels) || slices.ContainsFunc(targetsOf(nextSelecting), func(t target) bool { return t.missedBy(was.Spec, will.Spec) })
}

// transit is a pod with the labels that it is about to have.
type transit struct {
	pod   *corev1.Pod
	after labels.Set
	// mayGain is true if no selector can lose the pod by its gaining a label.
	mayGain bool
}

// bridge moves each object that relabelling would cut off to a selector that
// matches before and after: its new one if that can, else a temporary label.
func (h *Handover) bridge(ctx context.Context, movers []*mover) error {
	if !slices.ContainsFunc(movers, (*mover).isToBeRelabelled) {
		return nil
	}
	selectingObjects, err := h.readSelecting(ctx)
	if err != nil {
		return err
	}
	transits := transitsOf(movers, selectingObjects)
	var edits []labelEdit
	var lives, interims []*unstructured.Unstructured
	for _, live := range slices.DeleteFunc(selectingObjects, isPolicy) { // Policies add up, so they overlap instead.
		interim, needed := bridged(live, h.Desired[object.RefOf(live).Key()], transits[live.GetNamespace()])
		if edits = append(edits, needed...); !reflect.DeepEqual(live, interim) {
			lives, interims = append(lives, live), append(interims, interim)
		}
	}
	if err := h.editLabels(ctx, stepBridgePods, edits); err != nil {
		return err
	}
	return h.Paced("bridge selectors", len(lives) > 0, func() (failed error) {
		for i, live := range lives {
			failed = fault.Worst(failed, fault.Rejected(object.RefOf(live), h.patchSpec(ctx, live, interims[i])))
		}
		return failed
	})
}

func (m *mover) isToBeRelabelled() bool {
	return slices.ContainsFunc(m.pods, func(pod *corev1.Pod) bool { return !labels.Equals(pod.Labels, relabelled(pod.Labels, m.relabels)) })
}

func (h *Handover) readSelecting(ctx context.Context) (selectingObjects []*unstructured.Unstructured, err error) {
	for _, ref := range h.Selecting {
		live, err := h.Client.Get(ctx, ref)
		if err != nil {
			return nil, fault.Rejected(ref, err)
		}
		if live != nil && (object.OwnerOf(live) == h.Owner || h.Desired[ref.Key()] != nil) {
			selectingObjects = append(selectingObjects, live)
		}
	}
	return selectingObjects, nil
}

// transitsOf returns the movers' pods by namespace.
func transitsOf(movers []*mover, selectingObjects []*unstructured.Unstructured) map[string][]transit {
	excludes := func(s selection) bool { return excludesLabels(s.selector) }
	fragile := slices.ContainsFunc(selectingObjects, func(f *unstructured.Unstructured) bool { return slices.ContainsFunc(selectionsOf(f), excludes) })
	all := map[string][]transit{}
	for _, m := range movers {
		for _, pod := range m.pods {
			all[pod.Namespace] = append(all[pod.Namespace], transit{pod, relabelled(pod.Labels, m.relabels), !fragile && !excludesLabels(m.was.Selector)})
		}
	}
	return all
}

func excludesLabels(selector labelSelector) bool {
	return slices.ContainsFunc(selector.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
		return e.Operator == metav1.LabelSelectorOpNotIn || e.Operator == metav1.LabelSelectorOpDoesNotExist
	})
}

// bridged returns the interim form of a selecting object, and the labels that pods need for it.
func bridged(live, next *unstructured.Unstructured, transits []transit) (interim *unstructured.Unstructured, edits []labelEdit) {
	interim = live.DeepCopy()
	for _, old := range selectionsOf(live) {
		final, hasFinal := ownSelection(next)
		// A pod that the chart takes out of the selection need not stay selected.
		staying := slices.DeleteFunc(slices.Clone(transits), func(t transit) bool {
			return !old.matches(t.pod.Labels) || (hasFinal && !final.matches(t.after))
		})
		if keepsSelecting(old, staying) {
			continue
		}
		// The final selector is the better bridge, as it also keeps the pods of workloads that do not change.
		if gains, possible := gainsFor(final, staying); hasFinal && possible {
			value, _ := final.at.Get(next.Object)
			old.at.Set(interim.Object, value)
			edits = append(edits, gains...)
			continue
		}
		for _, t := range staying {
			edits = append(edits, labelEdit{t.pod, map[string]*string{old.bridgeLabel(): new("true")}})
		}
		selectBridge(interim, old)
	}
	return interim, edits
}

// gainsFor returns the labels to add ahead of time so that s selects the pods, if adding is enough.
func gainsFor(s selection, transits []transit) (gains []labelEdit, possible bool) {
	for _, t := range transits {
		added := map[string]*string{}
		for _, key := range keysOf(s.selector) {
			if t.mayGain && t.after.Has(key) && !labels.Set(t.pod.Labels).Has(key) {
				added[key] = new(t.after[key])
			}
		}
		if !s.matches(relabelled(t.pod.Labels, added)) {
			return nil, false
		}
		gains = append(gains, labelEdit{t.pod, added})
	}
	return gains, true
}

// keepsSelecting reports whether s selects all the pods, both before and after they are relabelled.
func keepsSelecting(s selection, transits []transit) bool {
	return !slices.ContainsFunc(transits, func(t transit) bool { return !s.matches(t.pod.Labels) || !s.matches(t.after) })
}

func selectBridge(selecting *unstructured.Unstructured, old selection) {
	bridge := map[string]any{old.bridgeLabel(): "true"}
	if selecting.GroupVersionKind().GroupKind() != object.Service {
		bridge = map[string]any{"matchLabels": bridge}
	}
	old.at.Set(selecting.Object, bridge)
}

func (h *Handover) patchSpec(ctx context.Context, live, wanted *unstructured.Unstructured) error {
	from, _ := json.Marshal(live.Object["spec"]) // Both were decoded from JSON.
	to, _ := json.Marshal(wanted.Object["spec"])
	difference, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return fmt.Errorf("making the interim selector: %w", err)
	}
	return patchChild(ctx, h.Client, live, kube.Patch{
		// With the chart's hash still on it, the object could be mistaken for unchanged after a revert.
		Metadata: kube.PatchMetadata{Annotations: map[string]*string{object.AnnotationIntent: new(object.InterimIntent)}},
		Spec:     object.Part[map[string]any](json.RawMessage(difference)),
	})
}

func patchChild(ctx context.Context, client kube.Client, live *unstructured.Unstructured, patch kube.Patch) error {
	return client.Retry(ctx, live, func(now *unstructured.Unstructured) error {
		_, err := client.Patch(ctx, object.RefOf(now), now, patch)
		return err
	})
}
