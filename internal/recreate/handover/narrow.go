package handover

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// narrow keeps old pods out of a Service in the write that moves it from one named
// port to another. Pods that lack the port have an EndpointSlice of their own.
// With all pods selected the two slices would swap roles, in two writes of any
// order, and between those neither may have a port.
func (h *Handover) narrow(ctx context.Context, interim *unstructured.Unstructured, state serviceState, newPods []*corev1.Pod) error {
	revision, found := narrowing(interim, state.selected, newPods)
	if !found {
		return nil
	}
	ref := object.RefOf(state.live)
	err := patchChild(ctx, h.Client.DryRun(), state.live, kube.Patch{Spec: map[string]any{"selector": map[string]any{revision.key: revision.value}}})
	if fault.ReasonOf(fault.Rejected(ref, err)) != "" {
		return nil // Switching without narrowing is better than not switching.
	}
	if err == nil {
		fields.Pointer{"spec", "selector", revision.key}.Set(interim.Object, revision.value)
	}
	return err
}

// narrowing returns the label of new pods that can serve every port for a step.
func narrowing(service *unstructured.Unstructured, selected, newPods []*corev1.Pod) (revisionLabel, bool) {
	if immutable.IsHeadless(service) {
		return revisionLabel{}, false // The old pods would lose their DNS records.
	}
	selected = ready(selected)
	served := slices.DeleteFunc(targetsOf(service), func(t target) bool { return !slices.ContainsFunc(selected, t.reaches) })
	return commonestRevision(slices.DeleteFunc(ready(newPods), func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(served, func(t target) bool { return !t.reaches(pod) })
	}))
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
