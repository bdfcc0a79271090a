package plan

import (
	"context"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

const maxRightsListed = 30

// VerbsFor lists what a release must be allowed to do with a child. The right to
// delete is asked for from the start, so that what it makes it can also remove.
func VerbsFor(ref object.Ref) []string {
	if ref.GroupKind() == object.CRD {
		return []string{"get", "create", "patch"}
	}
	return []string{"get", "create", "patch", "delete"}
}

// checkObjectRights finds what the release may not do, before it does anything.
func (p *Planner) checkObjectRights(ctx context.Context, plan *Plan, open []*Step) (denied, err error) {
	hooks := make([]manifest.Object, len(p.Hooks))
	for i, hook := range p.Hooks {
		hooks[i] = hook.Object
	}
	hookSteps, err := p.place(hooks)
	if err != nil {
		return nil, err
	}
	var rights []kube.Permission
	for _, step := range slices.Concat(open, plan.Select(Defer), hookSteps) {
		// Repairs go ahead at once: the rights were checked when the object was recorded.
		if step.placed && (!p.Settled || p.Inventory[step.Ref.Key()].UID == "") {
			rights = append(rights, kube.PermissionsFor(step.resource, step.Ref.Namespace, step.Ref.Name, VerbsFor(step.Ref)...)...)
		}
	}
	for _, child := range plan.Dropped {
		ref := p.Client.Cluster().APIs().Current(object.Ref(child.ObjectReference))
		if resource, err := p.Client.Cluster().APIs().Resource(ref.GVK()); err == nil && ref.GroupKind() != object.CRD {
			rights = append(rights, kube.PermissionsFor(resource, ref.Namespace, ref.Name, "get", "delete")...)
		}
	}
	return denial(ctx, p.Client, rights, "the release", "grant them, or set spec.serviceAccountName to an account that has them")
}

func (p *Planner) checkHandoverRights(ctx context.Context, plan *Plan) (denied, err error) {
	var release, operator []kube.Permission
	for _, step := range plan.Where(func(s *Step) bool { return s.Action == Recreate || s.Bystander }) {
		own, operators := handover.Rights(step.Intent)
		if release = append(release, own...); !step.Bystander {
			operator = append(operator, operators...)
		}
	}
	if denied, err := denial(ctx, p.Client, release, "to hand pods over, the release", "grant them"); denied != nil || err != nil || p.Operator == nil {
		return denied, err
	}
	return denial(ctx, *p.Operator, operator, "to hand pods over, the operator", "grant them to the operator")
}

func denial(ctx context.Context, client kube.Client, rights []kube.Permission, who, remedy string) (denied, err error) {
	missing, err := client.Missing(ctx, rights)
	if len(missing) == 0 {
		return nil, err
	}
	return fault.Stalled(v1alpha1.ReasonPermissionDenied, "%s, acting as %s, lacks these rights: %s. To go on, %s",
		who, client.Identity(), fault.List(kube.DescribePermissions(missing), "; ", maxRightsListed), remedy), nil
}
