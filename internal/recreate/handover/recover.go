package handover

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
)

// annotationRecovered sets the template of a stand-in apart if it is a guess, so that its Deployment replaces its pods.
const annotationRecovered = "refit.dev/recovered"

// Recover adds a move for a workload whose handover was cut off and whose journal is lost, and reports
// whether it did. It goes by the pods and ReplicaSets that are left, as a journal that the status does not
// vouch for could name anything. rendered has the workload as revisions had it, newest first.
func (h *Handover) Recover(ctx context.Context, rendered []*unstructured.Unstructured) (recovered bool, err error) {
	left, err := h.findRemains(ctx, rendered)
	if apierrors.IsForbidden(err) {
		return false, nil // No handover can have begun without these permissions.
	}
	if err != nil {
		return false, err
	}
	move := left.move()
	if move == nil {
		return false, nil
	}
	if move.Ref.GroupKind() != object.Deployment {
		move.Revisions, err = h.orphanedRevisions(ctx, move)
	}
	if err != nil {
		return false, err
	}
	h.Journal.Moves = append(h.Journal.Moves, move)
	return true, nil
}

// remains are what a workload has left in the cluster.
type remains struct {
	// rendered is its newest rendering, and live is nil if it does not exist.
	rendered, live *unstructured.Unstructured
	// adopts selects what the workload would take back by itself.
	adopts labels.Selector
	// selectors are its own earlier ones, and those of the release's Services.
	selectors []labels.Selector
	// replicaSets and pods are all that are named after it.
	replicaSets []*appsv1.ReplicaSet
	pods        []*corev1.Pod
}

func (h *Handover) findRemains(ctx context.Context, rendered []*unstructured.Unstructured) (left remains, err error) {
	ref := object.RefOf(rendered[0])
	left.rendered, left.adopts = rendered[0], labels.Nothing()
	left.live, err = h.Client.Get(ctx, ref)
	if err != nil || (left.live != nil && object.OwnerOf(left.live) != h.Owner) {
		return left, err
	}
	if left.live != nil && left.live.GetDeletionTimestamp() != nil {
		rendered, left.live = append(rendered, left.live), nil
	}
	if adopter := cmp.Or(left.live, h.Desired[ref.Key()]); adopter != nil {
		left.adopts = asSelector(specOf(adopter).Selector)
	}
	for _, version := range rendered {
		left.selectors = append(left.selectors, asSelector(specOf(version).Selector))
	}
	selecting, err := h.readSelecting(ctx)
	if err != nil {
		return left, err
	}
	for _, service := range selecting {
		if own, found := ownSelection(service); found && service.GetKind() == object.Service.Kind && service.GetNamespace() == ref.Namespace {
			left.selectors = append(left.selectors, asSelector(own.selector))
		}
	}
	if ref.GroupKind() == object.Deployment {
		left.replicaSets, err = replicaSetsNamedAfter(ctx, h.Client, ref)
	}
	if err != nil {
		return left, err
	}
	pods, err := kube.ListAs[corev1.Pod](ctx, h.Client, object.Pod, ref.Namespace, labels.Everything())
	left.pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !isNamedAfter(pod, ref) })
	return left, err
}

func replicaSetsNamedAfter(ctx context.Context, client kube.Client, deployment object.Ref) ([]*appsv1.ReplicaSet, error) {
	sets, err := kube.ListAs[appsv1.ReplicaSet](ctx, client, object.ReplicaSet, deployment.Namespace, labels.Everything())
	return slices.DeleteFunc(sets, func(set *appsv1.ReplicaSet) bool { return set.Name != deployment.Name+"-"+set.Labels[hashLabel] }), err
}

func isNamedAfter(pod *corev1.Pod, workload object.Ref) bool {
	rest, named := strings.CutPrefix(pod.GenerateName, workload.Name+"-")
	_, ofStatefulSet := pod.Labels[appsv1.StatefulSetPodNameLabel]
	if workload.GroupKind() == object.Deployment {
		return named && strings.Count(rest, "-") == 1 && pod.Labels[hashLabel] != "" // The rest is its ReplicaSet's hash.
	}
	return named && rest == "" && ofStatefulSet == (workload.GroupKind() == object.StatefulSet)
}

// ReplicasLeftBy returns the size that a deleted Deployment had, as far as its ReplicaSets show that.
func ReplicasLeftBy(ctx context.Context, client kube.Client, deployment object.Ref) (replicas int32, err error) {
	sets, err := replicaSetsNamedAfter(ctx, client, deployment)
	for _, set := range sets {
		desired, _ := strconv.ParseInt(set.Annotations["deployment.kubernetes.io/desired-replicas"], 10, 32) // Without it, its own count serves.
		if *set.Spec.Replicas > 0 {
			replicas = max(replicas, cmp.Or(int32(desired), *set.Spec.Replicas))
		}
	}
	return replicas, err
}

// move returns nil if the workload's controller will bring all to order by itself.
func (r remains) move() *Move {
	m := &mover{Move: &Move{Ref: object.RefOf(r.rendered), Old: r.rendered.DeepCopy(), Recovered: true}}
	sets := slices.DeleteFunc(slices.Clone(r.replicaSets), func(set *appsv1.ReplicaSet) bool { return !r.isStrandedSet(set) })
	pods := slices.DeleteFunc(slices.Clone(r.pods), func(pod *corev1.Pod) bool { return !r.isStrandedPod(pod) })
	if len(sets)+len(pods) == 0 && !slices.ContainsFunc(r.pods, r.needsFinishing) {
		return nil
	}
	// What bears the workload's mark is found by that. The old selector has to find the rest.
	var unmarked []labels.Set
	for _, stranded := range slices.Concat(objectsOf(sets), objectsOf(pods)) {
		if stranded.GetLabels()[LabelHandover] != m.mark() {
			unmarked = append(unmarked, stranded.GetLabels())
		}
	}
	if len(unmarked) > 0 {
		fields.Pointer{"spec", "selector"}.Set(m.Old.Object, object.Part[map[string]any](labelSelector{MatchLabels: commonLabels(unmarked)}))
	}
	if m.Ref.GroupKind() == object.Deployment && r.live == nil {
		m.Contested = true // Its steps are safe in either case.
		m.record(sets)
		m.recordPodsWithoutReplicaSet(pods)
	}
	return m.Move
}

func objectsOf[T metav1.Object](typed []T) (objects []metav1.Object) {
	for _, obj := range typed {
		objects = append(objects, obj)
	}
	return objects
}

// wasServing is false for a pod that somebody has taken out of service to debug it.
func (r remains) wasServing(podLabels labels.Set) bool {
	return hasTemporaryLabels(podLabels) || slices.ContainsFunc(r.selectors, func(selector labels.Selector) bool { return selector.Matches(podLabels) })
}

func hasTemporaryLabels(podLabels labels.Set) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(podLabels)), isTemporaryLabel)
}

// isUnowned is also true for a dependent of a workload that is being deleted.
func (r remains) isUnowned(obj metav1.Object) bool {
	controller := metav1.GetControllerOf(obj)
	return controller == nil || (r.live == nil && controller.Kind == r.rendered.GetKind() && controller.Name == r.rendered.GetName())
}

func (r remains) isStrandedSet(set *appsv1.ReplicaSet) bool {
	adopted := r.adopts.Matches(labels.Set(set.Labels)) && set.DeletionTimestamp == nil && !hasTemporaryLabels(set.Labels)
	serving := hasTemporaryLabels(set.Labels) || r.wasServing(set.Spec.Template.Labels) ||
		slices.ContainsFunc(r.pods, func(pod *corev1.Pod) bool { return selects(set, pod) && r.wasServing(pod.Labels) })
	return isHeld(set) || (r.isUnowned(set) && !adopted && serving)
}

func selects(set *appsv1.ReplicaSet, pod *corev1.Pod) bool {
	return asSelector(*set.Spec.Selector).Matches(labels.Set(pod.Labels))
}

func (r remains) isStrandedPod(pod *corev1.Pod) bool {
	adopted := r.adopts.Matches(labels.Set(pod.Labels))
	if r.rendered.GetKind() == object.Deployment.Kind {
		adopted = slices.ContainsFunc(r.replicaSets, func(set *appsv1.ReplicaSet) bool { return set.DeletionTimestamp == nil && selects(set, pod) })
	}
	return r.isUnowned(pod) && pod.DeletionTimestamp == nil && !adopted && r.wasServing(pod.Labels)
}

// needsFinishing reports whether a pod still has a handover's labels, or is one that its StatefulSet would never replace.
func (r remains) needsFinishing(pod *corev1.Pod) bool {
	if hasTemporaryLabels(pod.Labels) || r.rendered.GetKind() != object.StatefulSet.Kind {
		return hasTemporaryLabels(pod.Labels)
	}
	set := object.Part[appsv1.StatefulSet](cmp.Or(r.live, r.rendered).Object)
	return r.adopts.Matches(labels.Set(pod.Labels)) && (lacksVolume(&set, pod) || pod.Spec.Subdomain != set.Spec.ServiceName)
}

// commonLabels leaves out the temporary ones, which are removed before the handover ends.
func commonLabels(all []labels.Set) labels.Set {
	common := maps.Clone(all[0])
	maps.DeleteFunc(common, func(key, value string) bool {
		return isTemporaryLabel(key) || slices.ContainsFunc(all, func(other labels.Set) bool { return !other.Has(key) || other[key] != value })
	})
	return common
}

// recordPodsWithoutReplicaSet makes up a ReplicaSet for each hash, so that stand-ins take such pods over too.
func (m *mover) recordPodsWithoutReplicaSet(pods []*corev1.Pod) {
	counts := map[string]int32{}
	for _, pod := range pods {
		if m.recordOf(pod) == nil {
			counts[pod.Labels[hashLabel]]++
		}
	}
	for _, hash := range slices.Sorted(maps.Keys(counts)) {
		template := specOf(m.Old).Template
		template.Labels = labels.Merge(template.Labels, labels.Set{hashLabel: hash})
		template.Annotations = labels.Merge(template.Annotations, labels.Set{annotationRecovered: hash})
		m.ReplicaSets = append(m.ReplicaSets, ReplicaSet{UID: types.UID("recovered-" + hash), Replicas: counts[hash], Template: template})
	}
}

// orphanedRevisions finds those that an old workload left. Its controller had copied its annotations to them.
func (h *Handover) orphanedRevisions(ctx context.Context, move *Move) (orphans []types.UID, err error) {
	revisions, err := h.listRevisions(ctx, &mover{Move: move})
	for _, revision := range revisions {
		hash, named := strings.CutPrefix(revision.GetName(), move.Ref.Name+"-")
		ours := object.ParseOwner(revision.GetAnnotations()[v1alpha1.AnnotationOwner]) == h.Owner
		if named && !strings.Contains(hash, "-") && ours && metav1.GetControllerOf(&revision) == nil {
			orphans = append(orphans, revision.GetUID())
		}
	}
	if fault.ReasonOf(err) != "" {
		return nil, nil // They do no harm.
	}
	return orphans, err
}

// clearRemains deletes what a recovered workload has not adopted, once that is ready without it.
func (h *Handover) clearRemains(ctx context.Context, m *mover) error {
	if err := fault.Worst(h.removeHoldFinalizers(ctx, m), h.deleteRevisions(ctx, m)); err != nil || !health.Of(m.live).Ready() {
		return err
	}
	if m.Ref.GroupKind() != object.Deployment {
		return nil // Its pods were relabelled, so it adopts them all.
	}
	return h.abandon(ctx, m)
}
