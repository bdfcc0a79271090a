package storage

import (
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// mount is a volume that a workload's pods mount.
type mount struct {
	workload object.Ref
	volume   string
	// paths are where it is mounted, and images are those of the containers that do, without their tags.
	paths, images []string
	// subPaths has the one for each of paths.
	subPaths []string
	// pvcs names the PVC of each pod, or the one that they share. It is empty for any other kind of volume.
	pvcs []string
	// template is nil unless the PVCs are made from one.
	template *corev1.PersistentVolumeClaim
}

// mountsOf returns the writable volumes of a workload, which may be nil.
func mountsOf(workload *unstructured.Unstructured) (mounts []mount) {
	if workload == nil {
		return nil
	}
	pod, set := podOf(workload), setOf(workload)
	ordinals := set.ordinals()
	if len(ordinals) == 0 {
		ordinals = []int{set.firstOrdinal()} // One that is scaled to zero still has its data.
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		m := mountIn(pod, workload, template.Name)
		m.template = &template
		for _, ordinal := range ordinals {
			m.pvcs = append(m.pvcs, set.pvcName(template.Name, ordinal))
		}
		mounts = append(mounts, m)
	}
	for _, volume := range pod.Volumes {
		switch m := mountIn(pod, workload, volume.Name); {
		case slices.ContainsFunc(mounts, func(other mount) bool { return other.volume == volume.Name }): // The template wins.
		case volume.PersistentVolumeClaim != nil:
			m.pvcs = []string{volume.PersistentVolumeClaim.ClaimName}
			mounts = append(mounts, m)
		case volume.ConfigMap == nil && volume.Secret == nil && volume.Projected == nil && volume.DownwardAPI == nil:
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func podOf(workload *unstructured.Unstructured) corev1.PodSpec {
	template, _ := fields.Pointer{"spec", "template"}.Get(workload.Object)
	return object.Part[corev1.PodTemplateSpec](template).Spec
}

func mountIn(pod corev1.PodSpec, workload *unstructured.Unstructured, volume string) mount {
	m := mount{workload: object.RefOf(workload), volume: volume}
	for _, container := range pod.Containers {
		for _, mounted := range container.VolumeMounts {
			if mounted.Name == volume {
				m.paths, m.images = append(m.paths, mounted.MountPath), append(m.images, repositoryOf(container.Image))
				m.subPaths = append(m.subPaths, mounted.SubPath+mounted.SubPathExpr)
			}
		}
	}
	return m
}

// repositoryOf returns the last part of an image's name, which is the same in a mirror.
func repositoryOf(image string) string {
	name, _, _ := strings.Cut(path.Base(image), "@")
	name, _, _ = strings.Cut(name, ":")
	return name
}

func (m mount) uses(namespace, pvc string) bool {
	if m.template != nil {
		return m.workload.Namespace == namespace && IsMadeFrom(pvc, m.template.Name, m.workload.Name)
	}
	return m.workload.Namespace == namespace && slices.Contains(m.pvcs, pvc)
}

// Uses reports whether a workload mounts a PVC, or would if it had enough replicas.
func Uses(workload *unstructured.Unstructured, pvc metav1.Object) bool {
	return slices.ContainsFunc(mountsOf(workload), func(m mount) bool { return m.uses(pvc.GetNamespace(), pvc.GetName()) })
}

// UsesAny reports whether a workload mounts any PVC.
func UsesAny(workload *unstructured.Unstructured) bool {
	return slices.ContainsFunc(mountsOf(workload), func(m mount) bool { return len(m.pvcs) > 0 })
}

// SharedPVCs returns those that two workloads both mount. It makes no request if there is none.
func SharedPVCs(ctx context.Context, reader Reader, a, b *unstructured.Unstructured) ([]*corev1.PersistentVolumeClaim, error) {
	if !slices.ContainsFunc(mountsOf(a), func(m mount) bool { return slices.ContainsFunc(mountsOf(b), m.sharesPVC) }) {
		return nil, nil
	}
	pvcs, err := reader.PVCs(ctx, a.GetNamespace())
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return !Uses(a, pvc) || !Uses(b, pvc) }), err
}
