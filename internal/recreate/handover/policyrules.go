package handover

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

type peer = networkingv1.NetworkPolicyPeer

// policyRule is one for either direction.
type policyRule struct {
	peers []peer
	ports []networkingv1.NetworkPolicyPort
}

func ingressOf(policy networkingv1.NetworkPolicySpec) (rules []policyRule) {
	for _, rule := range policy.Ingress {
		rules = append(rules, policyRule{rule.From, rule.Ports})
	}
	return rules
}

func egressOf(policy networkingv1.NetworkPolicySpec) (rules []policyRule) {
	for _, rule := range policy.Egress {
		rules = append(rules, policyRule{rule.To, rule.Ports})
	}
	return rules
}

// unite returns the rules of all versions, of which the last two are the live and the next. A peer that is relabelled
// between those is admitted under both its labels: a new pod must reach an old one's port, and the reverse.
func unite(rulesOf func(networkingv1.NetworkPolicySpec) []policyRule, versions []networkingv1.NetworkPolicySpec, relabels []Relabel) (united []policyRule) {
	twins := relabelledPeers(rulesOf(versions[len(versions)-2]), rulesOf(versions[len(versions)-1]), relabels)
	for _, version := range versions {
		for _, rule := range rulesOf(version) {
			rule.peers = slices.Clone(rule.peers)
			for _, twin := range twins {
				if has(rule.peers, twin[0]) || has(rule.peers, twin[1]) {
					rule.peers = addNew(addNew(rule.peers, twin[0]), twin[1])
				}
			}
			if !slices.ContainsFunc(united, rule.equals) {
				united = append(united, rule)
			}
		}
	}
	return united
}

func (r policyRule) equals(other policyRule) bool {
	return equality.Semantic.DeepEqual(r.peers, other.peers) && equality.Semantic.DeepEqual(r.ports, other.ports)
}

// Relabel is a workload, and the one whose pods take the place of its own.
type Relabel struct{ From, To *unstructured.Unstructured }

// relabelledPeers pairs a peer that is dropped with one that is added, if they select a workload's pods before and after.
func relabelledPeers(was, will []policyRule, relabels []Relabel) (twins [][2]peer) {
	for _, gone := range peersOnlyIn(was, will) {
		for _, added := range peersOnlyIn(will, was) {
			follows := func(r Relabel) bool { return singlesOut(gone, r.From) && singlesOut(added, r.To) }
			if equality.Semantic.DeepEqual(gone.NamespaceSelector, added.NamespaceSelector) && slices.ContainsFunc(relabels, follows) {
				twins = append(twins, [2]peer{gone, added})
			}
		}
	}
	return twins
}

// singlesOut is false for a peer that also selects pods without labels.
func singlesOut(p peer, workload *unstructured.Unstructured) bool {
	if p.PodSelector == nil {
		return false
	}
	selector := asSelector(*p.PodSelector)
	return selector.Matches(labels.Set(specOf(workload).Template.Labels)) && !selector.Matches(labels.Set{})
}

func peersOnlyIn(rules, others []policyRule) (peers []peer) {
	for _, rule := range rules {
		for _, each := range rule.peers {
			if !slices.ContainsFunc(others, func(other policyRule) bool { return has(other.peers, each) }) {
				peers = addNew(peers, each)
			}
		}
	}
	return peers
}

func has[T any](list []T, item T) bool {
	return slices.ContainsFunc(list, func(other T) bool { return equality.Semantic.DeepEqual(item, other) })
}

func addNew[T any](list []T, item T) []T {
	if has(list, item) {
		return list
	}
	return append(list, item)
}
