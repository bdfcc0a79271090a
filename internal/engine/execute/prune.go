package execute

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

const deletionPoll = 500 * time.Millisecond

// pruner deletes children, and takes them out of the inventory once they are gone.
type pruner struct {
	*Env
	// withPods keeps a workload in place until its pods have ended.
	withPods bool
}

// prune works in reverse order of tiers. Each tier is gone before the next is
// deleted: a custom resource's finalizer needs its controller running.
// afterWorkloads, which may be nil, is called once those are gone, and before Secrets and policies are deleted.
func (p pruner) prune(ctx context.Context, children []v1alpha1.Child, afterWorkloads func() error) error {
	for _, tier := range slices.Backward(manifest.Tiers) {
		if tier == manifest.TierConfig && afterWorkloads != nil {
			if err := afterWorkloads(); err != nil {
				return err
			}
		}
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
	errs, removals := make([]error, len(children)), make([]removal, len(children))
	for i, child := range children {
		group.Go(func() error { removals[i], errs[i] = p.remove(ctx, child); return nil })
	}
	_ = group.Wait() // The errors are in errs.
	p.Status.EditInventory(func(inventory plan.Inventory) {
		for i, child := range children {
			if errs[i] == nil {
				delete(inventory, plan.RefOf(child).Key())
			}
		}
	})
	p.announce(removals)
	return fault.Worst(errs...)
}

// removal is what was done to a child. It is zero if nothing was.
type removal struct {
	ref object.Ref
	storage.Verdict
}

func (p pruner) announce(removals []removal) {
	var deleted, left []string
	for _, done := range removals {
		switch {
		case done.Stays != "":
			left = append(left, done.ref.String()+", which is left in place because "+done.Stays)
		case done.ref.Name != "" && !handover.IsOverlap(done.ref):
			if immutable.IsWorkload(done.ref.GroupKind()) {
				p.Memory.prunedAt = time.Now()
			}
			deleted = append(deleted, done.ref.String())
			p.announceKept(done.ref, "deleted", done.PVCs())
		}
	}
	switch {
	case p.Release.Deleting && len(left) > 0:
		p.Status.Eventf(corev1.EventTypeNormal, "ObjectsKept", "the uninstall passes over %s", fault.List(left, "; ", 10))
	case !p.Release.Deleting && len(deleted)+len(left) > 0:
		p.Status.Eventf(corev1.EventTypeNormal, "Pruned", "the chart no longer has %s", fault.List(slices.Concat(left, deleted), "; ", 10))
	}
}

// remove deletes one child with the release's permissions. If an uninstall finds those gone, the
// operator's own serve, but only for the very object that the release made.
func (p pruner) remove(ctx context.Context, child v1alpha1.Child) (done removal, err error) {
	ref := p.Target.APIs().Current(plan.RefOf(child))
	isCRD := ref.GroupKind() == object.CRD
	if child.Role == v1alpha1.ChildForeign || (isCRD && p.Release.Deleting) {
		return done, nil
	}
	live, err := p.Target.Client.Get(ctx, ref)
	if isCRD && apierrors.IsForbidden(err) {
		return done, nil // It stays in any case.
	}
	if live != nil {
		done, err = p.removeAs(ctx, p.Target.Client, live)
	}
	// An admission policy's rejection is Forbidden too, and must stand.
	if p.Release.Deleting && fault.ReasonOf(fault.Rejected(ref, err)) == v1alpha1.ReasonPermissionDenied {
		done, err = p.removeAsOperator(ctx, ref, child.UID, err)
	}
	return done, fault.Rejected(ref, err)
}

// removeAsOperator returns denial for an object that bears the release's marks but
// has another UID: anybody may have copied the marks.
func (p pruner) removeAsOperator(ctx context.Context, ref object.Ref, uid string, denial error) (removal, error) {
	live, err := p.Target.Operator().Get(ctx, ref)
	if live == nil || object.OwnerOf(live) != p.Release.Owner {
		return removal{}, err
	}
	if string(live.GetUID()) != uid {
		return removal{}, denial
	}
	return p.removeAs(ctx, p.Target.Operator(), live)
}

func (p pruner) removeAs(ctx context.Context, client kube.Client, live *unstructured.Unstructured) (done removal, err error) {
	ref := object.RefOf(live)
	if !p.Target.MayDelete(live) {
		return done, nil
	}
	verdict, err := p.judgeDropped(ctx, live)
	switch {
	case err != nil:
		return done, err
	case verdict.Stays != "" && p.Release.Deleting: // Its marks let a reinstall take it back.
		return removal{ref, verdict}, verdict.Detach(ctx, client, live, p.Release.Owner)
	case verdict.Stays != "":
		return removal{ref, verdict}, cmp.Or(verdict.Detach(ctx, client, live, p.Release.Owner), p.disown(ctx, live))
	}
	dependents := metav1.DeletePropagationBackground
	if p.withPods {
		dependents = metav1.DeletePropagationForeground
	}
	if err := verdict.Delete(ctx, client, live, p.Release.Owner, dependents); err != nil {
		return done, err
	}
	if live.GetDeletionTimestamp() == nil {
		done = removal{ref, verdict}
	}
	remains, err := client.Get(ctx, ref)
	if remains == nil {
		return done, err
	}
	return done, awaitDeletion(remains)
}

// awaitDeletion returns a Wait, but not for a namespace: nothing depends on its deletion, which may take long.
func awaitDeletion(terminating *unstructured.Unstructured) error {
	ref := object.RefOf(terminating)
	if ref.GroupKind() == object.Namespace {
		return nil
	}
	return fault.Polling(deletionPoll, "%s to be deleted: %s", ref, health.Of(terminating).Awaited)
}

// awaitPoliciesUnused returns a Wait while a dropped NetworkPolicy may still matter to a pod.
func (p pruner) awaitPoliciesUnused(ctx context.Context, dropped []v1alpha1.Child) (wait error) {
	policies := childrenWhere(dropped, func(kind schema.GroupKind) bool { return kind == object.NetworkPolicy })
	if len(policies) > 0 && time.Since(p.Memory.prunedAt) < deletionPoll {
		return fault.Polling(deletionPoll, "the old pods to be deleted") // The garbage collector has yet to begin.
	}
	var workloads []object.Ref
	for _, child := range childrenWhere(p.Status.Next.Inventory, immutable.IsWorkload) {
		workloads = append(workloads, plan.RefOf(child))
	}
	for _, child := range policies {
		policy, err := p.Target.Client.Get(ctx, plan.RefOf(child))
		if policy == nil {
			wait = fault.Worst(wait, fault.Rejected(plan.RefOf(child), err))
			continue
		}
		pods, err := kube.ListAs[corev1.Pod](ctx, p.Target.Client, object.Pod, child.Namespace, labels.Everything())
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		wait = fault.Worst(wait, handover.AwaitPolicyUnused(policy, workloads, pods, time.Now()))
	}
	return wait
}
