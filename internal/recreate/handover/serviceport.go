package handover

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// serviceState is what the choice of a Service's target ports rests on.
type serviceState struct {
	live *unstructured.Unstructured
	// earlier are the Service's versions in the revisions whose pods may still run.
	earlier []*unstructured.Unstructured
	// selected are all the pods that the chart's selector matches, whoever owns them, and those that it is about to.
	selected []*corev1.Pod
}

func (h *Handover) holdServicePorts(ctx context.Context, interim, live *unstructured.Unstructured, splits []portSplit) error {
	ref := object.RefOf(live)
	own, _ := ownSelection(interim)
	selected, err := kube.ListAs[corev1.Pod](ctx, h.Client, object.Pod, ref.Namespace, asSelector(own.selector))
	if err != nil {
		return err
	}
	state := serviceState{live: live, earlier: h.Earlier(ref), selected: append(slices.DeleteFunc(selected, hasEnded), h.comingPods(ref.Namespace, own)...)}
	var switchedTo []*corev1.Pod
	for _, split := range splits {
		if split.keepServicePort(interim, state) {
			switchedTo = split.having
		}
	}
	if len(switchedTo) == 0 {
		return nil
	}
	return h.narrow(ctx, interim, state, switchedTo)
}

// comingPods returns a pod, which is not ready, for each desired workload that a Service selects.
func (h *Handover) comingPods(namespace string, own selection) (pods []*corev1.Pod) {
	for key, next := range h.Desired {
		if key.Namespace != namespace || !immutable.IsWorkload(next.GroupVersionKind().GroupKind()) {
			continue
		}
		if template := specOf(next).Template; own.matches(template.Labels) {
			pods = append(pods, &corev1.Pod{Spec: template.Spec})
		}
	}
	return pods
}

// keepServicePort targets the port by name or by number if that reaches the same pods. Otherwise no one
// target reaches them all: the old one stays until half of the ready pods are new, and comes
// back if none of those is. It reports whether the Service now switches from one name to the other.
func (s portSplit) keepServicePort(interim *unstructured.Unstructured, state serviceState) (switches bool) {
	current, found := targetIn(state.live, interim, s.wanted)
	if !found {
		return false
	}
	formers := state.formerTargets(interim, s.wanted)
	switched, oldPods, newPods := current.port == s.wanted.port, ready(s.lacking), ready(s.having)
	servesOldPods := func(t target) bool { return slices.ContainsFunc(oldPods, t.reaches) }
	wayBack := slices.IndexFunc(formers, servesOldPods)
	switch {
	case s.isRenumbered(formers, state.selected):
		s.wanted.set(interim, s.named.port)
	case s.isRenamed(formers) && !state.gainsPods(current, s.number):
		s.wanted.set(interim, intstr.FromInt32(s.number))
	case !switched && len(oldPods) > len(newPods) && servesOldPods(current):
		s.wanted.set(interim, current.port)
	case len(newPods) == 0 && wayBack >= 0:
		s.wanted.set(interim, formers[wayBack].port)
	default:
		return !switched && current.isNamed() && s.wanted.isNamed()
	}
	return false
}

// gainsPods reports whether going by number would send traffic to pods that
// only the name keeps it from, such as workers that share a server's labels.
func (s serviceState) gainsPods(current target, number int32) bool {
	byNumber := target{port: intstr.FromInt32(number)}
	return current.port != byNumber.port && slices.ContainsFunc(s.selected, func(pod *corev1.Pod) bool { return byNumber.in(pod.Spec) == 0 })
}

// formerTargets lists where else the Service has sent a port, newest first.
func (s serviceState) formerTargets(next *unstructured.Unstructured, wanted target) (formers []target) {
	for _, version := range append([]*unstructured.Unstructured{s.live}, s.earlier...) {
		if former, found := targetIn(version, next, wanted); found && former.port != wanted.port {
			formers = append(formers, former)
		}
	}
	return formers
}

// isRenumbered reports whether a Service that goes by number reaches all its pods by the port's name, and the old ones where it did before.
func (s portSplit) isRenumbered(formers []target, selected []*corev1.Pod) bool {
	if s.wanted.isNamed() || !s.named.isNamed() || slices.ContainsFunc(selected, func(pod *corev1.Pod) bool { return !s.named.reaches(pod) }) {
		return false
	}
	return !slices.ContainsFunc(s.lacking, func(pod *corev1.Pod) bool {
		return !slices.ContainsFunc(formers, func(former target) bool { return former.numberAt(pod) == s.named.numberAt(pod) })
	})
}

// isRenamed reports whether the old pods were served at the number that the new name stands for.
// That they declare the number is not enough: it may be another of their ports.
func (s portSplit) isRenamed(formers []target) bool {
	return s.wanted.isNamed() && len(formers) > 0 && !slices.ContainsFunc(s.lacking, func(pod *corev1.Pod) bool {
		i := slices.IndexFunc(formers, func(former target) bool { return former.reaches(pod) })
		return i >= 0 && formers[i].numberAt(pod) != s.number
	})
}

// numberAt returns where a Service sends traffic for pod, or 0. A pod need not declare a port that is given by number.
func (t target) numberAt(pod *corev1.Pod) int32 {
	if t.isNamed() {
		return t.in(pod.Spec)
	}
	return t.port.IntVal
}

func (t target) reaches(pod *corev1.Pod) bool { return t.numberAt(pod) != 0 }

func (t target) isNamed() bool { return t.port.Type == intstr.String }

func (t target) set(service *unstructured.Unstructured, port intstr.IntOrString) {
	if port.Type == intstr.String {
		t.at.Set(service.Object, port.StrVal)
	} else {
		t.at.Set(service.Object, int64(port.IntVal))
	}
}

// targetIn finds where another version of a Service sends the same port, or the port of the same name.
func targetIn(other, next *unstructured.Unstructured, wanted target) (target, bool) {
	portOf := func(service *unstructured.Unstructured, t target) corev1.ServicePort {
		value, _ := t.at[:len(t.at)-1].Get(service.Object)
		return object.Part[corev1.ServicePort](value)
	}
	targets := targetsOf(other)
	i := slices.IndexFunc(targets, func(t target) bool { return portOf(other, t).Port == portOf(next, wanted).Port })
	if i < 0 {
		i = slices.IndexFunc(targets, func(t target) bool { return portOf(other, t).Name == portOf(next, wanted).Name })
	}
	if i < 0 {
		return target{}, false
	}
	return targets[i], true
}

func ready(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !isReady(pod) })
}
