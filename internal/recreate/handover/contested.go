package handover

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// A Deployment adopts every ReplicaSet without an owner that its selector
// matches, and scales it to zero. Where selectors overlap, a handover therefore
// leaves none that could be adopted: the old ones terminate before their Deployment
// does, and the stand-ins are hidden until they are granted to the successor.

// holdFinalizer keeps a terminating ReplicaSet in place, or its Deployment would create another.
const holdFinalizer = "refit.dev/hold"

var pausedField = fields.Pointer{"spec", "paused"}

// isContested reports whether another Deployment, live or in the chart, selects the ReplicaSets or their stand-ins.
func (h *Handover) isContested(ctx context.Context, m *mover) (bool, error) {
	list, err := h.Client.List(ctx, m.ref(object.Deployment, ""), labels.Everything())
	if apierrors.IsForbidden(err) {
		return true, nil // The steps for a contested handover are safe in either case.
	} else if err != nil {
		return false, fault.Rejected(m.Ref, err)
	}
	others := list.Items
	for _, next := range h.Desired {
		if ref := object.RefOf(next); ref.GroupKind() == object.Deployment && ref.Namespace == m.Ref.Namespace {
			others = append(others, *next)
		}
	}
	return slices.ContainsFunc(others, func(other unstructured.Unstructured) bool {
		wanted := asSelector(specOf(&other).Selector)
		return other.GetName() != m.Ref.Name && slices.ContainsFunc(m.replicaSets, func(set *appsv1.ReplicaSet) bool {
			return wanted.Matches(labels.Set(set.Labels)) || wanted.Matches(relabelled(set.Spec.Template.Labels, m.relabels))
		})
	}), nil
}

// retireIfContested deletes the ReplicaSets, but not their pods, while the Deployment still owns them.
func (h *Handover) retireIfContested(ctx context.Context, m *mover) (err error) {
	known := m.Contested
	if !known {
		if m.Contested, err = h.isContested(ctx, m); !m.Contested {
			return err
		}
	}
	retiring := slices.DeleteFunc(slices.Clone(m.replicaSets), func(set *appsv1.ReplicaSet) bool { return set.DeletionTimestamp != nil })
	if len(retiring) == 0 {
		return nil
	}
	if m.record(retiring) || !known {
		if err := h.Save(ctx); err != nil {
			return err
		}
	}
	for _, set := range retiring {
		if err := h.retire(ctx, m, set); err != nil {
			return err
		}
	}
	return fault.Polling(quickPoll, "the pods of %s to be released", m.Ref)
}

func (h *Handover) retire(ctx context.Context, m *mover, set *appsv1.ReplicaSet) error {
	if !isHeld(set) {
		if err := h.setFinalizers(ctx, m, set, append(slices.Clone(set.Finalizers), holdFinalizer)); err != nil {
			return err
		}
	}
	return h.deleteReplicaSet(ctx, set, dependentsOf(set))
}

func isHeld(set *appsv1.ReplicaSet) bool { return slices.Contains(set.Finalizers, holdFinalizer) }

// isLosingReplicaSets reports whether the old Deployment is still there, but has begun to lose its ReplicaSets.
func (m *mover) isLosingReplicaSets() bool {
	return !m.vacant() && m.live.GetUID() == m.Old.GetUID() && (len(m.ReplicaSets) > 0 || slices.ContainsFunc(m.replicaSets, isHeld))
}

// removeHoldFinalizers removes holdFinalizer, so that the deletion of the retired ReplicaSets finishes.
func (h *Handover) removeHoldFinalizers(ctx context.Context, m *mover) (failed error) {
	for _, set := range m.replicaSets {
		if isHeld(set) {
			others := slices.DeleteFunc(slices.Clone(set.Finalizers), func(name string) bool { return name == holdFinalizer })
			failed = fault.Worst(failed, h.setFinalizers(ctx, m, set, others))
		}
	}
	return failed
}

func (h *Handover) setFinalizers(ctx context.Context, m *mover, set *appsv1.ReplicaSet, finalizers []string) error {
	ref := m.ref(object.ReplicaSet, set.Name)
	patched, err := patchDependent(ctx, h.Client, ref, set, kube.Patch{Metadata: kube.PatchMetadata{Finalizers: finalizers}})
	if err == nil {
		set.Finalizers, set.ResourceVersion = patched.GetFinalizers(), patched.GetResourceVersion()
	}
	return fault.Rejected(ref, err)
}

// hiddenStandIns returns the stand-ins that have yet to be granted.
func (m *mover) hiddenStandIns() []*appsv1.ReplicaSet {
	return slices.DeleteFunc(slices.Clone(m.replicaSets), func(set *appsv1.ReplicaSet) bool {
		return !m.Contested || metav1.GetControllerOf(set) != nil || !m.isStandIn(set)
	})
}

// pausedForStandIns returns the successor in a paused form, or nil if it needs
// none. Without its stand-ins, it would start all its pods at once.
func (m *mover) pausedForStandIns() *unstructured.Unstructured {
	if !m.Contested || len(m.ReplicaSets) == 0 || (!m.vacant() && len(m.hiddenStandIns()) == 0) {
		return nil
	}
	carried := m.next.DeepCopy()
	CarryOver(carried, m.Old)
	if already, _ := pausedField.Get(carried.Object); already == true {
		return nil
	}
	paused := m.next.DeepCopy()
	pausedField.Set(paused.Object, true)
	return paused
}

// grantStandIns gives each hidden stand-in its labels and its owner in one write.
func (h *Handover) grantStandIns(ctx context.Context, movers []*mover) (failed error) {
	for _, m := range slices.DeleteFunc(slices.Clone(movers), (*mover).vacant) {
		for _, set := range m.hiddenStandIns() {
			failed = fault.Worst(failed, h.Paced("grant", true, func() error { return h.grant(ctx, m, set) }))
		}
	}
	return failed
}

func (h *Handover) grant(ctx context.Context, m *mover, set *appsv1.ReplicaSet) error {
	owner := metav1.NewControllerRef(m.live, m.live.GroupVersionKind())
	owner.BlockOwnerDeletion = nil // Setting it may need permission on the Deployment's finalizers.
	granted := kube.PatchMetadata{Labels: map[string]*string{}, OwnerReferences: []metav1.OwnerReference{*owner}}
	for key, value := range set.Spec.Template.Labels {
		granted.Labels[key] = &value
	}
	ref := m.ref(object.ReplicaSet, set.Name)
	_, err := patchDependent(ctx, h.Client, ref, set, kube.Patch{Metadata: granted})
	return fault.Rejected(ref, err)
}

// CheckDaemonSets rejects a handover whose pods another DaemonSet selects. That
// would adopt them while they have no owner, and delete them as surplus. charted
// holds the chart's DaemonSets in the workload's namespace. Consent overrides it.
func CheckDaemonSets(ctx context.Context, client kube.Client, live, next *unstructured.Unstructured, charted []*unstructured.Unstructured) error {
	self := object.RefOf(live)
	running, err := kube.ListAs[appsv1.DaemonSet](ctx, client, object.DaemonSet, self.Namespace, labels.Everything())
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	selectors := map[string]labelSelector{}
	for _, set := range running {
		selectors[set.Name] = *set.Spec.Selector
	}
	for _, set := range charted {
		// One whose selector changes is absent during the handover. A Deployment's pods have an owner again before any is created.
		if was, runs := selectors[set.GetName()]; self.GroupKind() != object.Deployment {
			selectors[set.GetName()] = specOf(set).Selector
		} else if runs && !equality.Semantic.DeepEqual(was, specOf(set).Selector) {
			delete(selectors, set.GetName())
		}
	}
	if self.GroupKind() == object.DaemonSet {
		delete(selectors, self.Name)
	}
	m := &mover{Move: &Move{Ref: self}, was: specOf(live), will: specOf(next)}
	before, after := labels.Set(m.was.Template.Labels), relabelled(m.was.Template.Labels, new(Handover).relabelsFor(m))
	for _, name := range slices.Sorted(maps.Keys(selectors)) {
		wanted := asSelector(selectors[name])
		stays := slices.ContainsFunc(running, func(set *appsv1.DaemonSet) bool {
			return set.Name == name && equality.Semantic.DeepEqual(*set.Spec.Selector, selectors[name])
		})
		if wanted.Matches(after) || (stays && wanted.Matches(before)) {
			return needsConsent("%s selects its pods too (%s), and would adopt and delete them, so they would not serve until new ones are ready",
				m.ref(object.DaemonSet, name), wanted)
		}
	}
	return nil
}
