package recreate

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func readyPods(count int, podLabels labels.Set, ports ...corev1.ContainerPort) (all []*corev1.Pod) {
	for range count {
		pod := podWith(podLabels)
		pod.Spec.Containers = []corev1.Container{{Ports: ports}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		all = append(all, pod)
	}
	return all
}

func TestHoldServicePort(t *testing.T) {
	split := func(number int32, having, lacking int) portSplit {
		return portSplit{
			number, readyPods(having, nil, corev1.ContainerPort{Name: "api", ContainerPort: number}),
			readyPods(lacking, nil, corev1.ContainerPort{Name: "http", ContainerPort: 8080}),
		}
	}
	for name, c := range map[string]struct {
		split            portSplit
		live, next, want string
		switches         bool
	}{
		"renamed":                 {split(8080, 3, 1), "http", "api", "8080", false},
		"moved, most are old":     {split(9090, 1, 2), "http", "api", "http", false},
		"moved, half are new":     {split(9090, 2, 2), "http", "api", "api", true},
		"moved, already switched": {split(9090, 1, 2), "api", "api", "api", false},
		"moved, to a number":      {split(9090, 2, 2), "http", "9090", "9090", false},
	} {
		interim := parse(t, "Service", "spec: {ports: [{port: 80, targetPort: "+c.next+"}]}")
		switches := c.split.holdServicePort(interim, parse(t, "Service", "spec: {ports: [{port: 80, targetPort: "+c.live+"}]}"), targetsOf(interim)[0])
		if got := targetsOf(interim)[0].port.String(); got != c.want || switches != c.switches {
			t.Errorf("%s: got %s, switching: %t", name, got, switches)
		}
	}
}

func TestNarrow(t *testing.T) {
	pods := func(count int, podLabels string) []*corev1.Pod {
		return readyPods(count, setOf(t, podLabels), corev1.ContainerPort{Name: "api", ContainerPort: 9090})
	}
	starting := pods(3, "pod-template-hash=starting")
	for _, pod := range starting {
		pod.Status.Conditions = nil
	}
	const api = "ports: [{port: 80, targetPort: api}]"
	for name, c := range map[string]struct {
		spec string
		pods []*corev1.Pod
		want string
	}{
		"a Deployment":         {api, pods(2, "pod-template-hash=a"), "app=web,pod-template-hash=a"},
		"a StatefulSet":        {api, pods(2, "controller-revision-hash=a"), "app=web,controller-revision-hash=a"},
		"the most ready pods":  {api, slices.Concat(starting, pods(1, "pod-template-hash=a"), pods(2, "pod-template-hash=b")), "app=web,pod-template-hash=b"},
		"none is ready":        {api, starting, "app=web"},
		"no revision label":    {api, pods(2, "app=web"), "app=web"},
		"a headless Service":   {api + ", clusterIP: None", pods(2, "pod-template-hash=a"), "app=web"},
		"a port of other pods": {"ports: [{port: 80, targetPort: api}, {port: 81, targetPort: admin}]", pods(2, "pod-template-hash=a"), "app=web"},
		"a port by number":     {"ports: [{port: 80, targetPort: api}, {port: 81, targetPort: 81}]", pods(2, "pod-template-hash=a"), "app=web,pod-template-hash=a"},
	} {
		service := parse(t, "Service", "spec: {selector: {app: web}, "+c.spec+"}")
		narrow(service, c.pods)
		if got := asSelector(selectionsOf(service)[0].selector).String(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
