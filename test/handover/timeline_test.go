package handover

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// timeline holds every change of a namespace's pods and selecting objects. They are in
// one etcd, so resource versions order them and each state can be examined.
type timeline struct {
	s       *scene
	start   moment
	mu      sync.Mutex
	changes []watch.Event
}

// moment is the objects at one resource version.
type moment map[types.UID]client.Object

func recordedKinds() []client.ObjectList {
	return []client.ObjectList{&corev1.PodList{}, &corev1.ServiceList{}, &policyv1.PodDisruptionBudgetList{}, &networkingv1.NetworkPolicyList{}}
}

func (s *scene) record() *timeline {
	s.T.Helper()
	past := &timeline{s: s, start: moment{}}
	for _, list := range recordedKinds() {
		s.listInto(past.start, list)
		from := &client.ListOptions{Namespace: s.Namespace, Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}}
		changes, err := s.Client.Watch(s.T.Context(), list, from)
		s.Must(err)
		go past.follow(changes)
	}
	return past
}

func (s *scene) listInto(now moment, list client.ObjectList) {
	s.List(list)
	for _, item := range must(meta.ExtractList(list)) {
		now[item.(client.Object).GetUID()] = item.(client.Object)
	}
}

func (t *timeline) follow(changes watch.Interface) {
	for change := range changes.ResultChan() {
		if _, isObject := change.Object.(client.Object); isObject {
			t.mu.Lock()
			t.changes = append(t.changes, change)
			t.mu.Unlock()
		}
	}
}

// moments returns each state so far, in order.
func (t *timeline) moments() []moment {
	t.mu.Lock()
	defer t.mu.Unlock()
	version := func(change watch.Event) int {
		return must(strconv.Atoi(change.Object.(client.Object).GetResourceVersion()))
	}
	slices.SortFunc(t.changes, func(a, b watch.Event) int { return cmp.Compare(version(a), version(b)) })
	all := []moment{t.start}
	for _, change := range t.changes {
		now, obj := maps.Clone(all[len(all)-1]), change.Object.(client.Object)
		if now[obj.GetUID()] = obj; change.Type == watch.Deleted {
			delete(now, obj.GetUID())
		}
		all = append(all, now)
	}
	return all
}

// always requires that check has held at every moment.
func (t *timeline) always(what string, check func(moment) error) {
	t.s.T.Helper()
	var all []moment
	t.s.Eventually("the watches to catch up", func() error {
		now := moment{}
		for _, list := range recordedKinds() {
			t.s.listInto(now, list)
		}
		all = t.moments()
		if !maps.EqualFunc(now, all[len(all)-1], func(a, b client.Object) bool { return a.GetResourceVersion() == b.GetResourceVersion() }) {
			return fmt.Errorf("they have seen %d changes", len(all)-1)
		}
		return nil
	})
	for i, now := range all {
		if err := check(maps.Clone(now)); err != nil {
			t.s.T.Errorf("%s, but after change %d of %d: %v", what, i, len(all)-1, err)
			return
		}
	}
}

// pods returns the release's pods, also those that are terminating.
func (m moment) pods() (pods []*corev1.Pod) {
	for _, obj := range m {
		if pod, isPod := obj.(*corev1.Pod); isPod && !isStranger(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// covered finds a ready pod that a Service or PDB named web misses, or that is cut off from another.
func (m moment) covered() error {
	for _, pod := range slices.DeleteFunc(m.pods(), func(pod *corev1.Pod) bool { return !isReady(pod) }) {
		for _, selecting := range m {
			if selecting.GetName() == "web" && !covers(selecting, pod) {
				return fmt.Errorf("pod %s with the labels %v is missed by %s", pod.Name, pod.Labels, asJSON(selecting))
			}
		}
	}
	return m.connected()
}

// connected finds two ready pods of which no NetworkPolicy lets one reach the other, if there is any policy.
func (m moment) connected() error {
	var policies []*networkingv1.NetworkPolicy
	for _, obj := range m {
		if policy, isPolicy := obj.(*networkingv1.NetworkPolicy); isPolicy {
			policies = append(policies, policy)
		}
	}
	ready := slices.DeleteFunc(m.pods(), func(pod *corev1.Pod) bool { return !isReady(pod) })
	for _, from := range ready {
		for _, to := range ready {
			if len(policies) > 0 && !slices.ContainsFunc(policies, func(policy *networkingv1.NetworkPolicy) bool { return admits(policy, from, to) }) {
				return fmt.Errorf("no policy lets %v reach %v: %s", from.Labels, to.Labels, asJSON(policies))
			}
		}
	}
	return nil
}

func admits(policy *networkingv1.NetworkPolicy, from, to *corev1.Pod) bool {
	port := to.Spec.Containers[0].Ports[0]
	return selects(&policy.Spec.PodSelector, to) && slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return slices.ContainsFunc(rule.From, func(peer networkingv1.NetworkPolicyPeer) bool { return selects(peer.PodSelector, from) }) &&
			slices.ContainsFunc(rule.Ports, func(open networkingv1.NetworkPolicyPort) bool {
				return *open.Port == intstr.FromString(port.Name) || *open.Port == intstr.FromInt32(port.ContainerPort)
			})
	})
}

func selects(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	return must(metav1.LabelSelectorAsSelector(selector)).Matches(labels.Set(pod.Labels))
}

func covers(selecting client.Object, pod *corev1.Pod) bool {
	switch selecting := selecting.(type) {
	case *corev1.Service:
		// As it switches to a port that the pod lacks, a Service selects one revision of the new pods.
		selector := selecting.Spec.Selector
		narrow := selector[appsv1.DefaultDeploymentUniqueLabelKey]+selector[appsv1.ControllerRevisionHashLabelKey] != ""
		return (narrow && selecting.Spec.Ports[0].TargetPort.StrVal != pod.Spec.Containers[0].Ports[0].Name) || selects(&metav1.LabelSelector{MatchLabels: selector}, pod)
	case *policyv1.PodDisruptionBudget:
		return selects(selecting.Spec.Selector, pod)
	default:
		return true
	}
}

// distinct returns how many values of key the pods have.
func (m moment) distinct(key func(*corev1.Pod) string) int {
	values := map[string]bool{}
	for _, pod := range m.pods() {
		values[key(pod)] = true
	}
	return len(values)
}

func imageOf(pod *corev1.Pod) string { return pod.Spec.Containers[0].Image }

func atMostPods(limit int) func(moment) error {
	return func(now moment) error {
		if count := len(now.pods()); count > limit {
			return fmt.Errorf("there are %d", count)
		}
		return nil
	}
}
