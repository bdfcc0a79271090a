// Package immutable knows which fields of which kinds cannot be updated, and what
// recreating an object means. It needs no cluster.
package immutable

import (
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

var (
	selector = lockedField{path: "spec.selector", equal: sameSelector}
	roleRef  = []lockedField{{path: "roleRef.kind"}, {path: "roleRef.name"}}

	// lockedFields has the kinds that Refit recreates without consent. A Service's fields depend on each other: see serviceChanges.
	lockedFields = map[schema.GroupKind][]lockedField{
		object.Deployment: {selector},
		object.DaemonSet:  {selector},
		object.StatefulSet: {
			selector,
			{path: "spec.serviceName", omitted: ""},
			{path: "spec.podManagementPolicy", omitted: "OrderedReady"},
			{path: "spec.volumeClaimTemplates", equal: sameClaimTemplates, show: showClaimTemplates},
		},
		object.Job: {
			{path: "spec.template", show: hidden},
			{path: "spec.completions", omitted: int64(1)},
			{path: "spec.completionMode", omitted: "NonIndexed"},
			{path: "spec.podFailurePolicy", show: hidden},
			{path: "spec.successPolicy", show: hidden},
			{path: "spec.backoffLimitPerIndex"},
			{path: "spec.managedBy"},
			{path: "spec.selector", equal: func(old, next any) bool { return next == nil || sameSelector(old, next) }}, // The server makes up one that is omitted.
		},
		object.RoleBinding:        roleRef,
		object.ClusterRoleBinding: roleRef,
		object.Secret:             append(frozen("data"), lockedField{path: "type", omitted: "Opaque"}),
		object.ConfigMap:          frozen("data", "binaryData"),
		object.StorageClass: {
			{path: "provisioner"},
			{path: "parameters", show: hidden},
			{path: "reclaimPolicy", omitted: "Delete"},
			{path: "volumeBindingMode", omitted: "Immediate"},
		},
		object.PriorityClass: {
			{path: "value", omitted: int64(0)},
			{path: "preemptionPolicy", omitted: "PreemptLowerPriority"},
		},
	}
)

func sameSelector(a, b any) bool {
	return equality.Semantic.DeepEqual(object.Part[metav1.LabelSelector](a), object.Part[metav1.LabelSelector](b))
}

// Changes lists the known immutable fields that differ between two states of an
// object. A Job that the server has defaulted always differs.
func Changes(old, next *unstructured.Unstructured) (changes []Change) {
	kind := next.GroupVersionKind().GroupKind()
	if kind == object.Service {
		return serviceChanges(old, next)
	}
	for _, field := range lockedFields[kind] {
		if change, differs := field.change(old, next); differs {
			changes = append(changes, change)
		}
	}
	return changes
}

// Knows reports whether Changes knows a kind's immutable fields.
func Knows(kind schema.GroupKind) bool { return kind == object.Service || lockedFields[kind] != nil }

// Method describes how an object is replaced.
type Method struct {
	// Summary completes the sentence "It is recreated: …".
	Summary string
	// KeepsPods is true if the object's pods keep serving meanwhile.
	KeepsPods bool
}

// MethodFor describes how objects of a kind are replaced.
func MethodFor(kind schema.GroupKind) Method {
	switch kind {
	case object.Deployment, object.DaemonSet, object.StatefulSet:
		return Method{Summary: "its pods keep running and pass to the new workload, which replaces them by its update strategy", KeepsPods: true}
	case object.Job:
		return Method{Summary: "the old Job finishes, then the new one runs"}
	case object.Service:
		return Method{Summary: "deleted and created again at once, with a new address"}
	default:
		return Method{Summary: "deleted and created again at once"}
	}
}

// IsWorkload reports whether objects of a kind hand their pods over.
func IsWorkload(kind schema.GroupKind) bool { return MethodFor(kind).KeepsPods }

// HoldsData reports whether data is deleted with an object of a kind.
func HoldsData(kind schema.GroupKind) bool {
	return kind == object.PVC || kind == object.PV || kind == object.Namespace || kind == object.CRD
}

// Risk says what may be lost with an object, or "" if it is safe to recreate.
func Risk(live *unstructured.Unstructured) string {
	switch kind := live.GroupVersionKind().GroupKind(); {
	case HoldsData(kind):
		return "it holds data"
	case kind == object.Service && fields.Pointer{"spec", "type"}.Text(live.Object) == "LoadBalancer":
		return "it holds a load balancer's address"
	case !Knows(kind):
		return "Refit cannot tell what would be lost with it"
	default:
		return ""
	}
}
