// Package storage knows where a release's data is: which PVCs an object uses, and which
// a deletion or a scale-down would take along. Every deletion of a child passes its Guard.
package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

const deletePVCs = appsv1.DeletePersistentVolumeClaimRetentionPolicyType

var whenScaled = fields.Pointer{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"}

// statefulSet is zero for an object of another kind.
type statefulSet struct{ appsv1.StatefulSet }

func setOf(obj *unstructured.Unstructured) statefulSet {
	if obj == nil || obj.GroupVersionKind().GroupKind() != object.StatefulSet {
		return statefulSet{}
	}
	return statefulSet{object.Part[appsv1.StatefulSet](obj.Object)}
}

func (s statefulSet) policy() appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	if s.Spec.PersistentVolumeClaimRetentionPolicy == nil || len(s.Spec.VolumeClaimTemplates) == 0 {
		return appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{}
	}
	return *s.Spec.PersistentVolumeClaimRetentionPolicy
}

func (s statefulSet) isObserved() bool { return s.Status.ObservedGeneration >= s.Generation }

func (s statefulSet) firstOrdinal() int {
	if s.Spec.Ordinals == nil {
		return 0
	}
	return int(s.Spec.Ordinals.Start)
}

// ordinals returns those of the pods that the set is to have.
func (s statefulSet) ordinals() (all []int) {
	for i := range int(ptr.Deref(s.Spec.Replicas, 1)) {
		all = append(all, s.firstOrdinal()+i)
	}
	return all
}

func (s statefulSet) pvcName(template string, ordinal int) string {
	return fmt.Sprintf("%s-%s-%d", template, s.Name, ordinal)
}

// hasPVC reports whether one of the set's templates makes a PVC of that name, at any ordinal.
func (s statefulSet) hasPVC(name string) bool {
	return slices.ContainsFunc(s.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		return IsMadeFrom(name, template.Name, s.Name)
	})
}

// IsMadeFrom reports whether a PVC is named after a StatefulSet's volumeClaimTemplate.
// Its labels do not tell, as they are those of whichever selector it was created under.
func IsMadeFrom(pvc, template, set string) bool {
	_, named := ordinalIn(pvc, template+"-"+set)
	return named
}

func ordinalIn(name, prefix string) (ordinal int, found bool) {
	suffix, found := strings.CutPrefix(name, prefix+"-")
	number, err := strconv.ParseUint(suffix, 10, 31)
	return int(number), found && err == nil
}

// PodOrdinals returns, in order, those of the existing pods that are named after a StatefulSet, whoever owns them.
func PodOrdinals(ctx context.Context, client kube.Client, set object.Ref) (ordinals []int, err error) {
	named, err := labels.NewRequirement(appsv1.StatefulSetPodNameLabel, selection.Exists, nil)
	if err != nil {
		return nil, err
	}
	pods, err := kube.ListAs[metav1.PartialObjectMetadata](ctx, client, object.Pod, set.Namespace, labels.NewSelector().Add(*named))
	for _, pod := range pods {
		if ordinal, own := ordinalIn(pod.Name, set.Name); own {
			ordinals = append(ordinals, ordinal)
		}
	}
	slices.Sort(ordinals)
	return ordinals, err
}

// ReplicasFor returns how many a StatefulSet needs to keep the pods with these ordinals, which are in order.
func ReplicasFor(set *unstructured.Unstructured, pods []int) int32 {
	if len(pods) == 0 {
		return 0
	}
	return int32(pods[len(pods)-1] + 1 - setOf(set).firstOrdinal())
}

// DeletesWhenScaled reports whether obj is a StatefulSet whose surplus pods take their PVCs along.
func DeletesWhenScaled(obj *unstructured.Unstructured) bool {
	return whenScaled.Text(obj.Object) == string(deletePVCs) && setOf(obj).policy().WhenScaled == deletePVCs
}

// RetainWhenScaled changes a StatefulSet so that its surplus pods leave their PVCs.
func RetainWhenScaled(set *unstructured.Unstructured) {
	whenScaled.Set(set.Object, string(appsv1.RetainPersistentVolumeClaimRetentionPolicyType))
}

// ScaleDown reports whether writing next over live, which may be nil, could make Kubernetes delete
// PVCs, and names those that are known. pods are the ordinals that PodOrdinals found.
func ScaleDown(live, next *unstructured.Unstructured, pods []int) (pvcs []string, atRisk bool) {
	if !DeletesWhenScaled(next) {
		return nil, false
	}
	was, will := setOf(live), setOf(next)
	will.Spec.Replicas = cmp.Or(will.Spec.Replicas, was.Spec.Replicas)
	surplus := sets.New(pods...)
	if live != nil {
		surplus.Insert(was.ordinals()...)
	}
	for _, ordinal := range sets.List(surplus.Delete(will.ordinals()...)) {
		for _, template := range will.Spec.VolumeClaimTemplates {
			pvcs = append(pvcs, will.pvcName(template.Name, ordinal))
		}
	}
	// The controller acts on the pods in its cache, which may still have one that is gone.
	trails := live != nil && was.policy().WhenScaled != deletePVCs && (!was.isObserved() || int(was.Status.Replicas) > len(was.ordinals()))
	return pvcs, len(pvcs) > 0 || trails
}
