package execute

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/status"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// uninstaller deletes a release's objects, then its stored revisions, then its finalizer.
type uninstaller struct {
	*Env
	hooks     hooks
	pruner    pruner
	handovers *handovers
}

// content is empty for a revision that is lost, or zero: an uninstall needs only the inventory.
func (u uninstaller) content(ctx context.Context, entry *v1alpha1.Revision) (*revision.Revision, error) {
	if entry.Secret == "" {
		return &revision.Revision{}, nil
	}
	content, err := u.Revisions.Content(ctx, entry)
	if errors.Is(err, revision.ErrLost) {
		return &revision.Revision{}, nil
	}
	return content, err
}

func (u uninstaller) hookEventsOf(ctx context.Context, entry *v1alpha1.Revision) (lifecycle.Result, error) {
	content, err := u.content(ctx, entry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	return lifecycle.Result{Hooks: content.HookEvents()}, nil
}

// findObjects lists what a release without a history has: what an earlier operator
// installed with Helm for this very resource, and what its restored revisions name.
func (u uninstaller) findObjects(ctx context.Context) (lifecycle.Result, error) {
	if err := u.listRestored(ctx); err != nil {
		return lifecycle.Result{}, err
	}
	if u.Release.Packaged == nil {
		return lifecycle.Result{}, nil
	}
	helm, err := u.Target.HelmRelease(ctx)
	if fault.ReasonOf(err) == v1alpha1.ReasonOwnershipConflict {
		return lifecycle.Result{}, nil // An unreadable record must not hold the resource for ever.
	}
	if helm == nil || helm.Controller == nil || helm.Controller.UID != u.Release.UID {
		return lifecycle.Result{}, err
	}
	u.list(helm.Objects())
	result, err := u.storeDeleteHooks(ctx, helm)
	if fault.ReasonOf(err) == "" {
		return result, err
	}
	if !u.isTerminating(ctx, err) {
		u.Status.Eventf(corev1.EventTypeWarning, "HooksSkipped", "the delete hooks are skipped: %v", err)
	}
	return lifecycle.Result{}, nil
}

// listRestored includes the revisions before an unfinished one, whose objects may not have been pruned yet.
func (u uninstaller) listRestored(ctx context.Context) error {
	newest, err := u.Revisions.Store.Newest(ctx, 0)
	if newest == nil {
		return err
	}
	refs := newest.Refs()
	for _, entry := range newest.Progress.History {
		found, err := u.Revisions.Store.Find(ctx, entry.Secret)
		if err != nil {
			return err
		}
		if found != nil {
			refs = append(refs, found.Refs()...)
		}
	}
	u.list(refs)
	return nil
}

func (u uninstaller) list(refs []object.Ref) {
	u.Status.EditInventory(func(inventory plan.Inventory) { u.hooks.applier.planner.addUnlisted(inventory, refs) })
}

// storeDeleteHooks makes a revision of Helm's delete hooks, if it has any.
func (u uninstaller) storeDeleteHooks(ctx context.Context, helm *helmstorage.Release) (lifecycle.Result, error) {
	hooks, err := helm.DeleteHooks()
	if err != nil {
		return lifecycle.Result{}, fault.Stalled(v1alpha1.ReasonRenderFailed, "%w", err)
	}
	if len(hooks) == 0 {
		return lifecycle.Result{}, nil
	}
	chart := helm.Chart.Metadata
	content := &revision.Revision{
		Number: helm.Revision, ChartName: chart.Name, Chart: v1alpha1.ObservedState{Version: chart.Version}, Hooks: hooks,
		Seed: revision.Seed{Salt: rand.Text()},
	}
	location, err := u.Revisions.Store.Save(ctx, content)
	if err != nil {
		return lifecycle.Result{}, err
	}
	draft := &lifecycle.Draft{Number: int32(content.Number), ChartName: content.ChartName, Chart: content.Chart, Hooks: content.HookEvents()}
	return lifecycle.Result{Draft: draft, Secret: location.Secret, Digest: location.Digest}, nil
}

// runHooks carries out RunHooks or CleanUpHooks. It skips hooks that can no
// longer run, because the namespace or the release's permissions were deleted first.
func (u uninstaller) runHooks(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry, skipped := &task.Revision, lifecycle.Result{Skipped: true}
	content, err := u.content(ctx, entry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	event := lifecycle.HookEvents(entry)[0]
	due := u.hooks.applier.planner.hooksFor(event, content)
	if len(due) == 0 || u.Release.Annotations[v1alpha1.AnnotationSkipDeleteHooks] == "true" {
		return skipped, nil
	}
	var result lifecycle.Result
	if task.Action == lifecycle.RunHooks {
		err = u.checkHookDeletion(ctx, due)
	}
	if err == nil {
		result, err = u.hooks.doWith(ctx, task, content)
	}
	switch {
	case errors.Is(err, status.ErrNotSaved), err == nil && !lifecycle.HookFailed(entry):
		return result, err
	case u.isTerminating(ctx, err):
		return skipped, nil
	case fault.ReasonOf(err) == v1alpha1.ReasonPermissionDenied && !u.Target.IsPremature(err):
		u.Status.Eventf(corev1.EventTypeWarning, "HooksSkipped", "the %s hooks are skipped: %v", event, err)
		return skipped, nil
	default:
		return result, err
	}
}

// checkHookDeletion asks what no plan has asked of delete hooks. Their objects go into the
// inventory, so the operator would otherwise delete one that the release may only patch.
func (u uninstaller) checkHookDeletion(ctx context.Context, hooks []manifest.Hook) error {
	var needed []kube.Permission
	for _, hook := range hooks {
		if resource, err := u.Target.APIs().Resource(hook.Ref.GVK()); err == nil && hook.Ref.GroupKind() != object.CRD {
			needed = append(needed, kube.PermissionsFor(resource, hook.Ref.Namespace, hook.Ref.Name, "delete")...)
		}
	}
	denied, err := plan.Denial(ctx, u.Target.Client, needed, "the release, acting as "+u.Target.Identity(), fault.NoRemedy)
	return fault.Worst(denied, err)
}

// isTerminating reports whether the target namespace, where no pod then starts, is being deleted. cause may already say so.
func (u uninstaller) isTerminating(ctx context.Context, cause error) bool {
	if apierrors.HasStatusCause(cause, corev1.NamespaceTerminatingCause) {
		return true
	}
	namespace, err := u.Target.Operator().Get(ctx, object.NewRef(object.Namespace, "", u.Release.Namespace()))
	return err == nil && (namespace == nil || namespace.GetDeletionTimestamp() != nil)
}

// deleteObjects leaves hooks' objects and namespaces, which post-delete hooks may need.
func (u uninstaller) deleteObjects(ctx context.Context, entry *v1alpha1.Revision) (lifecycle.Result, error) {
	ordinary := slices.DeleteFunc(slices.Clone(u.Status.Next.Inventory), func(child v1alpha1.Child) bool {
		return child.Role == v1alpha1.ChildHook || plan.TierOf(child) == manifest.TierFoundation
	})
	if err := u.handovers.recoverForUninstall(ctx); err != nil {
		return lifecycle.Result{}, err
	}
	keepPasswords := func() error { return u.keepPasswords(ctx, u.Status.History(), u.Status.Next.Inventory) }
	if err := u.pruner.prune(ctx, ordinary, keepPasswords); err != nil {
		return lifecycle.Result{}, err
	}
	if err := u.handovers.abandon(ctx); err != nil {
		return lifecycle.Result{}, err
	}
	return u.hookEventsOf(ctx, entry)
}

func (u uninstaller) finalize(ctx context.Context) error {
	if err := u.pruner.prune(ctx, u.Status.Next.Inventory, nil); err != nil {
		return err
	}
	return u.letGo(ctx)
}

// letGo keeps the revisions of a release that was deleted only because its CRD was, so that it can be restored.
func (u uninstaller) letGo(ctx context.Context) error {
	if u.Release.KindDeleted {
		u.Status.Eventf(corev1.EventTypeWarning, "Orphaned",
			"the CRD of %s is being deleted, so the release's objects are left running. Create the release again to take them back", u.Release.Owner.Kind)
		return u.Status.Resource.RemoveFinalizer(ctx)
	}
	if err := u.Revisions.Store.Purge(ctx); err != nil {
		return err
	}
	return u.Status.Resource.RemoveFinalizer(ctx)
}
