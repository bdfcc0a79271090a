// Package diagnosis finds out from pods and events why a workload, Job or Pod is not ready.
package diagnosis

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
)

// maxPods bounds the pods of one object whose events are read.
const maxPods = 2

// Cause is a pod's or controller's own reason. Its texts may hold Secret values.
type Cause struct {
	// Key stays the same while only names, counts and times change in the texts.
	Key  string
	Text string
	// Output is what a container wrote: its termination message, or its answer to a probe.
	Output string
	// Pod is the one that the cause is about, if any.
	Pod *corev1.Pod
	// Container is the one that crashed, if any.
	Container string
}

// Found is false for the zero Cause.
func (c Cause) Found() bool { return c.Key != "" }

func withKey(text string) Cause { return Cause{Key: text, Text: text} }

// volatile matches counts, times, and the generated names of pods and volumes.
var volatile = regexp.MustCompile(`\S*\d\S*|pods? "[^"]*"`)

// quoting returns a Cause that ends in a message of Kubernetes.
func quoting(text, message string) Cause {
	return Cause{Key: text + volatile.ReplaceAllString(message, ""), Text: text + ": " + message}
}

// HasPods reports whether Of can say anything about the objects of a kind.
func HasPods(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{object.Deployment, object.StatefulSet, object.DaemonSet, object.ReplicaSet, object.Job, object.Pod}, kind)
}

// Of returns why an object is not ready, or the zero Cause. What the client may not read is left out.
func Of(ctx context.Context, client kube.Client, ref object.Ref) (Cause, error) {
	ctx = kube.WithBoundedAnswers(ctx)
	live, err := client.Get(ctx, ref)
	if live == nil {
		return Cause{}, err
	}
	if suspended, _, _ := unstructured.NestedBool(live.Object, "spec", "suspend"); suspended {
		return withKey(ref.String() + " is suspended"), nil
	}
	pods, err := podsOf(ctx, client, live)
	if err != nil {
		return Cause{}, err
	}
	suspects := suspectsAmong(pods, ref.GroupKind())
	for _, pod := range suspects[:min(len(suspects), maxPods)] {
		if cause := explainPod(ctx, client, pod); cause.Found() {
			cause.Text, cause.Pod = "Pod "+pod.Name+" "+cause.Text, pod
			return cause, nil
		}
	}
	return explainController(ctx, client, live, pods), nil
}

// podsOf returns an object's pods, newest first.
func podsOf(ctx context.Context, client kube.Client, live *unstructured.Unstructured) ([]*corev1.Pod, error) {
	if object.RefOf(live).GroupKind() == object.Pod {
		pod, err := object.As[corev1.Pod](live)
		return []*corev1.Pod{pod}, err
	}
	given, _ := fields.Pointer{"spec", "selector"}.Get(live.Object)
	selector, err := metav1.LabelSelectorAsSelector(new(object.Part[metav1.LabelSelector](given)))
	if err != nil {
		return nil, err
	}
	pods, err := kube.ListAs[corev1.Pod](ctx, client, object.Pod, live.GetNamespace(), selector)
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		owner := ptr.Deref(metav1.GetControllerOf(pod), metav1.OwnerReference{})
		return owner.UID != live.GetUID() && owner.Name != live.GetName()+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}), err
}

// suspectsAmong leaves out the failed pods that a workload has replaced, as after an eviction.
func suspectsAmong(pods []*corev1.Pod, kind schema.GroupKind) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool {
		if pod.DeletionTimestamp != nil { // That is when its grace period ends.
			return time.Since(pod.DeletionTimestamp.Time) < settling
		}
		replaced := pod.Status.Phase == corev1.PodFailed && kind != object.Job && pod != pods[0]
		return replaced || pod.Status.Phase == corev1.PodSucceeded || conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue
	})
}

func explainPod(ctx context.Context, client kube.Client, pod *corev1.Pod) Cause {
	if pod.Spec.NodeName != "" {
		return ofPod(pod, warningsAbout(ctx, client, pod), time.Now())
	}
	cause := ofPod(pod, nil, time.Now())
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil {
			continue
		}
		if pending := explainPVC(ctx, client, object.NewRef(object.PVC, pod.Namespace, volume.PersistentVolumeClaim.ClaimName)); pending.Found() {
			return Cause{Key: cause.Key + pending.Key, Text: strings.TrimSuffix(cmp.Or(cause.Text, "has no node yet"), ".") + ". " + pending.Text}
		}
	}
	return cause
}

func explainPVC(ctx context.Context, client kube.Client, ref object.Ref) Cause {
	pvc, _ := client.Get(ctx, ref) // The scheduler names one that is missing.
	if pvc == nil || (fields.Pointer{"status", "phase"}).Text(pvc.Object) == string(corev1.ClaimBound) {
		return Cause{}
	}
	if warnings := warningsAbout(ctx, client, pvc); len(warnings) > 0 {
		return quoting("PVC "+ref.Name+" is not bound", warnings[0].Message)
	}
	return withKey("PVC " + ref.Name + " is not bound")
}

// explainController finds why pods are not created. A Deployment has that in its status, and the others only in events.
func explainController(ctx context.Context, client kube.Client, live *unstructured.Unstructured, pods []*corev1.Pod) Cause {
	ref := object.RefOf(live)
	rejection := health.ReplicaFailure(live)
	if ref.GroupKind() != object.Deployment && ref.GroupKind() != object.Pod {
		failed := newest(warningsAbout(ctx, client, live), "FailedCreate")
		if failed != nil && (len(pods) == 0 || !lastSeen(failed).Before(pods[0].CreationTimestamp.Time)) {
			rejection = failed.Message
		}
	}
	if rejection == "" {
		return Cause{}
	}
	return quoting(ref.String()+" cannot create pods", rejection)
}

// warningsAbout returns an object's warning events, newest first.
func warningsAbout(ctx context.Context, client kube.Client, obj metav1.Object) []*corev1.Event {
	events, _ := client.EventsOf(ctx, obj) // Without them, the statuses still say much.
	events = slices.DeleteFunc(events, func(event *corev1.Event) bool { return event.Type != corev1.EventTypeWarning })
	slices.SortStableFunc(events, func(a, b *corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
	return events
}

func lastSeen(event *corev1.Event) time.Time {
	if event.LastTimestamp.IsZero() {
		return event.EventTime.Time
	}
	return event.LastTimestamp.Time
}
