package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
	"github.com/refit-operator/refit/internal/recreate/succession"
)

// mayLackRoom reports whether an object may be rejected only because another has something that is allowed once, such as a node port.
func mayLackRoom(o *Observation) bool {
	rejection := o.DryRun.Rejection
	if fault.ReasonOf(rejection) != v1alpha1.ReasonObjectRefused || apierrors.IsNotFound(rejection) || immutable.IsWorkload(o.Ref.GroupKind()) {
		return false
	}
	if shortage := fault.ShortageIn(rejection.Error()); shortage != nil {
		return !shortage.Hopeless() && !shortage.Overdrawn()
	}
	return !fault.IsFlaw(rejection) || fault.IsAllocated(rejection)
}

const (
	// maxProofs bounds the dry runs for one rejected object.
	maxProofs = 8
	// maxProbeStem keeps the name of a probe within what every kind allows.
	maxProbeStem = 40
)

// findGivers excuses each such rejection for which the plan drops or changes the object that is in the way.
// It ends at the first that it cannot excuse, as the plan is then rejected in any case.
func (r *Observer) findGivers(ctx context.Context, observed []*Observation, around Surroundings) error {
	// One that is itself rejected gives nothing up, so two cannot swap.
	accepted := slices.DeleteFunc(slices.Clone(observed), func(o *Observation) bool { return o.DryRun.Predicted == nil || o.Live == nil })
	dropped := slices.DeleteFunc(slices.Clone(around.Dropped), func(live *unstructured.Unstructured) bool { return !r.mayDeleteEarly(live) })
	for _, taker := range slices.DeleteFunc(slices.Clone(observed), func(o *Observation) bool { return !mayLackRoom(o) }) {
		giver, err := r.firstInTheWay(ctx, suspects(taker, accepted, dropped), taker.Intent)
		if giver == nil {
			return err
		}
		if fault.ExceedsQuota(taker.DryRun.Rejection) { // What a quota counts, each can give only once.
			dropped = slices.DeleteFunc(dropped, func(live *unstructured.Unstructured) bool { return live == giver })
		}
		taker.Givers, taker.DryRun.Rejection = []*unstructured.Unstructured{giver}, nil
	}
	return nil
}

// suspects returns the objects that may be in a taker's way. Those that its rejection points to come first.
func suspects(taker *Observation, changed []*Observation, dropped []*unstructured.Unstructured) []*unstructured.Unstructured {
	var likely, others []*unstructured.Unstructured
	for _, o := range changed {
		if o.Ref.GroupKind() == taker.Ref.GroupKind() && givesUp(o.Live, o.DryRun.Predicted, taker.Intent, taker.DryRun.Rejection) {
			likely = append(likely, o.Live)
		}
	}
	for _, live := range dropped {
		switch {
		case live.GroupVersionKind().GroupKind() != taker.Ref.GroupKind():
		case givesUp(live, commonTo(live), taker.Intent, taker.DryRun.Rejection):
			likely = append(likely, live)
		default:
			others = append(others, live)
		}
	}
	all := slices.Concat(likely, others)
	return all[:min(len(all), maxProofs)]
}

// commonTo returns what every object of the same kind and namespace has.
func commonTo(live *unstructured.Unstructured) *unstructured.Unstructured {
	common := &unstructured.Unstructured{}
	common.SetGroupVersionKind(live.GroupVersionKind())
	common.SetNamespace(live.GetNamespace())
	return common
}

func (r *Observer) firstInTheWay(ctx context.Context, suspects []*unstructured.Unstructured, taker *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	for _, suspect := range suspects {
		proved, err := r.proveInTheWay(ctx, suspect, taker)
		if err != nil {
			return nil, err
		}
		if proved {
			return suspect, nil
		}
	}
	return nil, nil
}

// mayDeleteEarly is true for a dropped object that can be put back, and has not had to be in this revision.
func (r *Observer) mayDeleteEarly(live *unstructured.Unstructured) bool {
	ref := object.RefOf(live)
	return !manifest.IsKept(live) && !immutable.HoldsData(ref.GroupKind()) && r.Previous(ref) != nil && !r.Inventory.GaveWayInVain(ref, r.Number)
}

// givesUp reports whether a change takes a value from live that taker wants, and that the rejection speaks of, or whether that names live.
func givesUp(live, changed, taker *unstructured.Unstructured, rejection error) bool {
	passed := valuesOf(live).Intersection(valuesOf(taker)).Difference(valuesOf(changed))
	named := func(word string) bool { return fault.Mentions(rejection, word) }
	return slices.ContainsFunc(passed.UnsortedList(), named) || (len(passed) > 0 && named(live.GetName()))
}

func valuesOf(obj *unstructured.Unstructured) sets.Set[string] {
	values := sets.New[string]()
	fields.Leaves(obj.Object, func(field fields.Pointer, value any) {
		if field[0] != "status" && !field.HasPrefix(fields.Pointer{"metadata", "managedFields"}) {
			values.Insert(fmt.Sprint(value))
		}
	})
	return values.Delete("")
}

// proveInTheWay has the server confirm three things: giver itself may become what the taker is, such an
// object may be created at all, and it may not beside giver. Without the last, the taker's name may be the cause.
func (r *Observer) proveInTheWay(ctx context.Context, giver, taker *unstructured.Unstructured) (bool, error) {
	ref, likeness := object.RefOf(giver), taker.DeepCopy()
	likeness.SetNamespace(ref.Namespace)
	likeness.SetName(ref.Name)
	_, err := ssa.Validate(ctx, r.Target.Client, likeness, giver)
	if err == nil {
		err = handover.ProveCreatable(ctx, r.Target.Client, giver, likeness)
	}
	if stall, transient := splitStall(ref, err); transient != nil || (stall != nil && !fault.ExceedsQuota(err)) {
		return false, transient
	}
	likeness.SetName(ref.Name[:min(len(ref.Name), maxProbeStem)] + "-probe")
	_, err = ssa.Validate(ctx, r.Target.Client, likeness, nil)
	if apierrors.IsConflict(err) {
		return false, nil // That name is taken, so nothing is proved.
	}
	stall, transient := splitStall(ref, err)
	return stall != nil, transient
}

// letVolumeGiversGoFirst keeps a new workload from running beside an old one on a volume that is for one writer.
func letVolumeGiversGoFirst(_ *Goal, plan *Plan) {
	for _, step := range plan.Where(func(s *Step) bool { return s.Action == Create && immutable.IsWorkload(s.Ref.GroupKind()) }) {
		for _, old := range plan.around.droppedWhere(immutable.IsWorkload) {
			i := slices.IndexFunc(plan.around.SharedPVCs, func(pvc *corev1.PersistentVolumeClaim) bool {
				return storage.Uses(old, pvc) && storage.Uses(step.Intent, pvc) && succession.MustGoFirst(step.Intent, pvc)
			})
			if i >= 0 && !manifest.IsKept(old) {
				step.Givers = append(step.Givers, old)
				step.Gap = fmt.Sprintf("%s stops first, as only one of them may have the PVC %s", object.RefOf(old), plan.around.SharedPVCs[i].Name)
			}
		}
	}
}

// predictGaps says where a new workload may leave no pod serving. Whether there is room shows only when its pods are scheduled.
func predictGaps(_ *Goal, plan *Plan) {
	for _, step := range plan.Where(func(s *Step) bool { return s.Action == Create && immutable.IsWorkload(s.Ref.GroupKind()) }) {
		for _, old := range plan.around.droppedWhere(immutable.IsWorkload) {
			step.Gap = cmp.Or(step.Gap, gapBetween(old, step.Intent))
		}
	}
}

func gapBetween(old, next *unstructured.Unstructured) string {
	paused, _, _ := unstructured.NestedBool(next.Object, "spec", "paused")
	switch why, ref := succession.Contention(old, next), object.RefOf(old); {
	case paused:
		return fmt.Sprintf("it is paused and starts no pod, while %s is pruned", ref)
	case why != "" && health.ReadyPods(old) == 1:
		return fmt.Sprintf("unless another node has room, the only pod of %s stops first, as %s", ref, why)
	case why != "" && succession.StartsTogether(next):
		return fmt.Sprintf("if its pods are slow to turn ready, all those of %s stop first, as %s", ref, why)
	default:
		return ""
	}
}

// hasTwins is true for the kinds of which two for the same pods defeat each other: PDBs block every eviction, and HPAs stop scaling.
func hasTwins(kind schema.GroupKind) bool { return kind == object.PDB || kind == object.HPA }

// supersedeTwins has a renamed PDB or HPA deleted as soon as its successor is there.
func supersedeTwins(goal *Goal, plan *Plan) {
	for _, old := range plan.around.droppedWhere(hasTwins) {
		if slices.ContainsFunc(plan.around.Twins, func(next *unstructured.Unstructured) bool {
			return plan.stepFor(next).Action != Postpone && areTwins(old, next, plan.around.Workloads)
		}) {
			plan.Superseded = append(plan.Superseded, goal.Inventory[object.RefOf(old).Key()])
		}
	}
}

func areTwins(old, next *unstructured.Unstructured, workloads []*unstructured.Unstructured) bool {
	if old.GetKind() != next.GetKind() {
		return false
	}
	if old.GetKind() == object.HPA.Kind {
		return TargetOf(old) == TargetOf(next)
	}
	return slices.ContainsFunc(workloads, func(workload *unstructured.Unstructured) bool {
		return handover.Selects(old, workload) && handover.Selects(next, workload)
	})
}

// TargetOf returns the workload that an HPA scales.
func TargetOf(hpa *unstructured.Unstructured) object.Key {
	text := func(field string) string { return fields.Pointer{"spec", "scaleTargetRef", field}.Text(hpa.Object) }
	return object.Key{Group: object.Deployment.Group, Kind: text("kind"), Namespace: hpa.GetNamespace(), Name: text("name")}
}

// hasHPAFor reports whether one of the chart's HPAs scales a workload.
func (g *Goal) hasHPAFor(workload object.Ref) bool {
	return slices.ContainsFunc(g.Objects, func(obj manifest.Object) bool {
		if obj.Ref.GroupKind() != object.HPA {
			return false
		}
		obj.Ref.Namespace = cmp.Or(obj.Ref.Namespace, g.Namespace)
		hpa, err := obj.Decode()
		return err == nil && TargetOf(hpa) == workload.Key()
	})
}
