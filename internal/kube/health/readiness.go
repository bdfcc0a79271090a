// Package health says whether an object has finished starting.
package health

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
	case kind == object.PVC && phase == "Pending":
		// A PVC may wait for its first pod, and that pod's workload is waited for.
		return Health{}
	case kind == object.DaemonSet && fields.Pointer{"spec", "updateStrategy", "type"}.Text(obj.Object) == "OnDelete":
		return ofDaemonSetOnDelete(obj)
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
	return Health{Awaited: cmp.Or(replicaFailure(obj), stuckRoll(obj, result.Message), result.Message, result.Status.String()), Failed: result.Status == status.FailedStatus}
}

// stuckRoll rewords kstatus, which blames a Deployment's old pods while they wait for new ones.
func stuckRoll(obj *unstructured.Unstructured, message string) string {
	unavailable, _, _ := unstructured.NestedInt64(obj.Object, "status", "unavailableReplicas")
	if unavailable == 0 || !strings.HasPrefix(message, "Pending termination") {
		return ""
	}
	return fmt.Sprintf("new pods not ready: %d", unavailable)
}

// replicaFailure says why a workload's pods are rejected, where a count would not.
func replicaFailure(obj *unstructured.Unstructured) string {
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

func ofDaemonSetOnDelete(set *unstructured.Unstructured) Health {
	count := func(name string) int64 {
		n, _, _ := unstructured.NestedInt64(set.Object, "status", name)
		return n
	}
	if count("observedGeneration") < set.GetGeneration() || count("numberAvailable") < count("desiredNumberScheduled") {
		return Health{Awaited: "not all pods are available"}
	}
	return Health{}
}
