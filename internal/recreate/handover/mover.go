package handover

import (
	"context"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// mover is a Move and its current state in the cluster.
type mover struct {
	*Move
	// next is the chart's version, or nil if the chart has dropped the object.
	next *unstructured.Unstructured
	live *unstructured.Unstructured
	// doomed is set while the object is yet to be deleted.
	doomed *unstructured.Unstructured

	// The rest is for workloads.
	was, will   workloadSpec
	replicaSets []*appsv1.ReplicaSet
	pods        []*corev1.Pod
	// relabels maps label keys to the new template's value, or to nil where it has none.
	relabels map[string]*string
}

type labelSelector = metav1.LabelSelector

// workloadSpec is what Deployments, StatefulSets and DaemonSets have in common.
type workloadSpec struct {
	Selector labelSelector          `json:"selector"`
	Template corev1.PodTemplateSpec `json:"template"`
}

func specOf(workload *unstructured.Unstructured) workloadSpec {
	return object.Part[workloadSpec](workload.Object["spec"])
}

func (m *mover) strategy() strategy { return strategyFor(m.Ref.GroupKind()) }

// vacant reports whether the old object is gone or terminating, and the new one is not there yet.
func (m *mover) vacant() bool { return m.live == nil || m.live.GetDeletionTimestamp() != nil }

func (m *mover) ref(kind schema.GroupKind, name string) object.Ref {
	return object.NewRef(kind, m.Ref.Namespace, name)
}

// mark is the value of LabelHandover on this workload's pods.
func (m *mover) mark() string { return object.Hash(m.Ref.Kind, m.Ref.Name) }

// workloads returns the movers that have pods and are still in the chart.
func (h *Handover) workloads(ctx context.Context) ([]*mover, error) {
	movers, err := h.observe(ctx)
	return slices.DeleteFunc(slices.Clone(movers), func(m *mover) bool { return m.next == nil || !immutable.IsWorkload(m.Ref.GroupKind()) }), err
}

// observe reads from the server, not a cache: what it finds decides what is deleted.
func (h *Handover) observe(ctx context.Context) ([]*mover, error) {
	if h.movers != nil {
		return h.movers, nil
	}
	movers := make([]*mover, len(h.Journal.Moves))
	for i, move := range h.Journal.Moves {
		movers[i] = &mover{Move: move, next: h.Desired[move.Ref.Key()]}
		if err := h.read(ctx, movers[i]); err != nil {
			return nil, fault.Rejected(move.Ref, err)
		}
	}
	h.movers = movers
	return movers, nil
}

func (h *Handover) read(ctx context.Context, m *mover) (err error) {
	if m.live, err = h.Client.Get(ctx, m.Ref); err != nil || !immutable.IsWorkload(m.Ref.GroupKind()) {
		return err
	}
	m.was = specOf(m.Old)
	selectors := []labels.Selector{asSelector(m.was.Selector), labels.SelectorFromSet(labels.Set{LabelHandover: m.mark()})}
	if m.next != nil {
		m.will = specOf(m.next)
		m.relabels = h.relabelsFor(m)
		if m.Recovered && m.Ref.GroupKind() == object.Deployment && !m.vacant() {
			clear(m.relabels) // A ReplicaSet that it has not adopted would replace each pod that is relabelled.
		}
		selectors = append(selectors, asSelector(m.will.Selector))
	}
	if m.Ref.GroupKind() == object.Deployment {
		if m.replicaSets, err = listAll[appsv1.ReplicaSet](ctx, h.Client, m.ref(object.ReplicaSet, ""), selectors); err != nil {
			return err
		}
		m.replicaSets = slices.DeleteFunc(m.replicaSets, func(set *appsv1.ReplicaSet) bool { return !m.hasReplicaSet(set) })
		for _, set := range m.replicaSets {
			if set.Labels[LabelHandover] == m.mark() && metav1.GetControllerOf(set) == nil {
				selectors = append(selectors, asSelector(*set.Spec.Selector)) // It may be of a version that was abandoned.
			}
		}
	}
	m.pods, err = listAll[corev1.Pod](ctx, h.Client, m.ref(object.Pod, ""), selectors)
	m.pods = slices.DeleteFunc(m.pods, func(pod *corev1.Pod) bool { return !m.hasPod(pod) })
	return err
}

func (m *mover) controls(uid types.UID) bool {
	return uid == m.Old.GetUID() || (m.live != nil && uid == m.live.GetUID())
}

// hasPod tells the workload's own pods from others that its selector matches.
// An orphan is its own if the workload named it, and still selected it or marked it.
func (m *mover) hasPod(pod *corev1.Pod) bool {
	if controller := metav1.GetControllerOf(pod); controller != nil {
		return m.controls(controller.UID) ||
			slices.ContainsFunc(m.replicaSets, func(set *appsv1.ReplicaSet) bool { return set.UID == controller.UID })
	}
	if pod.Labels[LabelHandover] != m.mark() && !asSelector(m.was.Selector).Matches(labels.Set(pod.Labels)) {
		return false
	}
	if m.Ref.GroupKind() == object.Deployment {
		return strings.HasPrefix(pod.GenerateName, m.Ref.Name+"-") && (m.recordOf(pod) != nil || (m.Recovered && isNamedAfter(pod, m.Ref)))
	}
	return pod.GenerateName == m.Ref.Name+"-"
}

// listAll lists what any of the selectors matches, by name.
func listAll[T any, P interface {
	*T
	metav1.Object
}](ctx context.Context, client kube.Client, scope object.Ref, selectors []labels.Selector) ([]*T, error) {
	found := map[string]*T{}
	for i, selector := range selectors {
		if slices.ContainsFunc(selectors[:i], func(earlier labels.Selector) bool { return earlier.String() == selector.String() }) {
			continue
		}
		items, err := kube.ListAs[T](ctx, client, scope.GroupKind(), scope.Namespace, selector)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			found[P(item).GetName()] = item
		}
	}
	all := make([]*T, 0, len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		all = append(all, found[name])
	}
	return all, nil
}

func asSelector(selector labelSelector) labels.Selector {
	parsed, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return labels.Nothing() // The server rejects such a selector.
	}
	return parsed
}
