package storage

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/kube/object"
)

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

// EmptyStart is a workload whose pods would start without their data, which stays in PVCs.
type EmptyStart struct {
	Workload, Former object.Ref
	// OldPVCs have the data. MissingPVCs are those that would be made in their place, if any.
	OldPVCs, MissingPVCs []string
	// Renamed is true if the PVCs differ only because the workload's name does.
	Renamed bool
	// SubPath is the directory of OldPVCs that has the data, if it is the only thing that changes.
	SubPath *string
}

// LeavesData reports whether a workload has PVCs that its successor does not mount.
func LeavesData(old, next *unstructured.Unstructured) bool {
	return len(Change{Before: []*unstructured.Unstructured{old}, After: []*unstructured.Unstructured{next}}.leftBehind()) > 0
}

// Namespaces returns those for which EmptyStarts needs Existing.
func (c Change) Namespaces() []string {
	namespaces := sets.New[string]()
	for _, old := range c.leftBehind() {
		namespaces.Insert(old.workload.Namespace)
		for _, written := range c.Written {
			namespaces.Insert(written.GetNamespace())
		}
	}
	return sets.List(namespaces)
}

// leftBehind returns the mounts of PVCs whose data no workload sees afterwards.
func (c Change) leftBehind() []mount {
	after := allMounts(c.After)
	return slices.DeleteFunc(allMounts(c.Before), func(old mount) bool {
		return len(old.pvcs) == 0 || slices.ContainsFunc(after, func(m mount) bool { return m.sharesPVC(old) && m.lostSubPath(old) == nil })
	})
}

func allMounts(workloads []*unstructured.Unstructured) (mounts []mount) {
	for _, workload := range workloads {
		mounts = append(mounts, mountsOf(workload)...)
	}
	return mounts
}

// EmptyStarts has an entry for each old volume and each workload that takes its place.
func (c Change) EmptyStarts() (starts []EmptyStart) {
	for _, old := range c.leftBehind() {
		withData := slices.DeleteFunc(slices.Clone(old.pvcs), func(name string) bool { return !c.exists(old, name) })
		for _, workload := range c.Written {
			start := EmptyStart{Workload: object.RefOf(workload), Former: old.workload, OldPVCs: withData}
			if len(withData) > 0 && c.startsEmpty(&start, workload, old) {
				starts = append(starts, start)
			}
		}
	}
	return starts
}

// startsEmpty fills in start, and reports whether workload takes the place of old's without its data.
func (c Change) startsEmpty(start *EmptyStart, workload *unstructured.Unstructured, old mount) bool {
	mounts, before := mountsOf(workload), allMounts(c.Before)
	if i := slices.IndexFunc(mounts, old.sharesPVC); i >= 0 {
		start.SubPath = mounts[i].lostSubPath(old)
		return true
	}
	successors := slices.DeleteFunc(mounts, func(m mount) bool { return slices.ContainsFunc(before, m.isSame) || !m.takesThePlaceOf(old) })
	if len(successors) == 0 {
		return c.runsWithout(workload, old)
	}
	best := slices.MaxFunc(successors, func(a, b mount) int { return a.likeness(old) - b.likeness(old) })
	for _, name := range best.pvcs[:min(len(best.pvcs), len(start.OldPVCs))] {
		if !c.exists(best, name) && !c.hasContent(best, name) {
			start.MissingPVCs = append(start.MissingPVCs, name)
		}
	}
	start.Renamed = best.workload.Name != old.workload.Name && best.volume == old.volume && (best.template == nil) == (old.template == nil)
	return len(best.pvcs) == 0 || len(start.MissingPVCs) > 0
}

// runsWithout reports whether a workload with no volume in the place of old runs the image that used it.
func (c Change) runsWithout(workload *unstructured.Unstructured, old mount) bool {
	key := object.RefOf(workload).Key()
	existed := slices.ContainsFunc(c.Before, func(was *unstructured.Unstructured) bool { return was != nil && object.RefOf(was).Key() == key })
	return (key == old.workload.Key() || !existed) &&
		slices.ContainsFunc(podOf(workload).Containers, func(container corev1.Container) bool {
			return slices.Contains(old.images, repositoryOf(container.Image))
		})
}

func (c Change) exists(m mount, pvc string) bool {
	return c.Existing.Has(object.NewRef(object.PVC, m.workload.Namespace, pvc).Key())
}

// hasContent reports whether a new PVC is a clone, comes from a snapshot, or names a volume that exists.
func (c Change) hasContent(m mount, name string) bool {
	var spec corev1.PersistentVolumeClaimSpec
	if m.template != nil {
		spec = m.template.Spec
	}
	for _, pvc := range c.PVCs {
		if pvc.GetNamespace() == m.workload.Namespace && pvc.GetName() == name {
			spec = object.Part[corev1.PersistentVolumeClaimSpec](pvc.Object["spec"])
		}
	}
	return spec.DataSource != nil || spec.DataSourceRef != nil || spec.VolumeName != ""
}

func (m mount) sharesPVC(other mount) bool {
	return m.workload.Namespace == other.workload.Namespace && overlap(m.pvcs, other.pvcs)
}

func overlap(a, b []string) bool { return sets.New(a...).HasAny(b...) }

// lostSubPath returns a directory of the volume that old mounted at a path where m has another, or nil.
func (m mount) lostSubPath(old mount) *string {
	for i, path := range old.paths {
		if slices.Contains(m.paths, path) && !slices.Contains(m.subPaths, old.subPaths[i]) {
			return &old.subPaths[i]
		}
	}
	return nil
}

func (m mount) isSame(other mount) bool {
	return m.workload.Key() == other.workload.Key() && m.volume == other.volume && (m.sharesPVC(other) || len(m.pvcs)+len(other.pvcs) == 0)
}

// takesThePlaceOf guesses whether m is meant for the data that was in old. Most workloads
// have some scratch volume, so more must be the same for one that is no PVC.
func (m mount) takesThePlaceOf(old mount) bool {
	sameApp := m.workload.Name == old.workload.Name || overlap(m.images, old.images)
	if len(m.pvcs) == 0 {
		return sameApp && m.likeness(old) > 0
	}
	return sameApp || m.likeness(old) > 0
}

// likeness ranks the same mount path above the same name.
func (m mount) likeness(old mount) int {
	switch {
	case overlap(m.paths, old.paths):
		return 2
	case m.volume == old.volume:
		return 1
	default:
		return 0
	}
}
