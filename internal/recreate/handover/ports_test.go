package handover

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

var (
	http8080    = corev1.ContainerPort{Name: "http", ContainerPort: 8080}
	api8080     = corev1.ContainerPort{Name: "api", ContainerPort: 8080}
	api9090     = corev1.ContainerPort{Name: "api", ContainerPort: 9090}
	metrics9090 = corev1.ContainerPort{Name: "metrics", ContainerPort: 9090}
)

func TestHoldServicePort(t *testing.T) {
	split := func(having int, port corev1.ContainerPort, lacking int, ports ...corev1.ContainerPort) portSplit {
		return portSplit{number: port.ContainerPort, having: readyPods(having, nil, port), lacking: readyPods(lacking, nil, ports...)}
	}
	service := func(target string) *unstructured.Unstructured {
		return parse(t, "Service", "spec: {ports: [{port: 80, targetPort: "+target+"}]}")
	}
	for name, c := range map[string]struct {
		split            portSplit
		live, next, want string
		switches         bool
	}{
		"renamed":                        {split(3, api8080, 1, http8080), "http", "api", "8080", false},
		"renamed, already by number":     {split(3, api8080, 1, http8080), "8080", "api", "8080", false},
		"named for the first time":       {split(3, api8080, 1), "8080", "api", "8080", false},
		"moved, most are old":            {split(1, api9090, 2, http8080), "http", "api", "http", false},
		"moved, half are new":            {split(2, api9090, 2, http8080), "http", "api", "api", true},
		"moved, to a number":             {split(2, api9090, 2, http8080), "http", "9090", "9090", false},
		"switched, a new pod fails":      {split(1, api9090, 2, http8080), "api", "api", "api", false},
		"switched, all new pods fail":    {split(0, api9090, 2, http8080), "api", "api", "http", false},
		"a failed version's target":      {split(0, api9090, 2, http8080), "rest", "api", "http", false},
		"moved onto another port":        {split(1, api9090, 2, http8080, metrics9090), "http", "api", "http", false},
		"switched, onto another port":    {split(2, api9090, 1, http8080, metrics9090), "api", "api", "api", false},
		"switched, old pods unreachable": {split(0, api9090, 2), "api", "api", "api", false},
	} {
		interim := service(c.next)
		c.split.wanted = targetsOf(interim)[0]
		switches := c.split.keepServicePort(interim, serviceState{
			live: service(c.live), earlier: []*unstructured.Unstructured{service(c.next), service("http")}, selected: slices.Concat(c.split.having, c.split.lacking),
		})
		if got := targetsOf(interim)[0].port.String(); got != c.want || switches != c.switches {
			t.Errorf("%s: got %s, switching: %t", name, got, switches)
		}
	}
}

func TestNarrowing(t *testing.T) {
	pods := func(count int, podLabels string) []*corev1.Pod { return readyPods(count, setOf(t, podLabels), api9090) }
	starting := pods(3, "pod-template-hash=starting")
	for _, pod := range starting {
		pod.Status.Conditions = nil
	}
	andPort := func(target string) string {
		return "ports: [{port: 80, targetPort: api}, {port: 81, targetPort: " + target + "}]"
	}
	const api = "ports: [{port: 80, targetPort: api}]"
	for name, c := range map[string]struct {
		spec    string
		newPods []*corev1.Pod
		want    revisionLabel
	}{
		"a Deployment":           {api, pods(2, "pod-template-hash=a"), revisionLabel{"pod-template-hash", "a"}},
		"a StatefulSet":          {api, pods(2, "controller-revision-hash=a"), revisionLabel{"controller-revision-hash", "a"}},
		"the most ready pods":    {api, slices.Concat(starting, pods(1, "pod-template-hash=a"), pods(2, "pod-template-hash=b")), revisionLabel{"pod-template-hash", "b"}},
		"a port by number":       {andPort("81"), pods(2, "pod-template-hash=a"), revisionLabel{"pod-template-hash", "a"}},
		"a port that no pod has": {andPort("admin"), pods(2, "pod-template-hash=a"), revisionLabel{"pod-template-hash", "a"}},
		"a port of other pods":   {spec: andPort("metrics"), newPods: pods(2, "pod-template-hash=a")},
		"none is ready":          {spec: api, newPods: starting},
		"no revision label":      {spec: api, newPods: pods(2, "app=web")},
		"a headless Service":     {spec: api + ", clusterIP: None", newPods: pods(2, "pod-template-hash=a")},
	} {
		selected := slices.Concat(c.newPods, readyPods(1, nil, metrics9090))
		if got, found := narrowing(parse(t, "Service", "spec: {"+c.spec+"}"), selected, c.newPods); got != c.want || found != (c.want.key != "") {
			t.Errorf("%s: got %v, %t", name, got, found)
		}
	}
}
