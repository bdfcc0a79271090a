package plan

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Parallelism bounds the requests that one release has under way.
const Parallelism = 8

// Planner holds what a plan is made from.
type Planner struct {
	// Client acts as the release.
	Client kube.Client
	// Operator acts as the operator. If it is nil, the operator's rights are taken for granted.
	Operator *kube.Client
	View     *kube.View
	Owner    object.Owner
	Spec     *v1alpha1.ChartReleaseSpec
	// Namespace is the target namespace.
	Namespace    string
	ChartVersion string
	Objects      []manifest.Object
	// Hooks are those still to run, each in its namespace. Their rights are checked with the rest.
	Hooks     []manifest.Hook
	Inventory map[object.Key]v1alpha1.Child
	// Previous returns an object as the last revision rendered it, or nil.
	Previous func(object.Ref) *unstructured.Unstructured
	// MayAdopt says whether an object that is not the release's may become so.
	MayAdopt func(context.Context, *unstructured.Unstructured) bool
	// Journal is the handover under way. It may be empty, but not nil.
	Journal *handover.Journal

	// Settled is true once the revision is deployed: any difference is drift.
	Settled bool
	// Upgrading has the server validate new objects too, as old ones are at stake.
	Upgrading bool
	// Thorough has it look for flaws in the objects of an install too.
	Thorough bool
	// AfterHooks is true if hooks run first, and may make what an object needs.
	AfterHooks bool
}

// Make reads the cluster and returns the plan. A refusal is part of the plan; an error is a passing one.
func (p *Planner) Make(ctx context.Context) (*Plan, error) {
	steps, err := p.place(p.Objects)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(steps, func(a, b *Step) int { return cmp.Compare(a.Tier(), b.Tier()) })
	plan := &Plan{Steps: steps, Dropped: p.dropped(steps)}
	open, err := p.skipUnchanged(ctx, steps)
	if err != nil {
		return nil, err
	}
	if plan.Denied, err = p.checkObjectRights(ctx, plan, open); plan.Denied != nil || err != nil {
		return plan, err
	}
	if err := each(ctx, open, p.decide); err != nil {
		return nil, err
	}
	if err := each(ctx, plan.Where(p.needsValidation), p.validate); err != nil {
		return nil, err
	}
	if err := p.findFlaws(ctx, plan); err != nil {
		return nil, err
	}
	p.deferRefusals(plan)
	markBystanders(plan)
	plan.Denied, err = p.checkHandoverRights(ctx, plan)
	return plan, err
}

// skipUnchanged keeps, on the watches' word alone, each object that has the
// chart's hash and the recorded set of fields. It returns the other steps.
func (p *Planner) skipUnchanged(ctx context.Context, steps []*Step) (open []*Step, err error) {
	for _, step := range steps {
		recorded := p.Inventory[step.Ref.Key()]
		if step.Action != "" {
			continue
		}
		if p.Settled && recorded.Role == v1alpha1.ChildForeign {
			step.Action = Leave
			continue
		}
		if step.Summary, err = p.View.Child(ctx, step.Ref); err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if Intact(recorded, step.Summary, p.Owner) && step.Summary.Intent == step.Hash() {
			step.Action = Keep
		} else {
			open = append(open, step)
		}
	}
	return open, nil
}

// Intact reports whether nobody has touched a child's fields since it was recorded.
func Intact(recorded v1alpha1.Child, summary *kube.Summary, owner object.Owner) bool {
	return summary != nil && summary.Owner == owner && summary.DeletionTimestamp == nil && string(summary.UID) == recorded.UID &&
		recorded.Applied != "" && recorded.Applied == Applied(object.Ref(recorded.ObjectReference), summary)
}

// dropped lists what is to be pruned. The objects of hooks stay until
// the uninstall: Helm leaves them, and charts rely on that.
func (p *Planner) dropped(steps []*Step) (dropped []v1alpha1.Child) {
	wanted := map[object.Key]bool{}
	for _, step := range steps {
		wanted[step.Ref.Key()] = true
	}
	for key, child := range p.Inventory {
		if !wanted[key] && child.Role != v1alpha1.ChildHook {
			dropped = append(dropped, child)
		}
	}
	slices.SortFunc(dropped, CompareChildren)
	return dropped
}

// CompareChildren orders children as they are applied.
func CompareChildren(a, b v1alpha1.Child) int {
	tier := func(child v1alpha1.Child) manifest.Tier {
		return manifest.TierOf(object.Ref(child.ObjectReference).GroupKind())
	}
	return cmp.Or(cmp.Compare(tier(a), tier(b)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
}

// markBystanders finds the workloads whose old pods a changed follower would cut off.
func markBystanders(plan *Plan) {
	followers := plan.Where(func(s *Step) bool {
		return (s.Action == Update || s.Action == Recreate) && handover.IsFollower(s.Ref.GroupKind())
	})
	for _, workload := range plan.Where(func(s *Step) bool { return s.Action == Update && immutable.IsWorkload(s.Ref.GroupKind()) }) {
		workload.Bystander = slices.ContainsFunc(followers, func(follower *Step) bool {
			return handover.IsBystander(workload.Live, workload.Intent, follower.Live, follower.Intent)
		})
	}
}

func each(ctx context.Context, steps []*Step, work func(context.Context, *Step) error) error {
	var group errgroup.Group
	group.SetLimit(Parallelism)
	for _, step := range steps {
		group.Go(func() error { return work(ctx, step) })
	}
	return group.Wait()
}
