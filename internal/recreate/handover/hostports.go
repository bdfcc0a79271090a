package handover

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ShareHostPort reports whether the pods of two workloads need the same port on their
// nodes. A renamed workload cannot start before the old one is deleted.
func ShareHostPort(a, b *unstructured.Unstructured) bool {
	taken := hostPorts(a)
	return slices.ContainsFunc(hostPorts(b), func(port string) bool { return slices.Contains(taken, port) })
}

func hostPorts(workload *unstructured.Unstructured) (ports []string) {
	pod := specOf(workload).Template.Spec
	for _, container := range pod.Containers {
		for _, port := range container.Ports {
			if pod.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort != 0 {
				ports = append(ports, fmt.Sprint(port.HostPort, port.Protocol == "UDP"))
			}
		}
	}
	return ports
}
