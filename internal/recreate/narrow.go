package recreate

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// narrow keeps old pods out of a Service in the write that moves it from one named
// port to another. Pods that lack the port have an EndpointSlice of their own.
// With all pods selected the two slices would swap roles, in two writes of any
// order, and between those neither may have a port.
func narrow(service *unstructured.Unstructured, newPods []*corev1.Pod) {
	spec := decode[corev1.ServiceSpec](service.Object["spec"])
	if addressOf(spec) == corev1.ClusterIPNone {
		return // The old pods would lose their DNS records.
	}
	serving := slices.DeleteFunc(slices.Clone(newPods), func(pod *corev1.Pod) bool { return !isReady(pod) || !hasNamedPorts(pod, service) })
	if revision, found := commonestRevision(serving); found {
		_ = unstructured.SetNestedField(service.Object, revision.value, "spec", "selector", revision.key) // It has a selector.
	}
}

func hasNamedPorts(pod *corev1.Pod, service *unstructured.Unstructured) bool {
	return !slices.ContainsFunc(targetsOf(service), func(t target) bool { return t.port.Type == intstr.String && t.in(pod.Spec) == 0 })
}

// revisionLabel is the label that a workload's controller gives the pods of one template.
type revisionLabel struct{ key, value string }

func commonestRevision(pods []*corev1.Pod) (commonest revisionLabel, found bool) {
	counts := map[revisionLabel]int{}
	for _, pod := range pods {
		key := appsv1.ControllerRevisionHashLabelKey
		if pod.Labels[key] == "" {
			key = hashLabel
		}
		label := revisionLabel{key, pod.Labels[key]}
		if counts[label]++; label.value != "" && counts[label] > counts[commonest] {
			commonest, found = label, true
		}
	}
	return commonest, found
}
