package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

const maxPermissionsListed = 30

// VerbsFor lists what a release must be allowed to do with a child. The permission to
// delete is asked for from the start, so that what it makes it can also remove.
func VerbsFor(obj manifest.Object) []string {
	if obj.Ref.GroupKind() == object.CRD || obj.Template == manifest.TargetNamespace {
		return []string{"get", "create", "patch"}
	}
	return []string{"get", "create", "patch", "delete"}
}

// checkObjectPermissions finds what the release may not do, before it does anything.
func (r *Observer) checkObjectPermissions(ctx context.Context, observed, open []*Observation) (denied, err error) {
	hooks, err := r.place(manifest.ObjectsOf(r.Hooks))
	if err != nil {
		return nil, err
	}
	unserved := slices.DeleteFunc(slices.Clone(observed), func(o *Observation) bool { return o.Unserved == nil })
	var needed []kube.Permission
	for _, o := range slices.Concat(open, unserved, hooks) {
		// Repairs go ahead at once: the permissions were checked when the object was listed.
		if o.Resource != nil && (!r.Settled || r.Inventory[o.Ref.Key()].UID == "") {
			needed = append(needed, kube.PermissionsFor(*o.Resource, o.Ref.Namespace, o.Ref.Name, VerbsFor(o.Object)...)...)
		}
	}
	apis := r.Target.APIs()
	for _, child := range r.dropped(observed) {
		ref := apis.Current(RefOf(child))
		stays := ref.GroupKind() == object.CRD || ref.Key() == object.NewRef(object.Namespace, "", r.Namespace).Key()
		if resource, err := apis.Resource(ref.GVK()); err == nil && !stays {
			needed = append(needed, kube.PermissionsFor(resource, ref.Namespace, ref.Name, "get", "delete")...)
		}
	}
	return Denial(ctx, r.Target.Client, needed, "the release, acting as "+r.Target.Identity(), fault.GrantPermissions)
}

func (r *Observer) checkHandoverPermissions(ctx context.Context, plan *Plan) (denied, err error) {
	var release, operator []kube.Permission
	for _, step := range plan.Where((*Step).HandsOver) {
		releases, operators := handover.Permissions(step.Intent)
		release = append(release, releases...)
		if !step.Relabel {
			operator = append(operator, operators...)
		}
	}
	denied, err = Denial(ctx, r.Target.Client, release, "to hand pods over, the release, acting as "+r.Target.Identity(), fault.GrantPermissions)
	if denied != nil || err != nil || !r.ChecksOperator {
		return denied, err
	}
	client := r.Target.Operator()
	return Denial(ctx, client, operator, "to hand pods over, the operator, acting as "+client.Identity(), fault.GrantOperatorPermissions)
}

// Denial returns a Stall that lists those of the needed permissions which a client lacks, or nil.
func Denial(ctx context.Context, client kube.Client, needed []kube.Permission, who string, remedy fault.RemedyKind) (denied, err error) {
	missing, err := client.Missing(ctx, needed)
	if len(missing) == 0 {
		return nil, err
	}
	cause := fmt.Errorf("%s, lacks these permissions: %s", who, fault.List(kube.DescribePermissions(missing), "; ", maxPermissionsListed))
	return &fault.Stall{Reason: v1alpha1.ReasonPermissionDenied, Remedy: fault.Remedy{Kind: remedy}, Cause: fault.WithProbe(cause, client.Lacks(missing[0]))}, nil
}
