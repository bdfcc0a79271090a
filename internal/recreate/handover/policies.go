package handover

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// A policy engine may take half a minute to learn of a pod's new labels, so there is no right moment to switch a
// NetworkPolicy. But policies add up. While pods of both versions run, temporary ones select the old and
// the new pods, and allow each of them what either version of the policy allows.

const (
	overlapPrefix = "refit-overlap-"
	// policyLag is more than the 35 s that Cilium may take.
	policyLag = 40 * time.Second
)

func isPolicy(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().GroupKind() == object.NetworkPolicy
}

// IsOverlap reports whether ref names one of the policies that Overlaps returns.
func IsOverlap(ref object.Ref) bool {
	return ref.GroupKind() == object.NetworkPolicy && strings.HasPrefix(ref.Name, overlapPrefix)
}

// MovesPolicy reports whether two versions of a NetworkPolicy differ in what they select, or in their ports.
func MovesPolicy(live, next *unstructured.Unstructured) bool {
	return !reflect.DeepEqual(selectionsOf(live), selectionsOf(next)) || !reflect.DeepEqual(targetsOf(live), targetsOf(next))
}

// PolicyLeaves reports whether the next version of a NetworkPolicy no longer selects, admits or opens a port of a workload's present pods.
func PolicyLeaves(live, next, workload *unstructured.Unstructured) bool {
	template := specOf(workload).Template
	has := func(policy *unstructured.Unstructured, peer bool) bool {
		return slices.ContainsFunc(selectionsOf(policy), func(s selection) bool { return s.peer == peer && s.matches(template.Labels) })
	}
	closed := slices.ContainsFunc(targetsOf(live), func(was target) bool {
		number := was.in(template.Spec)
		return number != 0 && !slices.ContainsFunc(targetsOf(next), func(will target) bool { return will.in(template.Spec) == number })
	})
	return live.GetNamespace() == workload.GetNamespace() && ((has(live, true) && !has(next, true)) || (has(live, false) && (closed || !has(next, false))))
}

// OverlapRef names the nth temporary policy of one of a release's.
func OverlapRef(owner object.Owner, policy object.Ref, n int) object.Ref {
	return object.NewRef(object.NetworkPolicy, policy.Namespace, fmt.Sprint(overlapPrefix, object.Hash(owner.String(), policy.Name), "-", n))
}

// Overlaps returns the temporary policies for a change from live to next, one for each pod selector.
// earlier are those that exist, from a change that has not finished. They come first, and lose nothing.
func Overlaps(live, next *unstructured.Unstructured, earlier []*unstructured.Unstructured, relabels []Relabel) (overlaps []*unstructured.Unstructured, err error) {
	was, will := policyOf(live), policyOf(next)
	// A direction that only one version restricts is left to that version.
	union := networkingv1.NetworkPolicySpec{PolicyTypes: sets.List(sets.New(was.PolicyTypes...).Intersection(sets.New(will.PolicyTypes...)))}
	if len(union.PolicyTypes) == 0 {
		return nil, nil
	}
	var versions []networkingv1.NetworkPolicySpec
	for _, overlap := range earlier {
		versions = append(versions, policyOf(overlap))
	}
	versions = append(versions, was, will)
	for _, rule := range unite(ingressOf, versions, relabels) {
		if slices.Contains(union.PolicyTypes, networkingv1.PolicyTypeIngress) {
			union.Ingress = append(union.Ingress, networkingv1.NetworkPolicyIngressRule{From: rule.peers, Ports: rule.ports})
		}
	}
	for _, rule := range unite(egressOf, versions, relabels) {
		if slices.Contains(union.PolicyTypes, networkingv1.PolicyTypeEgress) {
			union.Egress = append(union.Egress, networkingv1.NetworkPolicyEgressRule{To: rule.peers, Ports: rule.ports})
		}
	}
	refs, selectors := nameOverlaps(next, earlier, was.PodSelector, will.PodSelector)
	for i, ref := range refs {
		union.PodSelector = selectors[i]
		overlap, err := object.From(ref, &networkingv1.NetworkPolicy{Spec: union})
		if err != nil {
			return nil, err
		}
		overlaps = append(overlaps, overlap)
	}
	return overlaps, nil
}

// nameOverlaps leaves each earlier policy its name and selector, whichever of them exist, and gives each further selector a free name.
func nameOverlaps(policy *unstructured.Unstructured, earlier []*unstructured.Unstructured, wanted ...labelSelector) (refs []object.Ref, selectors []labelSelector) {
	for _, overlap := range earlier {
		refs, selectors = append(refs, object.RefOf(overlap)), append(selectors, policyOf(overlap).PodSelector)
	}
	for _, selector := range wanted {
		selectors = addNew(selectors, selector)
	}
	for n := 0; len(refs) < len(selectors); n++ {
		refs = addNew(refs, OverlapRef(object.OwnerOf(policy), object.RefOf(policy), n))
	}
	return refs, selectors
}

// policyOf fills in the policy types as the server does.
func policyOf(policy *unstructured.Unstructured) networkingv1.NetworkPolicySpec {
	spec := object.Part[networkingv1.NetworkPolicySpec](policy.Object["spec"])
	if len(spec.PolicyTypes) > 0 {
		return spec
	}
	spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
	if len(spec.Egress) > 0 {
		spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
	}
	return spec
}

// AwaitPolicyUnused returns a Wait while a NetworkPolicy that is to be deleted may still matter: to a pod that is
// ending, or to one of the workloads' whose new labels a policy engine may not know yet. pods are those of its namespace.
func AwaitPolicyUnused(policy *unstructured.Unstructured, workloads []object.Ref, pods []*corev1.Pod, now time.Time) (wait error) {
	for _, pod := range pods {
		selected := slices.ContainsFunc(selectionsOf(policy), func(s selection) bool { return s.matches(pod.Labels) })
		ours := slices.ContainsFunc(workloads, func(workload object.Ref) bool { return isNamedAfter(pod, workload) })
		switch left := policyLag - now.Sub(relabelledAt(pod)); {
		case hasEnded(pod), IsOverdue(pod, now):
		case pod.DeletionTimestamp != nil && selected:
			return fault.Polling(slowPoll, "the pod %s to end before its network policy is deleted", pod.Name)
		case ours && left > 0:
			wait = fault.Polling(min(left, 5*slowPoll), "the network policy engine to learn the new labels of the pod %s", pod.Name)
		}
	}
	return wait
}

// relabelledAt is zero for a pod that no handover has touched.
func relabelledAt(pod *corev1.Pod) time.Time {
	for _, entry := range pod.ManagedFields {
		if entry.Manager == fields.PatchManager && entry.Time != nil {
			return entry.Time.Time
		}
	}
	return time.Time{}
}
