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
			if t.port == intstr.FromString(port.Name) || t.port == intstr.FromInt32(port.ContainerPort) {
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

// Interim returns the Services and NetworkPolicies that cannot take their final form yet, because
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
		}
	}
	return interims, nil
}

func (h *Handover) holdPorts(ctx context.Context, next *unstructured.Unstructured, movers []*mover) (*unstructured.Unstructured, error) {
	splits := splitsByPort(next, movers)
	if len(splits) == 0 {
		return next, nil
	}
	live, err := h.Client.Get(ctx, object.RefOf(next))
	if live == nil {
		return next, err
	}
	interim := next.DeepCopy()
	if next.GroupVersionKind().GroupKind() == object.Service {
		return interim, h.holdServicePorts(ctx, interim, live, splits)
	}
	for _, split := range splits {
		split.keepPolicyPorts(interim, live)
	}
	return interim, nil
}

// portSplit divides the selected pods by whether they have a port. Those that are never to have it are left out.
type portSplit struct {
	wanted          target
	number          int32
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
			case wanted.in(pod.Spec) != 0:
				split.having = append(split.having, pod)
			}
		}
	}
	return split
}

// keepPolicyPorts keeps admitting the old pods' ports that the same rule admits now.
func (s portSplit) keepPolicyPorts(interim, live *unstructured.Unstructured) {
	list := s.wanted.at[:len(s.wanted.at)-2]
	for _, current := range targetsOf(live) {
		value, _ := list.Get(interim.Object)
		ports, _ := value.([]any)
		kept := slices.ContainsFunc(targetsOf(interim), func(t target) bool { return t.at.HasPrefix(list) && t.port == current.port })
		if !kept && current.at.HasPrefix(list) && slices.ContainsFunc(s.lacking, func(pod *corev1.Pod) bool { return current.in(pod.Spec) != 0 }) {
			entry, _ := current.at[:len(current.at)-1].Get(live.Object)
			list.Set(interim.Object, append(ports, entry))
		}
	}
}
