package immutable

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// serviceChanges takes an omitted address for the one that the server assigned. The
// server does the same for None, and so would leave the Service headless.
func serviceChanges(old, next *unstructured.Unstructured) (changes []Change) {
	was, will := object.Part[corev1.ServiceSpec](old.Object["spec"]), object.Part[corev1.ServiceSpec](next.Object["spec"])
	if was.Type == corev1.ServiceTypeExternalName || will.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	from, to := addressOf(was), addressOf(will)
	if from != to && (to != allocated || from == corev1.ClusterIPNone) {
		changes = append(changes, Change{Field: "spec.clusterIP", From: from, To: to})
	}
	if was.Type == corev1.ServiceTypeLoadBalancer && will.Type == was.Type {
		if change, differs := (lockedField{path: "spec.loadBalancerClass"}).change(old, next); differs && will.LoadBalancerClass != nil {
			changes = append(changes, change)
		}
	}
	if was.HealthCheckNodePort != 0 && will.HealthCheckNodePort != 0 && was.HealthCheckNodePort != will.HealthCheckNodePort {
		changes = append(changes, Change{Field: "spec.healthCheckNodePort", From: show(was.HealthCheckNodePort), To: show(will.HealthCheckNodePort)})
	}
	if len(was.IPFamilies) > 0 && len(will.IPFamilies) > 0 && was.IPFamilies[0] != will.IPFamilies[0] && from != corev1.ClusterIPNone {
		changes = append(changes, Change{Field: "spec.ipFamilies", From: show(was.IPFamilies), To: show(will.IPFamilies)})
	}
	return changes
}

// IsHeadless reports whether a Service has no cluster IP.
func IsHeadless(service *unstructured.Unstructured) bool {
	return addressOf(object.Part[corev1.ServiceSpec](service.Object["spec"])) == corev1.ClusterIPNone
}

const allocated = "(allocated)"

func addressOf(spec corev1.ServiceSpec) string {
	switch {
	case spec.ClusterIP != "":
		return spec.ClusterIP
	case len(spec.ClusterIPs) > 0:
		return spec.ClusterIPs[0]
	default:
		return allocated
	}
}

// omitAllocatedAddresses leaves out of a dry run what only live's deletion will free.
func omitAllocatedAddresses(trial, live *unstructured.Unstructured) {
	var held []any
	patterns := []string{"/spec/ports/*/nodePort", "/spec/healthCheckNodePort", "/spec/clusterIP"}
	for _, pattern := range patterns {
		for _, field := range fields.ParsePointer(pattern).Expand(live.Object) {
			if value, _ := field.Get(live.Object); value != corev1.ClusterIPNone {
				held = append(held, value)
			}
		}
	}
	for _, pattern := range patterns {
		for _, field := range fields.ParsePointer(pattern).Expand(trial.Object) {
			if value, _ := field.Get(trial.Object); fields.IsScalar(value) && slices.Contains(held, value) {
				field.Remove(trial.Object)
			}
		}
	}
}
