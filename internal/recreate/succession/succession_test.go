package succession

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var noon = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)

const (
	port53    = "containers: [{ports: [{containerPort: 1, hostPort: 53}]}]"
	repelling = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: web}}}]}}"

	noPorts  = "node(s) didn't have free ports. preemption: No preemption victims found"
	noCPU    = "Insufficient cpu. preemption: No preemption victims found"
	tooLarge = "Insufficient cpu. preemption: Preemption is not helpful for scheduling"
)

func workload(t *testing.T, pod string, pods ...*corev1.Pod) Workload {
	t.Helper()
	obj := &unstructured.Unstructured{}
	text := "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {metadata: {labels: {app: web}}, spec: {" + pod + "}}}}"
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return Workload{obj, pods}
}

func pending(why string) *corev1.Pod {
	return &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, Message: why}}}}
}

func starting() *corev1.Pod { return &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}} }

func running() *corev1.Pod {
	pod := starting()
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

func ending(at time.Time) *corev1.Pod {
	pod := running()
	pod.DeletionTimestamp = &metav1.Time{Time: at}
	return pod
}

func TestContention(t *testing.T) {
	for other, want := range map[string]bool{
		port53:    true,
		repelling: true,
		"hostNetwork: true, containers: [{ports: [{containerPort: 53}]}]":                true,
		"hostNetwork: true, containers: [{ports: [{containerPort: 53, protocol: UDP}]}]": false,
		"containers: [{ports: [{containerPort: 53}]}]":                                   false,
		"containers: [{ports: [{containerPort: 53, hostPort: 153}]}]":                    false,
	} {
		if why := Contention(workload(t, port53).Unstructured, workload(t, other).Unstructured); (why != "") != want {
			t.Errorf("%s: got %q", other, why)
		}
	}
}

func TestWhenAnOldPodGivesWay(t *testing.T) {
	type pods = []*corev1.Pod
	for name, c := range map[string]struct {
		spec      string
		old, next pods
		overQuota bool
		want      bool
	}{
		"there is room":                     {port53, pods{running()}, pods{starting()}, false, false},
		"it has the port":                   {port53, pods{running()}, pods{pending(noPorts)}, false, true},
		"somebody else has":                 {"", pods{running()}, pods{pending(noPorts)}, false, false},
		"the nodes are full":                {"", pods{running()}, pods{pending(noCPU)}, false, true},
		"no node is large enough":           {"", pods{running()}, pods{pending(tooLarge)}, false, false},
		"a quota is used up":                {"", pods{running()}, nil, true, true},
		"a new pod has yet to prove itself": {port53, pods{running()}, pods{starting(), pending(noPorts)}, false, false},
		"it has":                            {port53, pods{running()}, pods{running(), pending(noPorts)}, false, true},
		"another old pod is ending":         {port53, pods{ending(noon), running()}, pods{pending(noPorts)}, false, false},
		"on a dead node":                    {port53, pods{ending(noon.Add(-time.Hour)), running()}, pods{pending(noPorts)}, false, true},
	} {
		scene := Scene{New: workload(t, c.spec, c.next...), Old: []Workload{workload(t, c.spec, c.old...)}, OverQuota: c.overQuota}
		first, pace := scene.Decide(Pace{}, noon)
		if second, _ := scene.Decide(pace, noon.Add(firstPatience)); first.Giver != nil || (second.Giver != nil) != c.want {
			t.Errorf("%s: the moves are %+v and %+v", name, first, second)
		}
	}
}

// Pods end, get nodes and turn ready at random times, and the operator forgets its pace.
func TestAtMostOnePodIsOutOfService(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		nodes, pace, now := 1+random.IntN(5), Pace{}, noon
		scene := Scene{New: workload(t, port53), Old: []Workload{workload(t, port53)}}
		old, next := &scene.Old[0], &scene.New
		for range nodes {
			old.Pods, next.Pods = append(old.Pods, running()), append(next.Pods, pending(noPorts))
		}
		for step := 0; unready(next.Pods) > 0; step++ {
			if random.IntN(20) == 0 {
				pace = Pace{}
			}
			var move Move
			now = now.Add(time.Duration(random.IntN(1000)) * time.Millisecond)
			move, pace = scene.Decide(pace, now)
			placed := len(scene.placed())
			leaving := slices.IndexFunc(old.Pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
			switch {
			case move.Giver != nil:
				old.Pods[0] = ending(now.Add(time.Hour))
				old.Pods = append(old.Pods[1:], old.Pods[0])
			case random.IntN(3) > 0:
			case leaving >= 0: // The scheduler is quick to use its node.
				old.Pods, next.Pods[placed] = slices.Delete(old.Pods, leaving, leaving+1), starting()
			case placed > 0:
				next.Pods[placed-1] = running()
			}
			serving := len(old.Pods) - scene.ending(now) + nodes - unready(next.Pods)
			if serving < nodes-1 || step > 1000 {
				t.Fatalf("seed %d: %d of %d pods serve after %d steps", seed, serving, nodes, step)
			}
		}
	}
}
