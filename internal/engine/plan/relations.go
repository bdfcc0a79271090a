package plan

import (
	"cmp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// relations change steps for the sake of other steps. They run in this order, once each object has its own.
var relations = []func(*Goal, *Plan){
	deferDependents,
	rejectEmptyStarts,
	retainPVCsOnScaleDown,
	relabelSelectedPods,
	letVolumeGiversGoFirst,
	keepServingFromOldPods,
	supersedeTwins,
	predictGaps,
}

// deferDependents excuses each rejection that something made earlier in the same
// plan may cure. That object is validated again once the other exists.
func deferDependents(goal *Goal, plan *Plan) {
	prerequisites := plan.Where(func(s *Step) bool {
		return (s.Action == Create || s.Action == Update) && s.Tier() <= manifest.TierPrerequisites
	})
	for _, step := range plan.Where(mayDefer) {
		for _, prerequisite := range prerequisites {
			if step.needs(prerequisite) {
				step.Action, prerequisite.Prerequisite = Defer, true
			}
		}
		if goal.AfterHooks && step.Action == Reject && mayBeCuredByHook(step) {
			step.Action = Defer
		}
	}
}

func mayDefer(step *Step) bool {
	reason := fault.ReasonOf(step.Rejection)
	return step.Action == Defer || step.Action == Create || step.Action == Update ||
		reason == v1alpha1.ReasonObjectRefused || reason == v1alpha1.ReasonPermissionDenied
}

func (s *Step) needs(other *Step) bool {
	if other.Ref.GroupKind() == object.CRD {
		// Even an accepted dry run means little: the old schema may have cost the object new fields.
		return s.resource != nil && other.Ref.Name == s.resource.GroupResource().String()
	}
	if s.binds(other) && apierrors.IsForbidden(s.Rejection) {
		return true // It was judged by the role's old rules, which the release need no longer hold.
	}
	missing := apierrors.IsNotFound(s.Rejection) || apierrors.IsForbidden(s.Rejection)
	if other.Action != Create || !missing || fault.ExceedsQuota(s.Rejection) {
		return false
	}
	if other.Ref.GroupKind() == object.Namespace {
		return other.Ref.Name == s.Ref.Namespace
	}
	return fault.SaysMissing(s.Rejection, other.Ref.Name)
}

// binds reports whether s is a binding of role.
func (s *Step) binds(role *Step) bool {
	if s.Intent == nil || s.Ref.GroupKind().Group != object.Role.Group {
		return false
	}
	roleRef := func(field string) string { return fields.Pointer{"roleRef", field}.Text(s.Intent.Object) }
	return roleRef("kind") == role.Ref.Kind && roleRef("name") == role.Ref.Name && cmp.Or(role.Ref.Namespace, s.Ref.Namespace) == s.Ref.Namespace
}

// mayBeCuredByHook is false for what is wrong with a built-in object itself. A
// hook can make what admission looks up, or change a custom resource's schema.
func mayBeCuredByHook(step *Step) bool {
	custom := !scheme.Scheme.Recognizes(step.Ref.GVK()) && step.Tier() == manifest.TierOther
	return fault.ReasonOf(step.Rejection) == v1alpha1.ReasonObjectRefused && (custom || fault.MayDependOnOthers(step.Rejection))
}

// relabelSelectedPods marks the workloads whose old pods a changed Service, PDB or the like would no longer select.
func relabelSelectedPods(_ *Goal, plan *Plan) {
	selectors := plan.Where(func(s *Step) bool {
		return (s.Action == Update || s.Action == Recreate) && s.Tier() == manifest.TierSelectors
	})
	for _, workload := range plan.Where(func(s *Step) bool { return s.Action == Update && immutable.IsWorkload(s.Ref.GroupKind()) }) {
		workload.Relabel = slices.ContainsFunc(selectors, func(selector *Step) bool {
			return handover.CutsOffOldPods(workload.Live, workload.Intent, selector.Live, selector.Intent)
		})
	}
	for _, workload := range plan.Where(func(s *Step) bool { return s.HandsOver() && immutable.IsWorkload(s.Ref.GroupKind()) }) {
		for _, service := range selectors {
			if handover.Selects(service.Intent, workload.Intent) && handover.LosesRequests(workload.Live, workload.Intent, service.Live, service.Intent) {
				service.Gap = "its target port changes its number, and the old and the new pods have no name for it in common"
			}
		}
	}
}
