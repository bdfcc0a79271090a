package handover

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// checkClaimTemplates rejects a volumeClaimTemplate that shrinks, and one that is renamed or
// exchanged for another volume, as its pods would come up without their data.
func checkClaimTemplates(old, next *unstructured.Unstructured) error {
	was, will := immutable.ClaimTemplatesOf(old), immutable.ClaimTemplatesOf(next)
	named := func(templates []corev1.PersistentVolumeClaim, name string) int {
		return slices.IndexFunc(templates, func(template corev1.PersistentVolumeClaim) bool { return template.Name == name })
	}
	added := slices.IndexFunc(will, func(template corev1.PersistentVolumeClaim) bool { return named(was, template.Name) < 0 })
	for _, before := range was {
		i := named(will, before.Name)
		if i < 0 && added >= 0 {
			return needsConsent("the volumeClaimTemplate %s is replaced by %s, so pods would start with empty volumes; the old PVCs would stay",
				before.Name, will[added].Name)
		}
		if _, replaced := volumeOf(next, before.Name); i < 0 && replaced {
			return needsConsent("the volumeClaimTemplate %s is replaced by another kind of volume, so pods would start without their data; the old PVCs would stay", before.Name)
		}
		if from := before.Spec.Resources.Requests.Storage(); i >= 0 && will[i].Spec.Resources.Requests.Storage().Cmp(*from) < 0 {
			return needsConsent("the volumeClaimTemplate %s shrinks from %s to %s, which a volume cannot; existing PVCs would keep their size",
				before.Name, from, will[i].Spec.Resources.Requests.Storage())
		}
	}
	for _, after := range will {
		if volume, _ := volumeOf(old, after.Name); named(was, after.Name) < 0 && (volume.PersistentVolumeClaim != nil || volume.HostPath != nil) {
			return needsConsent("the volume %s is replaced by a volumeClaimTemplate, so pods would start with empty volumes; the old data would stay where it is", after.Name)
		}
	}
	return nil
}

func volumeOf(workload *unstructured.Unstructured, name string) (corev1.Volume, bool) {
	for _, volume := range specOf(workload).Template.Spec.Volumes {
		if volume.Name == name {
			return volume, true
		}
	}
	return corev1.Volume{}, false
}

// growPVCs expands the bound PVCs of set that are smaller than their template.
func growPVCs(ctx context.Context, client kube.Client, set *unstructured.Unstructured) error {
	templates := immutable.ClaimTemplatesOf(set)
	if len(templates) == 0 {
		return nil
	}
	// PVCs have the labels of whichever selector they were created under, so they are found by name.
	pvcs, failed := kube.ListAs[corev1.PersistentVolumeClaim](ctx, client, object.PVC, set.GetNamespace(), labels.Everything())
	for _, template := range templates {
		own := regexp.MustCompile(fmt.Sprintf(`^%s-%s-\d+$`, regexp.QuoteMeta(template.Name), regexp.QuoteMeta(set.GetName())))
		size := template.Spec.Resources.Requests.Storage()
		for _, existing := range pvcs {
			if own.MatchString(existing.Name) && existing.Status.Phase == corev1.ClaimBound && existing.Spec.Resources.Requests.Storage().Cmp(*size) < 0 {
				failed = fault.Worst(failed, grow(ctx, client, existing, size.String()))
			}
		}
	}
	return failed
}

func grow(ctx context.Context, client kube.Client, existing *corev1.PersistentVolumeClaim, size string) error {
	ref := object.NewRef(object.PVC, existing.Namespace, existing.Name)
	spec := map[string]any{"resources": map[string]any{"requests": map[string]any{"storage": size}}}
	_, err := patchDependent(ctx, client, ref, existing, kube.Patch{Spec: spec})
	if fault.ReasonOf(fault.Rejected(ref, err)) == v1alpha1.ReasonObjectRefused {
		return needsConsent("%s cannot grow from %s to %s (%v); existing PVCs would keep their size",
			ref, existing.Spec.Resources.Requests.Storage(), size, err)
	}
	return fault.Rejected(ref, err)
}

func needsConsent(format string, args ...any) error {
	return fault.Stalled(v1alpha1.ReasonConsentRequired, format, args...)
}
