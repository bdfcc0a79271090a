package storage

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// mount is a volume that a workload's pods mount.
type mount struct {
	workload object.Ref
	volume   string
	// paths are where it is mounted, and images are those of the containers that do, without their tags.
	paths, images []string
	// pvcs names the PVC of each pod, or the one that they share. It is empty for a volume that ends with its pod.
	pvcs []string
	// template is nil unless the PVCs are made from one.
	template *corev1.PersistentVolumeClaim
}

// mountsOf returns the PVCs and the scratch volumes of a workload, which may be nil.
func mountsOf(workload *unstructured.Unstructured) (mounts []mount) {
	if workload == nil {
		return nil
	}
	template, _ := fields.Pointer{"spec", "template"}.Get(workload.Object)
	pod, set := object.Part[corev1.PodTemplateSpec](template).Spec, setOf(workload)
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
		case volume.EmptyDir != nil, volume.Ephemeral != nil:
			mounts = append(mounts, m)
		}
	}
	return mounts
}

func mountIn(pod corev1.PodSpec, workload *unstructured.Unstructured, volume string) mount {
	m := mount{workload: object.RefOf(workload), volume: volume}
	for _, container := range pod.Containers {
		for _, mounted := range container.VolumeMounts {
			if mounted.Name == volume {
				m.paths, m.images = append(m.paths, mounted.MountPath), append(m.images, repositoryOf(container.Image))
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

// MountsPVCs reports whether a workload has any.
func MountsPVCs(workload *unstructured.Unstructured) bool {
	return slices.ContainsFunc(mountsOf(workload), func(m mount) bool { return len(m.pvcs) > 0 })
}

// Uses reports whether a workload mounts a PVC, or would if it had enough replicas.
func Uses(workload *unstructured.Unstructured, pvc metav1.Object) bool {
	return slices.ContainsFunc(mountsOf(workload), func(m mount) bool { return m.uses(pvc.GetNamespace(), pvc.GetName()) })
}

// takesThePlaceOf guesses whether m is meant for the data that was in old. Most workloads
// have some scratch volume, so more must be the same for one of those.
func (m mount) takesThePlaceOf(old mount) bool {
	overlap := func(a, b []string) bool { return sets.New(a...).HasAny(b...) }
	sameApp := m.workload.Name == old.workload.Name || overlap(m.images, old.images)
	sameVolume := m.volume == old.volume || overlap(m.paths, old.paths)
	if len(m.pvcs) == 0 {
		return sameApp && sameVolume
	}
	return sameApp || sameVolume
}

// Change is what an upgrade does to a release's workloads.
type Change struct {
	// Before has those that it changes or drops, as they are. After has all of the chart's.
	Before, After []*unstructured.Unstructured
	// Written has those of After that it creates or changes.
	Written []*unstructured.Unstructured
	// PVCs are the chart's, and Existing names those in the cluster.
	PVCs     []*unstructured.Unstructured
	Existing sets.Set[object.Key]
}

// EmptyStart is a workload whose pods would start on empty volumes, while the data stays in PVCs that nothing mounts.
type EmptyStart struct {
	Workload, Former object.Ref
	Volume           string
	// NewPVCs is empty for a volume that ends with its pod.
	NewPVCs, OldPVCs []string
}

// Namespaces returns those for which EmptyStarts needs Existing.
func (c Change) Namespaces() []string {
	namespaces := sets.New[string]()
	for _, old := range c.unmounted() {
		namespaces.Insert(old.workload.Namespace)
		for _, written := range c.Written {
			namespaces.Insert(written.GetNamespace())
		}
	}
	return sets.List(namespaces)
}

// unmounted returns the mounts of which no PVC is mounted afterwards.
func (c Change) unmounted() []mount {
	before, after := allMounts(c.Before), allMounts(c.After)
	return slices.DeleteFunc(before, func(old mount) bool {
		return len(old.pvcs) == 0 || slices.ContainsFunc(after, func(m mount) bool {
			return slices.ContainsFunc(old.pvcs, func(pvc string) bool { return m.uses(old.workload.Namespace, pvc) })
		})
	})
}

func allMounts(workloads []*unstructured.Unstructured) (mounts []mount) {
	for _, workload := range workloads {
		mounts = append(mounts, mountsOf(workload)...)
	}
	return mounts
}

// EmptyStarts lists each pair of a new volume and an old one.
func (c Change) EmptyStarts() (starts []EmptyStart) {
	before := allMounts(c.Before)
	for _, old := range c.unmounted() {
		withData := c.existing(old)
		for _, m := range allMounts(c.Written) {
			isNew := !slices.ContainsFunc(before, m.isSame)
			if len(withData) > 0 && isNew && c.startsEmpty(m) && m.takesThePlaceOf(old) {
				starts = append(starts, EmptyStart{Workload: m.workload, Former: old.workload, Volume: m.volume, NewPVCs: m.pvcs, OldPVCs: withData})
			}
		}
	}
	return starts
}

// isSame disregards how many replicas there are.
func (m mount) isSame(other mount) bool {
	sameSource := (m.template != nil && other.template != nil) || slices.Equal(m.pvcs, other.pvcs)
	return m.workload.Key() == other.workload.Key() && m.volume == other.volume && sameSource
}

func (c Change) existing(m mount) []string {
	return slices.DeleteFunc(slices.Clone(m.pvcs), func(name string) bool {
		return !c.Existing.Has(object.NewRef(object.PVC, m.workload.Namespace, name).Key())
	})
}

func (c Change) startsEmpty(m mount) bool {
	if len(c.existing(m)) > 0 || (m.template != nil && hasSource(m.template.Spec)) {
		return false
	}
	return !slices.ContainsFunc(c.PVCs, func(pvc *unstructured.Unstructured) bool {
		return m.uses(pvc.GetNamespace(), pvc.GetName()) && hasSource(object.Part[corev1.PersistentVolumeClaimSpec](pvc.Object["spec"]))
	})
}

// hasSource reports whether a new PVC comes with content: a clone, a snapshot, or a volume that exists.
func hasSource(spec corev1.PersistentVolumeClaimSpec) bool {
	return spec.DataSource != nil || spec.DataSourceRef != nil || spec.VolumeName != ""
}
