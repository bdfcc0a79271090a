package execute

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
	"github.com/refit-operator/refit/internal/recreate/succession"
)

const roomPoll = time.Second

// makeRoom removes what would keep a revision from ever finishing. Pods are not watched, so it returns a Wait while it may have more to do.
func (a *applier) makeRoom(ctx context.Context, entry *v1alpha1.Revision, made *plan.Plan) (failed error) {
	if !lifecycle.UnderWay(entry) {
		return nil
	}
	obsolete := made.Superseded
	if slices.ContainsFunc(made.Steps, func(step *plan.Step) bool { return step.Postponed.Blocked }) {
		obsolete = slices.Concat(obsolete, childrenWhere(made.Dropped, plan.IsWebhookConfiguration))
	}
	failed = a.pruner.prune(ctx, obsolete, nil)
	unready := made.Where(func(step *plan.Step) bool {
		return immutable.IsWorkload(step.Ref.GroupKind()) && step.Summary != nil && !step.Summary.Health.Ready() && plan.Awaits(&a.Release.Spec, step.Ref)
	})
	for _, step := range unready {
		if step.Ref.GroupKind() == object.StatefulSet && a.Status.History().AppliedBefore(entry.Number) != nil {
			failed = fault.Worst(failed, handover.Unstick(ctx, a.Target.Client, step.Ref, entry.StartedAt.Time, a.Status.History().FollowsAbandoned(entry.Number)))
		}
	}
	if len(unready) == 0 {
		a.Memory.room = nil
		return failed
	}
	err := a.letOldWorkloadsGiveWay(ctx, entry, unready, made.Dropped)
	if apierrors.IsForbidden(err) && fault.ReasonOf(err) == "" {
		return failed // It may not look at pods, and most upgrades need no help.
	}
	return fault.Worst(failed, err)
}

func childrenWhere(children []v1alpha1.Child, match func(schema.GroupKind) bool) []v1alpha1.Child {
	return slices.DeleteFunc(slices.Clone(children), func(child v1alpha1.Child) bool { return !match(plan.RefOf(child).GroupKind()) })
}

func (a *applier) letOldWorkloadsGiveWay(ctx context.Context, entry *v1alpha1.Revision, unready []*plan.Step, dropped []v1alpha1.Child) error {
	old, err := a.readOldWorkloads(ctx, entry, dropped)
	if err != nil || len(old) == 0 {
		return err
	}
	if a.Memory.room == nil {
		a.Memory.room = map[object.Key]succession.Pace{}
	}
	for _, step := range unready {
		moved, err := a.makeRoomFor(ctx, entry, step.Ref, old, dropped)
		if err != nil {
			return err
		}
		if moved {
			break // What was read of the old workloads is out of date.
		}
	}
	needsWatching := func(step *plan.Step) bool {
		return !step.Summary.Health.Tolerable || a.Memory.room[step.Ref.Key()].IsPending(time.Now())
	}
	if !slices.ContainsFunc(unready, needsWatching) {
		return nil // Whether to go on without those pods is for awaitReadiness to say.
	}
	return awaiting(roomPoll, []awaitedObject{{unready[0].Ref, unready[0].Summary.Health}})
}

func (a *applier) readOldWorkloads(ctx context.Context, entry *v1alpha1.Revision, dropped []v1alpha1.Child) (old []succession.Workload, err error) {
	for _, child := range childrenWhere(dropped, immutable.IsWorkload) {
		live, err := a.Target.Client.Get(ctx, plan.RefOf(child))
		if err != nil {
			return nil, err
		}
		if live == nil || !a.Target.MayDelete(live) || manifest.IsKept(live) || a.Status.Inventory().GaveWayInVain(plan.RefOf(child), entry.Number) {
			continue
		}
		pods, err := handover.PodsOf(ctx, a.Target.Client, live)
		if err != nil {
			return nil, err
		}
		old = append(old, succession.Workload{Unstructured: live, Pods: pods})
	}
	return old, nil
}

func (a *applier) makeRoomFor(ctx context.Context, entry *v1alpha1.Revision, ref object.Ref, old []succession.Workload, dropped []v1alpha1.Child) (moved bool, err error) {
	live, err := a.Target.Client.Get(ctx, ref)
	if live == nil {
		return false, err
	}
	scene, err := succession.Observe(ctx, a.Target.Client, a.Target.Storage(), live, old)
	if err != nil {
		return false, err
	}
	var move succession.Move
	move, a.Memory.room[ref.Key()] = scene.Decide(a.Memory.room[ref.Key()], time.Now())
	switch {
	case move.Giver != nil:
		return true, a.giveUpPod(ctx, move, ref, dropped)
	case move.Stale != nil:
		return false, handover.DeletePod(ctx, a.Target.Client, move.Stale)
	case len(move.InVain) > 0:
		return true, a.putBack(ctx, entry, object.RefOf(move.InVain[0].Unstructured), ref.String()+" does not start without it either")
	case scene.LeavesQuotaUnused():
		return false, scene.Retry(ctx, a.Target.Client)
	default:
		return false, nil
	}
}

// giveUpPod first makes sure that the giver keeps its PVCs, and that no HPA of the release scales it up again.
func (a *applier) giveUpPod(ctx context.Context, move succession.Move, taker object.Ref, dropped []v1alpha1.Child) error {
	giver := move.Giver.Unstructured
	ref := object.RefOf(giver)
	verdict, err := a.judge(ctx, giver)
	if err == nil {
		err = fault.Worst(verdict.Detach(ctx, a.Target.Client, giver, a.Release.Owner), a.deleteHPAsOf(ctx, ref, dropped))
	}
	if err == nil {
		err = move.Make(ctx, a.Target.Client)
	}
	if err != nil {
		delete(a.Memory.room, taker.Key())
		return fault.Rejected(ref, err)
	}
	if !succession.HasGivenWay(giver) {
		a.Status.Eventf(corev1.EventTypeNormal, "GivingWay", "%s gives way to %s pod by pod, as %s", ref, taker, move.Why)
	}
	return nil
}

func (a *applier) deleteHPAsOf(ctx context.Context, workload object.Ref, dropped []v1alpha1.Child) error {
	for _, child := range childrenWhere(dropped, func(kind schema.GroupKind) bool { return kind == object.HPA }) {
		hpa, err := a.Target.Client.Get(ctx, a.Target.APIs().Current(plan.RefOf(child)))
		if hpa != nil && plan.TargetOf(hpa) == workload.Key() {
			err = a.pruner.prune(ctx, []v1alpha1.Child{child}, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
