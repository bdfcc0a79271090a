package handover

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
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

// Growth is what became of one PVC when its StatefulSet's template was applied to it.
type Growth struct {
	PVC  *corev1.PersistentVolumeClaim
	Size resource.Quantity
	// Rejection says why the PVC does not ask for Size, if it does not.
	Rejection error
}

var errUnbound = errors.New("only a bound PVC can be resized")

// growPVCs expands the PVCs of set that are smaller than their template, and describes each of its PVCs.
func growPVCs(ctx context.Context, client kube.Client, set *unstructured.Unstructured) (all []Growth, failed error) {
	templates := immutable.ClaimTemplatesOf(set)
	if len(templates) == 0 {
		return nil, nil
	}
	pvcs, failed := storage.Reader{client}.PVCs(ctx, set.GetNamespace())
	for _, template := range templates {
		for _, pvc := range pvcs {
			if storage.IsMadeFrom(pvc.Name, template.Name, set.GetName()) {
				growth, err := grow(ctx, client, pvc, *template.Spec.Resources.Requests.Storage())
				all, failed = append(all, growth), fault.Worst(failed, err)
			}
		}
	}
	return all, failed
}

func grow(ctx context.Context, client kube.Client, pvc *corev1.PersistentVolumeClaim, size resource.Quantity) (Growth, error) {
	ref, growth := object.NewRef(object.PVC, pvc.Namespace, pvc.Name), Growth{PVC: pvc, Size: size}
	switch {
	case pvc.Spec.Resources.Requests.Storage().Cmp(size) >= 0:
		return growth, nil
	case pvc.Status.Phase != corev1.ClaimBound:
		growth.Rejection = errUnbound
		return growth, nil
	}
	spec := map[string]any{"resources": map[string]any{"requests": map[string]any{"storage": size.String()}}}
	_, err := patchDependent(ctx, client, ref, pvc, kube.Patch{Spec: spec})
	switch {
	case err == nil:
		pvc.Spec.Resources.Requests[corev1.ResourceStorage] = size
	case fault.ReasonOf(fault.Rejected(ref, err)) != "":
		growth.Rejection, err = err, nil
	}
	return growth, err
}

// checkGrowth rejects a template that an existing PVC cannot grow to.
func checkGrowth(ctx context.Context, client kube.Client, set *unstructured.Unstructured) error {
	all, failed := growPVCs(ctx, client.DryRun(), set)
	for _, growth := range all {
		ref := object.NewRef(object.PVC, growth.PVC.Namespace, growth.PVC.Name)
		switch fault.ReasonOf(fault.Rejected(ref, growth.Rejection)) {
		case v1alpha1.ReasonObjectRefused:
			return needsConsent("%s cannot grow from %s to %s (%v); existing PVCs would keep their size",
				ref, growth.PVC.Spec.Resources.Requests.Storage(), &growth.Size, growth.Rejection)
		case v1alpha1.ReasonPermissionDenied:
			return fault.Rejected(ref, growth.Rejection)
		}
	}
	return failed
}

func needsConsent(format string, args ...any) error {
	return fault.Stalled(v1alpha1.ReasonConsentRequired, format, args...)
}
