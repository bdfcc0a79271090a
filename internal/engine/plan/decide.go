package plan

import (
	"context"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// decide reads an object that may differ from the chart, and chooses its action.
func (p *Planner) decide(ctx context.Context, step *Step) (err error) {
	defer func() { err = step.absorb(err) }()
	if step.Live, err = p.Client.Get(ctx, step.Ref); err != nil {
		return err
	}
	if step.Intent, err = p.intentOf(step); err != nil {
		return err
	}
	if step.Summary = nil; step.Live == nil {
		return p.decideAbsent(ctx, step)
	}
	step.Summary = kube.Summarize(step.Live)
	if step.Ref.GroupKind() == object.CRD {
		err = p.screenCRD(ctx, step)
	} else if step.Summary.Owner != p.Owner {
		err = p.Claim(ctx, step.Live)
	}
	if err != nil || step.Action != "" {
		return err
	}
	return p.decidePresent(ctx, step)
}

// absorb makes a Stall the step's refusal, and returns any other error.
func (s *Step) absorb(err error) error {
	if err = fault.Rejected(s.Ref, err); fault.ReasonOf(err) == "" {
		return err
	}
	s.refuse(err)
	return nil
}

func (p *Planner) intentOf(step *Step) (*unstructured.Unstructured, error) {
	intent, err := step.Object.Intent(p.Owner)
	if err == nil && step.Ref.GroupKind() == object.CRD {
		p.signCRD(step.Object, intent)
	}
	return intent, err
}

func (p *Planner) decideAbsent(ctx context.Context, step *Step) (err error) {
	if p.keepsRun(step) {
		return nil
	}
	step.Action, step.Drift.Deleted = Create, p.Settled
	if old := p.Journal.Predecessor(step.Ref.Key()); old != nil {
		step.Intent, err = p.successor(ctx, step, old)
	}
	return err
}

func (p *Planner) decidePresent(ctx context.Context, step *Step) error {
	if step.Live.GetDeletionTimestamp() != nil {
		if !p.keepsRun(step) {
			step.Action = Await
		}
		return nil
	}
	changed := step.Summary.Owner != p.Owner || step.Summary.Intent != step.Hash()
	if !changed && step.Ref.GroupKind() == object.CRD {
		// An unchanged CRD is not written, so it names the chart that last changed it.
		object.SetAnnotation(step.Intent, annotationChart, step.Live.GetAnnotations()[annotationChart])
	}
	yielded, err := p.yield(ctx, step.Intent, step.Live, changed, false)
	if paths := ssa.IgnoredPaths(p.Spec.Drift.Ignore, step.Ref); len(paths) > 0 {
		step.rules = object.Hash(paths...)
	}
	// An ignored field may have kept a value that is ours, but no longer the chart's.
	earlierRules, _ := splitApplied(p.Inventory[step.Ref.Key()].Applied)
	rulesChanged := earlierRules != "" && earlierRules != step.rules
	if changed {
		step.Action = Update
	} else if step.Drift = ssa.FindDrift(ctx, p.Client, step.Intent, step.Live, yielded); step.Drift.Unowned || rulesChanged {
		step.Action = Repair
	} else {
		step.Action = Keep
	}
	return err
}

// successor returns the chart's object with what others had set on the old one.
func (p *Planner) successor(ctx context.Context, step *Step, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	intent, err := p.intentOf(step)
	if err != nil {
		return nil, err
	}
	_, err = p.yield(ctx, intent, old, true, true)
	handover.CarryOver(intent, old)
	return intent, err
}

func (p *Planner) yield(ctx context.Context, intent, live *unstructured.Unstructured, changed, successor bool) (yielded []fields.Pointer, err error) {
	yield := ssa.Yield{Ignore: p.Spec.Drift.Ignore, Successor: successor, Scaling: func() (scaling ssa.Scaling) {
		scaling, err = p.scalingOf(ctx, object.RefOf(intent))
		return scaling
	}}
	if changed {
		yield.Previous = p.Previous(object.RefOf(intent))
	}
	yielded = yield.To(intent, live)
	return yielded, err
}

func (p *Planner) scalingOf(ctx context.Context, ref object.Ref) (ssa.Scaling, error) {
	scalers, err := kube.ListAs[autoscalingv1.HorizontalPodAutoscaler](ctx, p.Client, object.HPA, ref.Namespace, labels.Everything())
	if apierrors.IsForbidden(err) {
		return ssa.NotScaled, nil // One that has scaled still shows as a field manager.
	}
	scaling := ssa.NotScaled
	for _, scaler := range scalers {
		switch target := scaler.Spec.ScaleTargetRef; {
		case target.Kind != ref.Kind || target.Name != ref.Name:
		case p.drops(object.NewRef(object.HPA, scaler.Namespace, scaler.Name)):
			scaling = ssa.ScalingEnds
		default:
			return ssa.Scaled, nil
		}
	}
	return scaling, err
}

// drops reports whether ref is a child that the revision no longer has.
func (p *Planner) drops(ref object.Ref) bool {
	child, listed := p.Inventory[ref.Key()]
	return listed && child.Role == "" && !slices.ContainsFunc(p.Objects, func(obj manifest.Object) bool {
		return obj.Ref.Name == ref.Name && obj.Ref.GroupKind() == ref.GroupKind()
	})
}

// Claim returns a Stall that names the owner of an object which the release may not take.
func (p *Planner) Claim(ctx context.Context, live *unstructured.Unstructured) error {
	if p.MayAdopt(ctx, live) {
		return nil
	}
	owner, remedy := describeOwner(live)
	return fault.Stalled(v1alpha1.ReasonOwnershipConflict, "%s exists and belongs to %s: %s", object.RefOf(live), owner, remedy)
}
