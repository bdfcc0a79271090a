// Package succession lets a workload that the chart has dropped give way to one that cannot start beside it.
//
// Where there is room for both, nothing happens here. Otherwise the old workload is scaled down
// pod by pod, and only on evidence that the new pods are kept out by something that it holds.
package succession

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

type podTemplate = corev1.PodTemplateSpec

func templateOf(workload *unstructured.Unstructured) podTemplate {
	template, _ := fields.Pointer{"spec", "template"}.Get(workload.Object)
	return object.Part[podTemplate](template)
}

// Contention says why the pods of two workloads cannot share a node, or returns "".
func Contention(a, b *unstructured.Unstructured) string {
	first, second := templateOf(a), templateOf(b)
	switch {
	case hostPorts(first.Spec).HasAny(hostPorts(second.Spec).UnsortedList()...):
		return "they need the same host port"
	case a.GetNamespace() == b.GetNamespace() && (repels(first, second) || repels(second, first)):
		return "an anti-affinity keeps them apart"
	default:
		return ""
	}
}

func hostPorts(pod corev1.PodSpec) sets.Set[string] {
	ports := sets.New[string]()
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, port := range container.Ports {
			if pod.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort != 0 {
				ports.Insert(fmt.Sprint(port.HostPort, "/", cmp.Or(port.Protocol, corev1.ProtocolTCP)))
			}
		}
	}
	return ports
}

func repels(pod, other podTemplate) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && selector.Matches(labels.Set(other.Labels))
	})
}

// MustGoFirst reports whether no pod of a new workload may start while an old one's has a PVC that only one node, or
// one pod, may write. A Deployment that rolls runs two versions on its volume in every update, so it may here too.
func MustGoFirst(next *unstructured.Unstructured, pvc *corev1.PersistentVolumeClaim) bool {
	rolls := next.GroupVersionKind().GroupKind() == object.Deployment && fields.Pointer{"spec", "strategy", "type"}.Text(next.Object) != "Recreate"
	return slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) || (isForOneNode(pvc) && !rolls)
}

func isForOneNode(pvc *corev1.PersistentVolumeClaim) bool {
	return !slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteMany) && !slices.Contains(pvc.Spec.AccessModes, corev1.ReadOnlyMany)
}
