package plan

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// Parallelism bounds the requests that one release has under way.
const Parallelism = 8

// Observer asks the cluster what a plan for its goal depends on.
type Observer struct {
	*Goal
	Target *target.Target
	// Previous returns an object as the last revision rendered it, or nil.
	Previous func(object.Ref) *unstructured.Unstructured
	// Remembered returns that revision even if the status does not vouch for it, or nil. It is never applied.
	Remembered func() *revision.Revision
	// ChecksOperator is false if the operator's own permissions are taken for granted.
	ChecksOperator bool
}

// Plan observes and decides. A rejection is part of the plan; an error is transient.
func (r *Observer) Plan(ctx context.Context) (*Plan, error) {
	observed, err := r.place(r.Objects)
	if err != nil {
		return nil, err
	}
	open, err := r.consultWatches(ctx, observed)
	if err != nil {
		return nil, err
	}
	if denied, err := r.checkObjectPermissions(ctx, observed, open); denied != nil || err != nil {
		return &Plan{Denied: denied}, err
	}
	r.findAbsent(ctx, open)
	var group errgroup.Group
	group.SetLimit(Parallelism)
	for _, o := range open {
		group.Go(func() error { return r.observe(ctx, o) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	around, overlaps, err := r.observeRelations(ctx, observed)
	if err != nil {
		return nil, err
	}
	around.Strays, err = r.strayOverlaps(ctx, observed)
	if err != nil {
		return nil, err
	}
	plan := Decide(r.Goal, slices.Concat(observed, overlaps), around)
	for _, step := range plan.Select(Reject) {
		if fault.ReasonOf(step.Rejection) == v1alpha1.ReasonOwnershipConflict {
			step.Rejection = fault.WithProbe(step.Rejection, r.Target.Client.KeepsItsOwner(step.Live))
		}
	}
	plan.Denied, err = r.checkHandoverPermissions(ctx, plan)
	return plan, err
}

// consultWatches returns the objects that must be read: all but those that have the chart's hash and the listed set of fields.
func (r *Observer) consultWatches(ctx context.Context, observed []*Observation) (open []*Observation, err error) {
	for _, o := range observed {
		if o.Unserved != nil || r.staysForeign(o.Ref) {
			continue
		}
		if r.Inventory[o.Ref.Key()].UID == "" {
			r.Target.View.Subscribe(o.Ref)
			open = append(open, o)
			continue
		}
		o.Summary, err = r.Target.View.Child(ctx, o.Ref)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if !Intact(r.Inventory[o.Ref.Key()], o.Summary, r.Owner) || r.changes(o) {
			open = append(open, o)
		}
	}
	return open, nil
}

func (r *Observer) observe(ctx context.Context, o *Observation) error {
	action, err := r.read(ctx, o)
	if err == nil {
		err = r.observeSize(ctx, o, action)
	}
	o.Unreadable, err = splitStall(o.Ref, err)
	if err != nil || o.Unreadable != nil {
		return err
	}
	o.DryRun.Rejection, err = splitStall(o.Ref, r.dryRun(ctx, o, action))
	if OwnWebhookIsDown(ctx, r.Target, r.Inventory, err) {
		o.DryRun = DryRun{WebhookDown: err}
		return nil
	}
	return err
}

// splitStall tells an answer, which belongs in the observation, from a transient error.
func splitStall(ref object.Ref, err error) (stall, transient error) {
	err = fault.Rejected(ref, err)
	if fault.ReasonOf(err) != "" {
		return err, nil
	}
	return nil, err
}

// read fills in the object as it is and as it should be, and returns the action that this calls for so far.
func (r *Observer) read(ctx context.Context, o *Observation) (_ Action, err error) {
	var live *unstructured.Unstructured
	if !o.absent {
		live, err = r.Target.Client.Get(ctx, o.Ref)
	}
	if err != nil {
		return "", err
	}
	intent, err := r.IntentOf(o.Object)
	if err != nil {
		return "", err
	}
	r.note(ctx, o, intent, live)
	action := r.compare(o).Action
	switch old := r.Journal.Predecessor(o.Ref.Key()); {
	case action == Create && old != nil:
		o.Intent, err = r.successor(ctx, o.Object, old)
	case action == Update:
		_, err = r.yield(ctx, ssa.Yield{Previous: r.Previous(o.Ref)}, intent, live)
	case (action == Keep || action == Repair) && live != nil && live.GetDeletionTimestamp() == nil:
		o.Drift, err = r.findDrift(ctx, intent, live)
	}
	return action, err
}

func (r *Observer) note(ctx context.Context, o *Observation, intent, live *unstructured.Unstructured) {
	o.Read, o.Intent, o.Live, o.Summary = true, intent, live, nil
	if live != nil {
		o.Summary = kube.Summarize(live)
		o.Adoptable = o.Summary.Owner != r.Owner && r.Target.MayAdopt(ctx, live)
	}
}

func (r *Observer) findDrift(ctx context.Context, intent, live *unstructured.Unstructured) (ssa.Drift, error) {
	if object.RefOf(live).GroupKind() == object.CRD {
		// An unchanged CRD is not written, so it names the chart that last changed it.
		object.SetAnnotation(intent, annotationChart, live.GetAnnotations()[annotationChart])
	}
	yielded, err := r.yield(ctx, ssa.Yield{}, intent, live)
	return ssa.FindDrift(ctx, r.Target.Client, intent, live, yielded), err
}

// successor returns the chart's object with what others had set on the old one.
func (r *Observer) successor(ctx context.Context, obj manifest.Object, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	intent, err := r.IntentOf(obj)
	if err != nil {
		return nil, err
	}
	_, err = r.yield(ctx, ssa.Yield{Previous: r.Previous(obj.Ref), Successor: true}, intent, old)
	handover.CarryOver(intent, old)
	return intent, err
}

// yield rewrites intent so that it leaves others' fields as live has them. HPAs are listed only if they matter.
func (r *Observer) yield(ctx context.Context, yield ssa.Yield, intent, live *unstructured.Unstructured) (yielded []fields.Pointer, err error) {
	yield.Ignore, yield.MayShrink = r.Spec.Drift.Ignore, r.Chosen && !r.AfterAbandoned
	yield.Scaling = func() (scaling ssa.Scaling) {
		scaling, err = r.scalingOf(ctx, object.RefOf(intent))
		return scaling
	}
	yielded = yield.To(intent, live)
	return yielded, err
}

func (r *Observer) scalingOf(ctx context.Context, ref object.Ref) (ssa.Scaling, error) {
	hpas, err := kube.ListAs[autoscalingv1.HorizontalPodAutoscaler](ctx, r.Target.Client, object.HPA, ref.Namespace, labels.Everything())
	if apierrors.IsForbidden(err) {
		return ssa.NotScaled, nil // One that has scaled still shows as a field manager.
	}
	scaling := ssa.NotScaled
	for _, hpa := range hpas {
		switch scaled := hpa.Spec.ScaleTargetRef; {
		case scaled.Kind != ref.Kind || scaled.Name != ref.Name:
		case r.drops(object.NewRef(object.HPA, hpa.Namespace, hpa.Name)):
			if r.hasHPAFor(ref) {
				return ssa.Scaled, nil // It is only renamed.
			}
			scaling = ssa.ScalingEnds
		default:
			return ssa.Scaled, nil
		}
	}
	return scaling, err
}

// drops reports whether ref is a child that the revision no longer has.
func (g *Goal) drops(ref object.Ref) bool {
	child, listed := g.Inventory[ref.Key()]
	return listed && child.Role == "" && !slices.ContainsFunc(g.Objects, func(obj manifest.Object) bool {
		return obj.Ref.Name == ref.Name && obj.Ref.GroupKind() == ref.GroupKind()
	})
}
