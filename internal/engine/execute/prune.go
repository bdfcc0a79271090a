package execute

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

const deletionPoll = 500 * time.Millisecond

// pruner deletes children, and takes them out of the inventory once they are gone.
type pruner struct{ *Env }

// prune works in reverse order of tiers. Each tier is gone before the next is
// deleted: a custom resource's finalizer needs its controller running.
func (p pruner) prune(ctx context.Context, children []v1alpha1.Child) error {
	for _, tier := range slices.Backward(manifest.Tiers) {
		inTier := slices.DeleteFunc(slices.Clone(children), func(child v1alpha1.Child) bool { return plan.TierOf(child) != tier })
		if len(inTier) == 0 {
			continue
		}
		if err := p.pruneAtOnce(ctx, inTier); err != nil {
			return err
		}
	}
	return nil
}

func (p pruner) pruneAtOnce(ctx context.Context, children []v1alpha1.Child) error {
	var group errgroup.Group
	group.SetLimit(plan.Parallelism)
	errs, news := make([]error, len(children)), make([]string, len(children))
	for i, child := range children {
		group.Go(func() error { news[i], errs[i] = p.remove(ctx, child); return nil })
	}
	_ = group.Wait() // The errors are in errs.
	p.Status.EditInventory(func(inventory plan.Inventory) {
		for i, child := range children {
			if errs[i] == nil {
				delete(inventory, plan.RefOf(child).Key())
			}
		}
	})
	news = slices.DeleteFunc(news, func(item string) bool { return item == "" })
	if len(news) > 0 && !p.Release.Deleting {
		p.Status.Eventf(corev1.EventTypeNormal, "Pruned", "the chart no longer has %s", fault.List(news, "; ", 10))
	}
	return fault.Worst(errs...)
}

// remove deletes one child with the release's permissions. If an uninstall finds those gone, the operator's
// own serve, but only for the very object that the release made. news is empty unless something was done.
func (p pruner) remove(ctx context.Context, child v1alpha1.Child) (news string, err error) {
	if child.Role == v1alpha1.ChildForeign || plan.RefOf(child).GroupKind() == object.CRD {
		return "", nil
	}
	ref := p.Target.APIs().Current(plan.RefOf(child))
	live, err := p.Target.Client.Get(ctx, ref)
	if live != nil {
		news, err = p.removeAs(ctx, p.Target.Client, live)
	}
	// An admission policy's rejection is Forbidden too, and must stand.
	if p.Release.Deleting && fault.ReasonOf(fault.Rejected(ref, err)) == v1alpha1.ReasonPermissionDenied {
		err = p.removeAsOperator(ctx, ref, child.UID, err)
	}
	return news, fault.Rejected(ref, err)
}

// removeAsOperator returns denial for an object that bears the release's marks but
// has another UID: anybody may have copied the marks.
func (p pruner) removeAsOperator(ctx context.Context, ref object.Ref, uid string, denial error) error {
	live, err := p.Target.Operator().Get(ctx, ref)
	if live == nil || object.OwnerOf(live) != p.Release.Owner {
		return err
	}
	if string(live.GetUID()) != uid {
		return denial
	}
	_, err = p.removeAs(ctx, p.Target.Operator(), live)
	return err
}

func (p pruner) removeAs(ctx context.Context, client kube.Client, live *unstructured.Unstructured) (news string, err error) {
	ref := object.RefOf(live)
	if !p.Target.MayDelete(live) {
		return "", nil
	}
	why, err := ssa.WhyKept(ctx, client, live)
	if err != nil {
		return "", err
	}
	if why != "" {
		return ref.String() + ", which is left in place because " + why, nil
	}
	if err := ssa.Remove(ctx, client, live); err != nil {
		return "", err
	}
	if live.GetDeletionTimestamp() == nil {
		news = ref.String()
	}
	remains, err := client.Get(ctx, ref)
	if remains == nil {
		return news, err
	}
	return news, awaitDeletion(remains)
}

// awaitDeletion returns a Wait, but not for a namespace: nothing depends on its deletion, which may take long.
func awaitDeletion(terminating *unstructured.Unstructured) error {
	ref := object.RefOf(terminating)
	if ref.GroupKind() == object.Namespace {
		return nil
	}
	return fault.Polling(deletionPoll, "%s to be deleted: %s", ref, health.Of(terminating).Awaited)
}

// freeHostPorts prunes, ahead of time, the dropped workloads that hold a host port which a new one waits for.
func (p pruner) freeHostPorts(ctx context.Context, waiting []*plan.Step, dropped []v1alpha1.Child) error {
	var holders []v1alpha1.Child
	for _, child := range dropped {
		ref := plan.RefOf(child)
		if !immutable.IsWorkload(ref.GroupKind()) {
			continue
		}
		old, err := p.Target.Client.Get(ctx, ref)
		if err != nil {
			return fault.Rejected(ref, err)
		}
		if old != nil && slices.ContainsFunc(waiting, func(step *plan.Step) bool {
			next, err := step.Decode()
			return err == nil && handover.ShareHostPort(old, next)
		}) {
			holders = append(holders, child)
		}
	}
	return p.prune(ctx, holders)
}
