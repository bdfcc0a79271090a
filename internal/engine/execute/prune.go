package execute

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
type pruner struct{ *Env }

// prune works in reverse order of tiers. Each tier is gone before the next is
// deleted: a custom resource's finalizer needs its controller running.
// beforeSecrets, which may be nil, is called once the workloads are gone.
func (p pruner) prune(ctx context.Context, children []v1alpha1.Child, beforeSecrets func() error) error {
	for _, tier := range slices.Backward(manifest.Tiers) {
		if tier == manifest.TierOf(object.Secret) && beforeSecrets != nil {
			if err := beforeSecrets(); err != nil {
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
		case done.ref.Name != "":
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
	if err := verdict.Delete(ctx, client, live, p.Release.Owner); err != nil {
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
	return p.prune(ctx, holders, nil)
}
