// Package health says whether an object has finished starting.
package health

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Health is how far an object has come.
type Health struct {
	// Awaited says what is missing. It is empty when the object is ready.
	Awaited string
	// Failed is true if the object says that it has given up.
	Failed bool
	// Finished is true for a Job or Pod that has run to its end, well or not.
	Finished bool
	// Tolerable is true if all that is missing may be due to sick nodes, of which the object says that it bears so many.
	Tolerable bool
	// Paused is true for a Deployment that is not waited for, because it rolls out nothing.
	Paused bool
}

// Ready reports whether nothing is awaited.
func (h Health) Ready() bool { return h.Awaited == "" }

// Of reads obj as kstatus does, except where that would end an upgrade too early or never.
func Of(obj *unstructured.Unstructured) Health {
	if obj.GetDeletionTimestamp() != nil {
		return Health{Awaited: terminating(obj)}
	}
	phase := fields.Pointer{"status", "phase"}.Text(obj.Object)
	switch kind := obj.GroupVersionKind().GroupKind(); {
	case kind == object.Job:
		return ofJob(obj)
	case kind == object.Pod && phase == "Succeeded":
		return Health{Finished: true}
	case kind == object.Pod && phase == "Failed":
		return Health{Awaited: "the pod failed", Failed: true, Finished: true}
	case kind == object.Pod: // kstatus gives up on one that is unschedulable or crashes, though it may yet run.
		return Health{Awaited: byKstatus(obj).Awaited}
	case kind == object.Deployment && isPaused(obj):
		return Health{Paused: true}
	case kind == object.PVC && phase == "Pending":
		// A PVC may wait for its first pod, and that pod's workload is waited for.
		return Health{}
	case kind == object.DaemonSet:
		return ofDaemonSet(obj)
	default:
		return byKstatus(obj)
	}
}

func terminating(obj *unstructured.Unstructured) string {
	if finalizers := obj.GetFinalizers(); len(finalizers) > 0 {
		return "being deleted, held by the finalizer " + strings.Join(finalizers, ", ")
	}
	return "being deleted"
}

func byKstatus(obj *unstructured.Unstructured) Health {
	result, err := status.Compute(obj)
	if err != nil || result.Status == status.CurrentStatus {
		return Health{} // A status that kstatus cannot read says nothing about readiness.
	}
	return Health{Awaited: cmp.Or(ReplicaFailure(obj), stuckRoll(obj, result.Message), result.Message, result.Status.String()), Failed: result.Status == status.FailedStatus}
}

// stuckRoll rewords kstatus, which blames a Deployment's old pods while they wait for new ones.
func stuckRoll(obj *unstructured.Unstructured, message string) string {
	unavailable, _, _ := unstructured.NestedInt64(obj.Object, "status", "unavailableReplicas")
	if unavailable == 0 || !strings.HasPrefix(message, "Pending termination") {
		return ""
	}
	return fmt.Sprintf("new pods not ready: %d", unavailable)
}

// ReplicaFailure says why a workload's pods are rejected, where a count would not.
func ReplicaFailure(obj *unstructured.Unstructured) string {
	read, err := status.GetObjectWithConditions(obj.Object)
	if err != nil {
		return ""
	}
	for _, condition := range read.Status.Conditions {
		if condition.Type == "ReplicaFailure" && condition.Status == "True" {
			return condition.Message
		}
	}
	return ""
}

func ofJob(job *unstructured.Unstructured) Health {
	read, err := status.GetObjectWithConditions(job.Object)
	if err != nil {
		return Health{Awaited: err.Error()}
	}
	for _, condition := range read.Status.Conditions {
		switch {
		case condition.Status != "True":
		case condition.Type == "Complete":
			return Health{Finished: true}
		case condition.Type == "Failed":
			return Health{Awaited: "failed: " + cmp.Or(condition.Message, condition.Reason), Failed: true, Finished: true}
		case condition.Type == "Suspended":
			return Health{}
		}
	}
	return Health{Awaited: "not finished"}
}

// isPaused is false until the controller has seen the latest spec. Nothing more then happens, so there is nothing to wait for.
func isPaused(deployment *unstructured.Unstructured) bool {
	paused, _, _ := unstructured.NestedBool(deployment.Object, "spec", "paused")
	return paused && count(deployment, "observedGeneration") >= deployment.GetGeneration()
}

func count(obj *unstructured.Unstructured, statusField string) int64 {
	n, _, _ := unstructured.NestedInt64(obj.Object, "status", statusField)
	return n
}

func ofDaemonSet(set *unstructured.Unstructured) Health {
	observed, desired, available := count(set, "observedGeneration") >= set.GetGeneration(), count(set, "desiredNumberScheduled"), count(set, "numberAvailable")
	onDelete := fields.Pointer{"spec", "updateStrategy", "type"}.Text(set.Object) == "OnDelete"
	var state Health
	switch {
	case !onDelete:
		state = byKstatus(set)
	case !observed || available < desired:
		state.Awaited = "not all pods are available"
	}
	updated := onDelete || count(set, "updatedNumberScheduled") >= desired
	state.Tolerable = !state.Ready() && observed && updated && available > 0 && desired-available <= int64(MaxUnavailable(set))
	return state
}

// MaxUnavailable returns how many of a DaemonSet's pods may be missing at once. It is at least 1, also for one that surges.
func MaxUnavailable(set *unstructured.Unstructured) int {
	given, _ := fields.Pointer{"spec", "updateStrategy", "rollingUpdate", "maxUnavailable"}.Get(set.Object)
	limit, _ := intstr.GetScaledValueFromIntOrPercent(new(object.Part[intstr.IntOrString](given)), int(count(set, "desiredNumberScheduled")), true) // The server has validated it.
	return max(limit, 1)
}

// ReadyPods returns how many a workload has. One that is being deleted no longer keeps count.
func ReadyPods(workload *unstructured.Unstructured) int32 {
	if workload.GetDeletionTimestamp() != nil {
		return 0
	}
	return int32(count(workload, "readyReplicas") + count(workload, "numberReady"))
}
