package succession

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// annotationGaveWay has the number of replicas that a workload had before it gave way.
const annotationGaveWay = "refit.dev/gave-way"

// HasGivenWay reports whether a workload has given up pods.
func HasGivenWay(workload metav1.Object) bool {
	return workload.GetAnnotations()[annotationGaveWay] != ""
}

// FormerReplicas returns the size that a workload had before it gave way, or 0.
func FormerReplicas(workload metav1.Object) int64 {
	replicas, _ := strconv.ParseInt(workload.GetAnnotations()[annotationGaveWay], 10, 32) // It has none if it never did.
	return replicas
}

// Make takes one pod from the giver. The chart's next apply of that workload undoes all of it.
func (m Move) Make(ctx context.Context, client kube.Client) error {
	giver := m.Giver.Unstructured
	replicas, _, _ := unstructured.NestedInt64(giver.Object, "spec", "replicas")
	patch := kube.Patch{
		Metadata: kube.PatchMetadata{Annotations: map[string]*string{
			annotationGaveWay: new(strconv.FormatInt(cmp.Or(FormerReplicas(giver), replicas), 10)), object.AnnotationIntent: new(object.InterimIntent),
		}},
		Spec: map[string]any{"replicas": max(replicas-1, 0)},
	}
	if giver.GroupVersionKind().GroupKind() == object.DaemonSet {
		patch.Spec = m.leaveNode()
	}
	return client.Retry(ctx, giver, func(now *unstructured.Unstructured) error {
		_, err := client.Patch(ctx, object.RefOf(now), now, patch)
		return err
	})
}

// leaveNode keeps a DaemonSet off one node. With the strategy OnDelete, that change of its template restarts no other pod.
func (m Move) leaveNode() map[string]any {
	running := slices.IndexFunc(m.Giver.Pods, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	node := cmp.Or(m.Node, nodeFor(m.Giver.Pods[running]))
	affinity := ptr.Deref(ptr.Deref(templateOf(m.Giver.Unstructured).Spec.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	required := ptr.Deref(affinity.RequiredDuringSchedulingIgnoredDuringExecution, corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}})
	for i := range required.NodeSelectorTerms {
		term := &required.NodeSelectorTerms[i]
		term.MatchFields = append(term.MatchFields, corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpNotIn, Values: []string{node}})
	}
	return map[string]any{
		"updateStrategy": map[string]any{"type": appsv1.OnDeleteDaemonSetStrategyType},
		"template":       map[string]any{"spec": map[string]any{"affinity": corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &required}}}},
	}
}

// LeavesQuotaUnused reports whether more pods have given way than new ones were made. A DaemonSet does not say how many it had.
func (s Scene) LeavesQuotaUnused() bool {
	given := 0
	for _, old := range s.where(func(old Workload) bool { return HasGivenWay(old) }) {
		if old.GroupVersionKind().GroupKind() == object.DaemonSet {
			return s.OverQuota
		}
		given += int(FormerReplicas(old)) - len(old.Pods)
	}
	return s.OverQuota && given > len(s.New.Pods)
}

// Retry makes the controller of the new pods try again now. After a quota's rejections, it may else wait for minutes.
func (s Scene) Retry(ctx context.Context, client kube.Client) error {
	creators := []*unstructured.Unstructured{s.New.Unstructured}
	if s.New.GroupVersionKind().GroupKind() == object.Deployment {
		sets, err := client.List(ctx, object.NewRef(object.ReplicaSet, s.New.GetNamespace(), ""), labels.Everything())
		if err != nil {
			return err
		}
		creators = nil
		for i := range sets.Items {
			if metav1.IsControlledBy(&sets.Items[i], s.New) {
				creators = append(creators, &sets.Items[i])
			}
		}
	}
	for _, creator := range creators {
		if err := client.Touch(ctx, creator); err != nil {
			return err
		}
	}
	return nil
}
