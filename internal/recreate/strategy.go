// Package recreate replaces objects whose immutable fields changed.
//
// Each kind has a small strategy. For workloads the strategies serve one
// release-wide Handover, in which the running pods pass from the old workload to
// the new one, and that then replaces them as in any rolling update.
package recreate

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// strategy knows how to replace the objects of one kind. Its steps may be cut
// off after any write: each looks at the cluster and does what is left.
type strategy interface {
	// changes lists the immutable fields that differ.
	changes(old, next *unstructured.Unstructured) []Change
	// method describes the replacement to a person.
	method() Method
	// check refuses, before any write, what cannot be carried through.
	check(ctx context.Context, client kube.Client, old, next *unstructured.Unstructured) error
	// vacate frees the old object's name. It waits until the name is free.
	vacate(ctx context.Context, h *Handover, m *mover) error
	// finish waits for the new object to take over, and clears up after the old.
	finish(ctx context.Context, h *Handover, m *mover) error
}

// Method describes how an object is replaced.
type Method struct {
	// Summary completes the sentence "It is recreated: …".
	Summary string
	// KeepsPods is true if the object's pods keep serving meanwhile.
	KeepsPods bool
}

var (
	selector = immutable{path: "spec.selector", equal: sameAs[labelSelector]}
	roleRef  = replace{fields: []immutable{{path: "roleRef.kind"}, {path: "roleRef.name"}}}

	strategies = map[schema.GroupKind]strategy{
		object.Deployment: deployment{replace{fields: []immutable{selector}}},
		object.DaemonSet:  daemonSet{replace{fields: []immutable{selector}}},
		object.StatefulSet: statefulSet{daemonSet{replace{fields: []immutable{
			selector,
			{path: "spec.serviceName", omitted: ""},
			{path: "spec.podManagementPolicy", omitted: "OrderedReady"},
			{path: "spec.volumeClaimTemplates", equal: sameClaimTemplates, show: showClaimTemplates},
		}}}},
		object.Job: job{replace{fields: []immutable{
			{path: "spec.template", show: hidden},
			{path: "spec.completions", omitted: int64(1)},
			{path: "spec.completionMode", omitted: "NonIndexed"},
			{path: "spec.podFailurePolicy", show: hidden},
		}}},
		object.Service:            service{},
		object.RoleBinding:        roleRef,
		object.ClusterRoleBinding: roleRef,
		object.Secret:             replace{fields: append(frozen("data"), immutable{path: "type", omitted: "Opaque"})},
		object.ConfigMap:          replace{fields: frozen("data", "binaryData")},
		object.StorageClass: replace{fields: []immutable{
			{path: "provisioner"},
			{path: "parameters", show: hidden},
			{path: "reclaimPolicy", omitted: "Delete"},
			{path: "volumeBindingMode", omitted: "Immediate"},
		}},
		object.PriorityClass: replace{fields: []immutable{
			{path: "value", omitted: int64(0)},
			{path: "preemptionPolicy", omitted: "PreemptLowerPriority"},
		}},
	}
)

func strategyFor(kind schema.GroupKind) strategy {
	if known, ok := strategies[kind]; ok {
		return known
	}
	return replace{}
}

// Changes lists the known immutable fields that differ between two states of an
// object. It needs no cluster. A Job that the server has defaulted always differs.
func Changes(old, next *unstructured.Unstructured) []Change {
	return strategyFor(next.GroupVersionKind().GroupKind()).changes(old, next)
}

// MethodFor describes how objects of a kind are replaced.
func MethodFor(kind schema.GroupKind) Method { return strategyFor(kind).method() }

// Knows reports whether a kind has a strategy of its own.
func Knows(kind schema.GroupKind) bool { return strategies[kind] != nil }

// Risk says what may be lost with an object, or "" if it is safe to recreate.
func Risk(live *unstructured.Unstructured) string {
	switch kind := live.GroupVersionKind().GroupKind(); {
	case kind == object.PVC, kind == object.PV, kind == object.Namespace, kind == object.CRD:
		return "it holds data"
	case kind == object.Service && fields.Pointer{"spec", "type"}.Text(live.Object) == "LoadBalancer":
		return "it holds a load balancer's address"
	case !Knows(kind):
		return "Refit cannot tell what would be lost with it"
	default:
		return ""
	}
}

// IsWorkload reports whether objects of a kind hand their pods over.
func IsWorkload(kind schema.GroupKind) bool { return MethodFor(kind).KeepsPods }
