package succession

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

const (
	// firstPatience lets a shortage pass that is only momentary.
	firstPatience = 2 * time.Second
	// patience is how long the room that one pod has left may stay unused before the next gives way.
	patience = 15 * time.Second
	// schedulerLag is how long the scheduler may take to use room that it knows of.
	schedulerLag = 5 * time.Second
)

// Workload is one as it is in the cluster.
type Workload struct {
	*unstructured.Unstructured
	Pods []*corev1.Pod
}

func (w Workload) runsOn(node string) bool {
	return slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node })
}

// Scene is a new workload that is not ready, and the dropped ones that may be in its way.
type Scene struct {
	New Workload
	Old []Workload
	// OverQuota is true if a ResourceQuota rejects New's pods.
	OverQuota bool
	// PVCs are those that New shares with one of Old.
	PVCs []*corev1.PersistentVolumeClaim
}

// Pace remembers, for one new workload, when room was last made for it. The zero value is ready.
type Pace struct {
	notBefore time.Time
	// placed is how many of its pods had a node then.
	placed int
	// lastTry is set once a stale pod was deleted although no old pod is left to give way.
	lastTry bool
}

// IsPending reports whether the last move has yet to show its effect.
func (p Pace) IsPending(now time.Time) bool { return now.Before(p.notBefore) }

// Move is what to do next. It is zero if that is to wait.
type Move struct {
	// Giver is to give up one pod, and Why says for what.
	Giver *Workload
	Why   string
	// Node is where that pod should be, if that matters.
	Node string
	// InVain lists those that have given up all their pods, and not one new pod has started.
	InVain []Workload
	// Stale is a new pod to delete, so that its replacement is scheduled afresh.
	Stale *corev1.Pod
}

// Decide returns the next move, and the pace to remember.
func (s Scene) Decide(pace Pace, now time.Time) (Move, Pace) {
	blocked, givers, why := s.blockage()
	placed := s.placed()
	switch {
	case why == "":
		return Move{}, pace
	case s.ending(now) > 0 && len(placed) <= pace.placed:
		return Move{}, Pace{notBefore: now.Add(patience), placed: pace.placed}
	case pace.notBefore.IsZero():
		return Move{}, Pace{notBefore: now.Add(firstPatience), placed: len(placed)}
	case s.ending(now)+unready(placed) >= s.atOnce() && !s.mayNeedMorePods(pace, now):
		return Move{}, pace
	case len(placed) <= pace.placed && now.Before(pace.notBefore):
		return Move{Stale: s.stale(givers, now)}, pace
	}
	node := nodeFor(blocked)
	for _, giver := range givers {
		if slices.ContainsFunc(giver.Pods, func(pod *corev1.Pod) bool {
			return pod.DeletionTimestamp == nil && cmp.Or(node, pod.Spec.NodeName) == pod.Spec.NodeName
		}) {
			return Move{Giver: &giver, Why: why, Node: node}, Pace{notBefore: now.Add(patience), placed: len(placed)}
		}
	}
	switch {
	case len(placed) > pace.placed:
		return Move{}, Pace{notBefore: now.Add(patience), placed: len(placed)}
	case len(placed) == 0:
		return Move{InVain: slices.DeleteFunc(givers, func(giver Workload) bool { return !HasGivenWay(giver.Unstructured) })}, pace
	}
	if stale := s.stale(givers, now); stale != nil && !pace.lastTry {
		return Move{Stale: stale}, Pace{notBefore: pace.notBefore, placed: pace.placed, lastTry: true}
	}
	return Move{}, pace
}

// stale returns the youngest pod without a node, if that leaves room unused. When a pod goes whose anti-affinity
// kept another out, the scheduler does not look at the other again for five minutes.
func (s Scene) stale(givers []Workload, now time.Time) *corev1.Pod {
	waiting := slices.DeleteFunc(slices.Clone(s.New.Pods), func(pod *corev1.Pod) bool {
		node := nodeFor(pod)
		return unschedulable(pod) == "" || (node != "" && slices.ContainsFunc(givers, func(giver Workload) bool { return giver.runsOn(node) }))
	})
	if len(waiting) == 0 || !slices.ContainsFunc(givers, func(giver Workload) bool { return HasGivenWay(giver.Unstructured) }) {
		return nil
	}
	youngest := slices.MaxFunc(waiting, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	if now.Sub(youngest.CreationTimestamp.Time) < schedulerLag {
		return nil
	}
	return youngest
}

// blockage returns a new pod that cannot start, which is nil if it could not even be created, and the workloads that may be the cause.
func (s Scene) blockage() (blocked *corev1.Pod, givers []Workload, why string) {
	for _, pod := range s.New.Pods {
		if givers, why := s.inTheWayOf(pod); len(givers) > 0 {
			return pod, givers, why
		}
	}
	if s.OverQuota {
		return nil, s.where(func(old Workload) bool { return old.GetNamespace() == s.New.GetNamespace() }), "a quota has no room for both"
	}
	return nil, nil, ""
}

func (s Scene) inTheWayOf(pod *corev1.Pod) (givers []Workload, why string) {
	if s.awaitsVolume(pod) {
		return s.where(s.sharesVolume), "their volume can be attached to one node only"
	}
	message, node := unschedulable(pod), nodeFor(pod)
	onNode := func(old Workload) bool {
		return node == "" || len(old.Pods) == 0 || old.runsOn(node)
	}
	if !fault.SchedulerNeedsRoom(message) {
		return nil, ""
	}
	for _, old := range s.where(onNode) {
		if why := Contention(old.Unstructured, s.New.Unstructured); why != "" {
			return []Workload{old}, why
		}
	}
	if fault.SchedulerLacksCapacity(message) {
		return s.where(onNode), "no node has room for both"
	}
	return nil, ""
}

func (s Scene) where(match func(Workload) bool) []Workload {
	return slices.DeleteFunc(slices.Clone(s.Old), func(old Workload) bool { return !match(old) })
}

func (s Scene) sharesVolume(old Workload) bool {
	return slices.ContainsFunc(s.PVCs, func(pvc *corev1.PersistentVolumeClaim) bool {
		return isForOneNode(pvc) && storage.Uses(old.Unstructured, pvc)
	})
}

// awaitsVolume reports whether a pod has been given another node than the one that its volume is attached to.
func (s Scene) awaitsVolume(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending && slices.ContainsFunc(s.where(s.sharesVolume), func(old Workload) bool {
		return slices.ContainsFunc(old.Pods, func(other *corev1.Pod) bool {
			return cmp.Or(other.Spec.NodeName, pod.Spec.NodeName) != pod.Spec.NodeName
		})
	})
}

func unschedulable(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable && pod.Spec.NodeName == "" {
			return condition.Message
		}
	}
	return ""
}

// nodeFor returns the one node that a DaemonSet's pod is for, or "". pod may be nil.
func nodeFor(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	affinity := object.Part[map[string]any](pod.Spec.Affinity)
	field := fields.ParsePointer("/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/0/matchFields/0")
	if slices.Concat(field, fields.Pointer{"operator"}).Text(affinity) != string(corev1.NodeSelectorOpIn) {
		return ""
	}
	return slices.Concat(field, fields.Pointer{"values", "0"}).Text(affinity)
}

// placed returns the new pods that have all they need from the old ones.
func (s Scene) placed() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(s.New.Pods), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == "" || pod.DeletionTimestamp != nil || s.awaitsVolume(pod)
	})
}

func unready(pods []*corev1.Pod) int {
	return len(slices.DeleteFunc(slices.Clone(pods), podutils.IsPodReady))
}

// ending counts the old pods that are on their way out, or that a controller has yet to see should be.
func (s Scene) ending(now time.Time) (count int) {
	for _, old := range s.Old {
		leaving := slices.DeleteFunc(slices.Clone(old.Pods), func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil || handover.IsOverdue(pod, now) })
		observed, _, _ := unstructured.NestedInt64(old.Object, "status", "observedGeneration")
		count += len(leaving)
		if len(leaving) == 0 && observed < old.GetGeneration() {
			count++
		}
	}
	return count
}

// atOnce is how many pods may be out of service.
func (s Scene) atOnce() int {
	if s.New.GroupVersionKind().GroupKind() == object.DaemonSet {
		return health.MaxUnavailable(s.New.Unstructured)
	}
	return 1
}

// mayNeedMorePods reports whether the new pods, which have had their time and do not crash, may be waiting for each other.
func (s Scene) mayNeedMorePods(pace Pace, now time.Time) bool {
	return StartsTogether(s.New.Unstructured) && s.ending(now) == 0 && !now.Before(pace.notBefore) && !slices.ContainsFunc(s.New.Pods, handover.Crashes)
}

// StartsTogether is true for a workload whose pods may need each other to turn ready.
func StartsTogether(workload *unstructured.Unstructured) bool {
	return fields.Pointer{"spec", "podManagementPolicy"}.Text(workload.Object) == string(appsv1.ParallelPodManagement)
}
