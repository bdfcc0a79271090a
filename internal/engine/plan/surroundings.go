package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Surroundings is what the relations between steps depend on, besides the steps themselves.
type Surroundings struct {
	// Dropped has the children that the revision no longer has, as they are, as far as they may matter.
	Dropped []*unstructured.Unstructured
	// Workloads are the chart's, and Twins its PDBs and HPAs. Both are empty if no relation can hold.
	Workloads, Twins []*unstructured.Unstructured
	Volumes          storage.Change
	// SharedPVCs are mounted by both a new workload and a dropped one.
	SharedPVCs []*corev1.PersistentVolumeClaim
	// Strays are temporary objects that the inventory lacks.
	Strays []object.Ref
}

func (s Surroundings) find(ref object.Ref) *unstructured.Unstructured {
	i := slices.IndexFunc(s.Dropped, func(live *unstructured.Unstructured) bool { return object.RefOf(live).Key() == ref.Key() })
	if i < 0 {
		return nil
	}
	return s.Dropped[i]
}

func (s Surroundings) droppedWhere(match func(schema.GroupKind) bool) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s.Dropped), func(live *unstructured.Unstructured) bool { return !match(live.GroupVersionKind().GroupKind()) })
}

func is(kind schema.GroupKind) func(schema.GroupKind) bool {
	return func(other schema.GroupKind) bool { return other == kind }
}

// observeRelations follows the observation of each object by itself. It adds to those, and returns those of temporary objects.
func (r *Observer) observeRelations(ctx context.Context, observed []*Observation) (around Surroundings, temporary []*Observation, err error) {
	if r.Settled || (!r.Upgrading && !r.Chosen) {
		return around, nil, nil
	}
	around, err = r.observeSurroundings(ctx, observed)
	if err != nil {
		return around, nil, err
	}
	if err := r.findGivers(ctx, observed, around); err != nil {
		return around, nil, err
	}
	temporary, err = r.observeOverlaps(ctx, observed, around)
	return around, temporary, err
}

func (r *Observer) observeSurroundings(ctx context.Context, observed []*Observation) (around Surroundings, err error) {
	around.Dropped, err = r.readDropped(ctx, observed)
	if err != nil || (len(around.Dropped) == 0 && !slices.ContainsFunc(observed, concernsPods)) {
		return around, err
	}
	around.Workloads, err = decodeWhere(observed, immutable.IsWorkload)
	if err != nil {
		return around, err
	}
	around.Twins, err = decodeWhere(observed, hasTwins)
	if err != nil {
		return around, err
	}
	around.SharedPVCs, err = r.sharedPVCs(ctx, observed, around)
	if err != nil {
		return around, err
	}
	around.Volumes, err = r.observeVolumes(ctx, observed, around)
	return around, err
}

// concernsPods reports whether an object that may change is a workload, or leads to one.
func concernsPods(o *Observation) bool {
	kind := o.Ref.GroupKind()
	return o.Intent != nil && (immutable.IsWorkload(kind) || handover.SelectsPods(kind) || isRoute(kind))
}

func (r *Observer) readDropped(ctx context.Context, observed []*Observation) (dropped []*unstructured.Unstructured, err error) {
	podsMatter := slices.ContainsFunc(observed, concernsPods)
	for _, child := range r.dropped(observed) {
		ref := r.Target.APIs().Current(RefOf(child))
		kind := ref.GroupKind()
		hasSuccessor := slices.ContainsFunc(observed, func(o *Observation) bool {
			return o.Ref.GroupKind() == kind && (hasTwins(kind) || mayLackRoom(o))
		})
		if !hasSuccessor && (!podsMatter || (!immutable.IsWorkload(kind) && kind != object.Service)) {
			continue
		}
		live, err := r.Target.Client.Get(ctx, ref)
		if err != nil {
			return nil, fault.Rejected(ref, err)
		}
		if live != nil && r.Target.MayDelete(live) {
			dropped = append(dropped, live)
		}
	}
	return dropped, nil
}

func (r *Observer) sharedPVCs(ctx context.Context, observed []*Observation, around Surroundings) (all []*corev1.PersistentVolumeClaim, err error) {
	for _, o := range observed {
		if !immutable.IsWorkload(o.Ref.GroupKind()) || o.Intent == nil || o.Live != nil {
			continue
		}
		for _, old := range around.droppedWhere(immutable.IsWorkload) {
			shared, err := storage.SharedPVCs(ctx, r.Target.Storage(), old, o.Intent)
			if err != nil {
				return nil, err
			}
			all = append(all, shared...)
		}
	}
	return all, nil
}

func decodeWhere(observed []*Observation, match func(schema.GroupKind) bool) (decoded []*unstructured.Unstructured, err error) {
	for _, o := range observed {
		if !match(o.Ref.GroupKind()) {
			continue
		}
		content, err := o.Decode()
		if err != nil {
			return nil, err
		}
		decoded = append(decoded, content)
	}
	return decoded, nil
}
