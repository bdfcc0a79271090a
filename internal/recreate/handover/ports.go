package handover

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

var targetPaths = map[schema.GroupKind]string{
	object.Service:       "/spec/ports/*/targetPort",
	object.NetworkPolicy: "/spec/ingress/*/ports/*/port",
}

// target is a port of the pods that a Service or NetworkPolicy selects, by name or number.
type target struct {
	at   fields.Pointer
	port intstr.IntOrString
}

func targetsOf(selecting *unstructured.Unstructured) (targets []target) {
	if path, has := targetPaths[selecting.GroupVersionKind().GroupKind()]; has {
		for _, at := range fields.ParsePointer(path).Expand(selecting.Object) {
			value, _ := at.Get(selecting.Object)
			targets = append(targets, target{at, object.Part[intstr.IntOrString](value)})
		}
	}
	return targets
}

// in returns the number of the port if pod declares it, else 0.
func (t target) in(pod corev1.PodSpec) int32 {
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, port := range container.Ports {
			if (port.Name != "" && t.port == intstr.FromString(port.Name)) || t.port == intstr.FromInt32(port.ContainerPort) {
				return port.ContainerPort
			}
		}
	}
	return 0
}

// missedBy reports whether pods from the new template have the port and an old one has not.
func (t target) missedBy(old, template corev1.PodSpec) bool {
	return t.in(old) == 0 && t.in(template) != 0
}

// Interim returns the Services that cannot take their final form yet, because
// old pods still run that lack a port which the chart has renamed or moved. It
// also returns the Deployments that must not roll yet.
func (h *Handover) Interim(ctx context.Context) (map[object.Key]*unstructured.Unstructured, error) {
	movers, err := h.workloads(ctx)
	if err != nil {
		return nil, err
	}
	interims := map[object.Key]*unstructured.Unstructured{}
	for key, next := range h.Desired {
		interim, err := h.holdPorts(ctx, next, movers)
		if err != nil {
			return nil, fault.Rejected(object.RefOf(next), err)
		}
		if !reflect.DeepEqual(interim, next) {
			interims[key], h.awaited = interim, fmt.Sprintf("the old pods to be replaced, which lack a port that %s names", object.RefOf(next))
		}
	}
	for _, m := range movers {
		if paused := m.pausedForStandIns(); paused != nil {
			interims[m.Ref.Key()], h.awaited = paused, fmt.Sprintf("the pods of %s to be adopted", m.Ref)
			h.paused = append(h.paused, m.Ref)
		}
	}
	return interims, nil
}

func (h *Handover) holdPorts(ctx context.Context, next *unstructured.Unstructured, movers []*mover) (*unstructured.Unstructured, error) {
	splits := splitsByPort(next, movers)
	if len(splits) == 0 || isPolicy(next) {
		return next, nil
	}
	live, err := h.Client.Get(ctx, object.RefOf(next))
	if live == nil {
		return next, err
	}
	interim := next.DeepCopy()
	return interim, h.holdServicePorts(ctx, interim, live, splits)
}

// portSplit divides the selected pods by whether they have a port. Those that are never to have it are left out.
type portSplit struct {
	wanted target
	number int32
	// named is the port by the name that the new pods give it.
	named           target
	having, lacking []*corev1.Pod
}

// splitsByPort has an entry for each target port that an old pod lacks.
func splitsByPort(selecting *unstructured.Unstructured, movers []*mover) (splits []portSplit) {
	for _, wanted := range targetsOf(selecting) {
		if split := splitByPort(selecting, wanted, movers); len(split.lacking) > 0 {
			splits = append(splits, split)
		}
	}
	return splits
}

func splitByPort(selecting *unstructured.Unstructured, wanted target, movers []*mover) portSplit {
	split := portSplit{wanted: wanted}
	own, selects := ownSelection(selecting)
	for _, m := range movers {
		if !selects || m.Ref.Namespace != selecting.GetNamespace() || !own.matches(m.will.Template.Labels) {
			continue
		}
		for _, pod := range m.pods {
			switch {
			case pod.DeletionTimestamp != nil || hasEnded(pod):
			case wanted.missedBy(pod.Spec, m.will.Template.Spec):
				split.lacking, split.number = append(split.lacking, pod), wanted.in(m.will.Template.Spec)
				split.named = wanted.namedIn(m.will.Template.Spec)
			case wanted.in(pod.Spec) != 0:
				split.having = append(split.having, pod)
			}
		}
	}
	return split
}

// LosesRequests reports whether a Service will send requests to a port that some of its pods lack. That is so
// if it goes by a number that changes, and the old and the new pods have no name for the port in common.
func LosesRequests(liveWorkload, nextWorkload, liveService, nextService *unstructured.Unstructured) bool {
	was, will := specOf(liveWorkload).Template.Spec, specOf(nextWorkload).Template.Spec
	return slices.ContainsFunc(targetsOf(nextService), func(wanted target) bool {
		former, found := targetIn(liveService, nextService, wanted)
		if !found || !wanted.missedBy(was, will) || (former.isNamed() && wanted.isNamed()) {
			return false
		}
		number := former.numberAt(&corev1.Pod{Spec: was})
		return number != wanted.in(will) && wanted.namedIn(will).in(was) != number
	})
}

// namedIn returns the same port by the name that pod gives it, which may be empty.
func (t target) namedIn(pod corev1.PodSpec) target {
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, port := range container.Ports {
			if port.ContainerPort == t.in(pod) {
				return target{t.at, intstr.FromString(port.Name)}
			}
		}
	}
	return target{t.at, intstr.FromString("")}
}
