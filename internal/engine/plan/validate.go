package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// needsValidation is true for every change of an upgrade. An install has nothing
// to lose, but roles may need rights that only a dry run reveals.
func (p *Planner) needsValidation(step *Step) bool {
	isRBAC := step.Ref.GroupKind().Group == object.Role.Group
	return step.Action == Update || (step.Action == Create && !p.Settled && (p.Upgrading || isRBAC))
}

// findFlaws refuses the new objects that are wrong in themselves. What they lack is not judged, as the user may apply it first.
func (p *Planner) findFlaws(ctx context.Context, plan *Plan) error {
	untried := plan.Where(func(step *Step) bool {
		return p.Thorough && !p.Settled && step.Action == Create && !p.needsValidation(step)
	})
	return each(ctx, untried, func(ctx context.Context, step *Step) error {
		result, err := ssa.Validate(ctx, p.Client, step.Intent, nil)
		if step.NoteUnknown(result.Unknown); fault.IsFlaw(err) {
			return step.absorb(err)
		}
		return nil
	})
}

// validate asks the server about a step, and turns an Update into a Recreate on proof.
func (p *Planner) validate(ctx context.Context, step *Step) error {
	result, refusal := ssa.Validate(ctx, p.Client, step.Intent, step.Live)
	step.Predicted = result.Object
	step.NoteUnknown(result.Unknown)
	if step.Live == nil || (refusal != nil && fault.ReasonOf(fault.Rejected(step.Ref, refusal)) == "") {
		return step.absorb(refusal)
	}
	if step.Changes = immutable.Suspects(step.Live, step.Intent, refusal); len(step.Changes) > 0 {
		return step.absorb(p.proveRecreate(ctx, step))
	}
	if apierrors.IsInvalid(refusal) && ssa.NeedsPreparation(step.Intent, step.Live) {
		refusal = handover.ProveCreatable(ctx, p.Client, step.Live, step.Intent)
	}
	return step.absorb(refusal)
}

// NoteUnknown warns of fields that the server does not know.
func (s *Step) NoteUnknown(paths []string) {
	for _, path := range paths {
		s.Warnings = append(s.Warnings, fmt.Sprintf("the unknown field %s is left out", path))
	}
}

func (p *Planner) proveRecreate(ctx context.Context, step *Step) error {
	successor, err := p.successor(ctx, step, step.Live)
	if err != nil {
		return err
	}
	if err := handover.ProveCreatable(ctx, p.Client, step.Live, successor); err != nil {
		step.Changes = nil
		return err
	}
	step.Action, step.Intent, step.Predicted = Recreate, successor, nil
	if err := p.permitRecreate(ctx, step); err != nil {
		return err
	}
	return handover.Rehearse(ctx, p.Client, step.Live, successor)
}

// permitRecreate stalls a recreate that the spec forbids, or that needs a consent which it lacks.
func (p *Planner) permitRecreate(ctx context.Context, step *Step) error {
	need := fmt.Sprintf("%s must be recreated to change %s", step.Ref, immutable.Describe(step.Changes))
	switch risk := immutable.Risk(step.Live); {
	case p.Spec.Recreate.Policy == v1alpha1.RecreateNever:
		return fault.Stalled(v1alpha1.ReasonRecreateForbidden, "%s, which spec.recreate.policy: Never forbids; revert the change or set the policy to Safe", need)
	case p.consents(step.Ref):
		return nil
	case risk != "":
		return fault.Stalled(v1alpha1.ReasonConsentRequired, "%s, and %s. %s", need, risk, p.howToConsent(step.Ref))
	}
	err := handover.Check(ctx, p.Client, step.Live, step.Intent)
	if err == nil && immutable.IsWorkload(step.Ref.GroupKind()) {
		err = p.checkDaemonSets(ctx, step)
	}
	if fault.ReasonOf(err) == v1alpha1.ReasonConsentRequired {
		return fault.Stalled(v1alpha1.ReasonConsentRequired, "%s, but %w. %s", need, err, p.howToConsent(step.Ref))
	}
	return err
}

func (p *Planner) checkDaemonSets(ctx context.Context, step *Step) error {
	var charted []*unstructured.Unstructured
	for _, obj := range p.Objects {
		if obj.Ref.GroupKind() == object.DaemonSet && cmp.Or(obj.Ref.Namespace, p.Namespace) == step.Ref.Namespace {
			set, err := obj.Decode()
			if err != nil {
				return err
			}
			charted = append(charted, set)
		}
	}
	return handover.CheckDaemonSets(ctx, p.Client, step.Live, step.Intent, charted)
}

func (p *Planner) consents(ref object.Ref) bool {
	return slices.ContainsFunc(p.Spec.Recreate.Allow, func(consent v1alpha1.Consent) bool {
		return consent.Kind == ref.Kind && consent.Name == ref.Name &&
			(ref.Namespace == "" || ref.Namespace == cmp.Or(consent.Namespace, p.Namespace))
	})
}

func (p *Planner) howToConsent(ref object.Ref) string {
	entry := fmt.Sprintf("kind: %s, name: %s", ref.Kind, ref.Name)
	if ref.Namespace != "" && ref.Namespace != p.Namespace {
		entry += ", namespace: " + ref.Namespace
	}
	return fmt.Sprintf("Revert the change, or consent by adding {%s} to spec.recreate.allow", entry)
}

// deferRefusals excuses each refusal that something made earlier in the same
// upgrade may cure. That object is validated again once the other exists.
func (p *Planner) deferRefusals(plan *Plan) {
	makers := plan.Where(func(s *Step) bool {
		return (s.Action == Create || s.Action == Update) && s.Tier() <= manifest.TierPrerequisites
	})
	for _, step := range plan.Where(mayDefer) {
		for _, maker := range makers {
			if step.needs(maker) {
				step.Action, maker.Prerequisite = Defer, true
			}
		}
		if p.AfterHooks && step.Action == Refuse && mayBeCuredByHook(step) {
			step.Action = Defer
		}
	}
}

func mayDefer(step *Step) bool {
	reason := fault.ReasonOf(step.Refusal)
	return step.Action == Defer || step.Action == Create || step.Action == Update ||
		reason == v1alpha1.ReasonObjectRefused || reason == v1alpha1.ReasonPermissionDenied
}

func (s *Step) needs(maker *Step) bool {
	if maker.Ref.GroupKind() == object.CRD {
		// Even a pass means little: the old schema may have cost the object new fields.
		return maker.Ref.Name == s.resource.GroupResource().String()
	}
	if s.binds(maker) && apierrors.IsForbidden(s.Refusal) {
		return true // It was judged by the role's old rules, which the release need no longer hold.
	}
	missing := apierrors.IsNotFound(s.Refusal) || apierrors.IsForbidden(s.Refusal)
	if maker.Action != Create || !missing || fault.ExceedsQuota(s.Refusal) {
		return false
	}
	if maker.Ref.GroupKind() == object.Namespace {
		return maker.Ref.Name == s.Ref.Namespace
	}
	return fault.SaysMissing(s.Refusal, maker.Ref.Name)
}

// binds reports whether s is a binding of role.
func (s *Step) binds(role *Step) bool {
	if s.Intent == nil || s.Ref.GroupKind().Group != object.Role.Group {
		return false
	}
	roleRef, _ := s.Intent.Object["roleRef"].(map[string]any)
	return roleRef["kind"] == role.Ref.Kind && roleRef["name"] == role.Ref.Name && cmp.Or(role.Ref.Namespace, s.Ref.Namespace) == s.Ref.Namespace
}

// mayBeCuredByHook is false for what is wrong with a built-in object itself. A
// hook can make what admission looks up, or change a custom resource's schema.
func mayBeCuredByHook(step *Step) bool {
	custom := !scheme.Scheme.Recognizes(step.Ref.GVK()) && step.Tier() == manifest.TierOther
	return fault.ReasonOf(step.Refusal) == v1alpha1.ReasonObjectRefused &&
		(custom || fault.MayDependOnOthers(step.Refusal))
}
