package engine

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

const goingPoll = 500 * time.Millisecond

// prune removes children in reverse order of tiers. Each tier is gone before the
// next goes: a custom resource's finalizer needs its controller running.
func (p *pass) prune(ctx context.Context, children []v1alpha1.Child) error {
	for _, tier := range slices.Backward(manifest.Tiers) {
		inTier := slices.DeleteFunc(slices.Clone(children), func(child v1alpha1.Child) bool {
			return manifest.TierOf(refOf(child).GroupKind()) != tier
		})
		if len(inTier) == 0 {
			continue
		}
		var group errgroup.Group
		group.SetLimit(plan.Parallelism)
		errs := make([]error, len(inTier))
		notes := make([]string, len(inTier))
		for i, child := range inTier {
			group.Go(func() error { notes[i], errs[i] = p.remove(ctx, child); return nil })
		}
		_ = group.Wait() // The errors are in errs.
		p.forgetRemoved(inTier, notes, errs)
		if err := fault.Worst(errs...); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) forgetRemoved(children []v1alpha1.Child, notes []string, errs []error) {
	index := indexChildren(p.Status.Inventory)
	for i, child := range children {
		if errs[i] == nil {
			delete(index, refOf(child).Key())
		}
	}
	p.Status.Inventory = sortedChildren(index)
	if notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" }); len(notes) > 0 && !p.Deleting {
		p.event(corev1.EventTypeNormal, "Pruned", "the chart no longer has %s", fault.List(notes, "; ", 10))
	}
}

// remove deletes one child with the release's rights. If an uninstall finds those
// gone, the operator's own serve, but only for the very object that the release made.
func (p *pass) remove(ctx context.Context, child v1alpha1.Child) (note string, err error) {
	if child.Role == v1alpha1.ChildForeign || refOf(child).GroupKind() == object.CRD {
		return "", nil
	}
	ref := p.client.Cluster().APIs().Current(refOf(child))
	live, err := p.client.Get(ctx, ref)
	if live != nil {
		note, err = p.removeAs(ctx, p.client, live)
	}
	// An admission policy's refusal is Forbidden too, and must stand.
	if p.Deleting && fault.ReasonOf(fault.Rejected(ref, err)) == v1alpha1.ReasonPermissionDenied {
		err = p.removeAsOperator(ctx, ref, child.UID, err)
	}
	return note, fault.Rejected(ref, err)
}

// removeAsOperator returns denial for an object that bears the release's marks but
// has another UID: anybody may have copied the marks.
func (p *pass) removeAsOperator(ctx context.Context, ref object.Ref, uid string, denial error) error {
	live, err := p.operator().Get(ctx, ref)
	if live == nil || object.OwnerOf(live) != p.Owner {
		return err
	}
	if string(live.GetUID()) != uid {
		return denial
	}
	_, err = p.removeAs(ctx, p.operator(), live)
	return err
}

func (p *pass) removeAs(ctx context.Context, client kube.Client, live *unstructured.Unstructured) (note string, err error) {
	ref := object.RefOf(live)
	if !p.mayRemove(live) {
		return "", nil
	}
	if why, err := ssa.WhyKept(ctx, client, live); why != "" || err != nil {
		return ref.String() + ", which is left in place because " + why, err
	}
	if err := ssa.Remove(ctx, client, live); err != nil {
		return "", err
	}
	// Nothing depends on a namespace's going, and it may take long.
	if ref.GroupKind() != object.Namespace {
		if live, err = client.Get(ctx, ref); live != nil {
			err = fault.Polling(goingPoll, "%s to go: %s", ref, health.Of(live).Awaited)
		}
	}
	return ref.String(), err
}

// pruneRivals prunes, ahead of time, the dropped workloads that hold a host port which a new one waits for.
func (p *pass) pruneRivals(ctx context.Context, waiting []*plan.Step, dropped []v1alpha1.Child) error {
	var rivals []v1alpha1.Child
	for _, child := range dropped {
		if !immutable.IsWorkload(refOf(child).GroupKind()) {
			continue
		}
		old, err := p.client.Get(ctx, refOf(child))
		if err != nil {
			return fault.Rejected(refOf(child), err)
		}
		if old != nil && slices.ContainsFunc(waiting, func(step *plan.Step) bool {
			next, err := step.Decode()
			return err == nil && handover.Rivals(old, next)
		}) {
			rivals = append(rivals, child)
		}
	}
	return p.prune(ctx, rivals)
}
