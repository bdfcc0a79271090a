package plan

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// GapOfRecreate says why a workload whose pods are handed over is without any for a time, or "".
func GapOfRecreate(step *Step) string {
	if len(step.Changes) == 0 || !immutable.MethodFor(step.Ref.GroupKind()).KeepsPods {
		return ""
	}
	return gapOf(step.Live, step.Intent)
}

// GapOf says why any other step loses requests, or "".
func GapOf(step *Step) string {
	kind, template := step.Ref.GroupKind(), fields.Pointer{"spec", "template"}
	switch {
	case step.Gap != "":
		return step.Gap
	case kind == object.Service && step.Action == Recreate:
		return "it gets another address"
	case kind == object.Service && len(step.Givers) > 0:
		return "what it takes from " + object.RefOf(step.Givers[0]).String() + " leads nowhere for a moment"
	case !immutable.IsWorkload(kind) || step.Action != Update || step.Predicted == nil:
		return ""
	}
	was, _ := template.Get(step.Live.Object)
	will, _ := template.Get(step.Predicted.Object)
	if reflect.DeepEqual(was, will) {
		return ""
	}
	return gapOf(step.Live, step.Predicted)
}

// gapOf says why the way in which next replaces the pods of live leaves a time without any, or "".
func gapOf(live, next *unstructured.Unstructured) string {
	kind, pods := next.GroupVersionKind().GroupKind(), podsWanted(live, next)
	strategy := "updateStrategy"
	if kind == object.Deployment {
		strategy = "strategy"
	}
	bound := func(name, fallback string, roundUp bool) int {
		value := intstr.Parse(fallback)
		switch given, _ := (fields.Pointer{"spec", strategy, "rollingUpdate", name}).Get(next.Object); given := given.(type) {
		case string:
			value = intstr.FromString(given)
		case int64:
			return int(given)
		}
		count, _ := intstr.GetScaledValueFromIntOrPercent(&value, pods, roundUp) // The server has validated it.
		return count
	}
	var unavailable int
	switch method := (fields.Pointer{"spec", strategy, "type"}).Text(next.Object); {
	case pods == 0, method == "OnDelete":
		return ""
	case method == "Recreate":
		return "the strategy Recreate stops all pods before it starts new ones"
	case kind == object.Deployment:
		// With no room to surge, Kubernetes takes down one pod even if the percentage rounds to none.
		if unavailable = bound("maxUnavailable", "25%", false); bound("maxSurge", "25%", true) == 0 {
			unavailable = max(unavailable, 1)
		}
	case kind == object.DaemonSet && bound("maxSurge", "0", true) > 0:
		return ""
	case pods == 1:
		return "a " + kind.Kind + " stops its only pod before it starts the new one"
	case kind == object.DaemonSet:
		unavailable = bound("maxUnavailable", "1", true)
	}
	if unavailable >= pods {
		return "its maxUnavailable lets all pods stop before a new one is ready"
	}
	return ""
}

// podsWanted returns how many pods a workload is to have. A count that the chart leaves out carries over.
func podsWanted(live, next *unstructured.Unstructured) int {
	if next.GroupVersionKind().GroupKind() == object.DaemonSet {
		nodes, _, _ := unstructured.NestedInt64(live.Object, "status", "desiredNumberScheduled")
		return int(nodes)
	}
	replicas, given, _ := unstructured.NestedInt64(next.Object, "spec", "replicas")
	if !given {
		replicas, _, _ = unstructured.NestedInt64(live.Object, "spec", "replicas")
	}
	return int(replicas)
}
