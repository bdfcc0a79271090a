package engine

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// uninstallPatience is how long an uninstall may wait for one thing before it counts as blocked.
const uninstallPatience = 30 * time.Second

// uninstall removes the release's objects, then its records, then its finalizer.
func (p *pass) uninstall(ctx context.Context) error {
	var err error
	if p.Spec.DeletionPolicy == v1alpha1.DeletionOrphan {
		err = p.leaveRunning(ctx)
	} else if err = p.connect(ctx); err == nil {
		err = p.dismantle(ctx)
	}
	if err == nil {
		err = p.store.Purge(ctx)
	}
	if err == nil {
		err = p.record.Release(ctx)
	}
	if err == nil {
		return errGone
	}
	if errors.Is(err, kube.ErrBusy) || errors.Is(err, errNotSaved) || p.isPremature(err) {
		return err
	}
	p.noteWait(err)
	return p.explainBlocker(err)
}

// leaveRunning finishes a handover first, or pods would be left without a workload.
func (p *pass) leaveRunning(ctx context.Context) error {
	head := p.head()
	if p.Status.Handover == nil || head == nil || head.Failure != nil || p.connect(ctx) != nil {
		return nil
	}
	if err := p.converge(ctx); p.Status.Handover != nil && fault.ReasonOf(err) == "" {
		return err
	}
	return nil
}

func (p *pass) dismantle(ctx context.Context) error {
	record, content, err := p.lastRevision(ctx)
	if err != nil {
		return err
	}
	if record.Phase == v1alpha1.PhasePreDelete {
		if err := p.runDeleteHooks(ctx, record, content, "pre"); err != nil {
			return err
		}
		record.Phase, record.HooksDone, record.Failure = v1alpha1.PhaseDeleting, 0, nil
	}
	if record.Phase == v1alpha1.PhaseDeleting {
		if err := p.removeOrdinary(ctx, content); err != nil {
			return err
		}
		record.Phase = v1alpha1.PhasePostDelete
	}
	if err := p.runDeleteHooks(ctx, record, content, "post"); err != nil {
		return err
	}
	return p.prune(ctx, p.Status.Inventory)
}

// lastRevision returns the revision whose delete hooks run, in a phase of the
// uninstall. Its content is empty if it is lost: an uninstall needs only the inventory.
func (p *pass) lastRevision(ctx context.Context) (*v1alpha1.Revision, *revision.Revision, error) {
	record := p.head()
	if record == nil {
		// A release restored from a backup may be deleted before it has a status again.
		found, err := p.store.Newest(ctx, 0)
		if found != nil {
			p.Status.Inventory = sortedChildren(p.inventoryWith(base{restored: found.Revision}.strays()))
		}
		return &v1alpha1.Revision{Phase: v1alpha1.PhaseDeleting}, &revision.Revision{}, err
	}
	if !slices.Contains([]v1alpha1.Phase{v1alpha1.PhasePreDelete, v1alpha1.PhaseDeleting, v1alpha1.PhasePostDelete}, record.Phase) {
		if applied := p.applied(); applied != nil {
			record.Secret, record.Digest, record.Chart = applied.Secret, applied.Digest, applied.Chart
		}
		record.Phase, record.HooksDone, record.Failure, record.StartedAt = v1alpha1.PhasePreDelete, 0, nil, metav1.Now().Rfc3339Copy()
	}
	content, err := p.store.Load(ctx, locationOf(record))
	if errors.Is(err, revision.ErrLost) {
		return record, &revision.Revision{}, nil
	}
	if err == nil {
		p.involve(content)
	}
	return record, content, err
}

// removeOrdinary removes all but hooks' objects and namespaces, which post-delete hooks may need.
func (p *pass) removeOrdinary(ctx context.Context, content *revision.Revision) error {
	// With its accounts gone, a pre-delete hook could not run again: that it ran must be saved first.
	if len(hooksOf(content, "pre", operationDelete)) > 0 && p.saved.History[0].Phase != v1alpha1.PhaseDeleting {
		if err := p.checkpoint(ctx); err != nil {
			return err
		}
	}
	if err := p.prune(ctx, slices.DeleteFunc(slices.Clone(p.Status.Inventory), func(child v1alpha1.Child) bool {
		return child.Role == v1alpha1.ChildHook || manifest.TierOf(refOf(child).GroupKind()) == manifest.TierFoundation
	})); err != nil {
		return err
	}
	return p.abandonHandover(ctx)
}

func (p *pass) abandonHandover(ctx context.Context) error {
	if err := p.loadJournal(ctx); err != nil || p.Status.Handover == nil {
		return err
	}
	err := p.newHandover(nil).Abandon(ctx)
	if apierrors.IsForbidden(err) {
		// The journal is vouched for by status, and names only pods of the release's own workloads.
		handover := p.newHandover(nil)
		handover.Client = p.operator()
		err = handover.Abandon(ctx)
	}
	if err == nil {
		p.Status.Handover = nil
	}
	return err
}

// runDeleteHooks skips hooks that can no longer run, because the namespace or the release's rights went first.
func (p *pass) runDeleteHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision, when string) error {
	if len(hooksOf(content, when, operationDelete)) == 0 || p.Annotations[v1alpha1.AnnotationSkipDeleteHooks] == "true" {
		return nil
	}
	if hookFailed(record) {
		return p.unlessTerminating(ctx, p.cleanFailedHooks(ctx, record, content, when))
	}
	err := p.checkHookRemoval(ctx, hooksOf(content, when, operationDelete))
	if err == nil {
		err = p.runHooks(ctx, record, content, when)
	}
	err = p.unlessTerminating(ctx, err)
	if fault.ReasonOf(err) == v1alpha1.ReasonPermissionDenied && !p.isPremature(err) {
		p.event(corev1.EventTypeWarning, "HooksSkipped", "the %s-delete hooks are skipped: %v", when, err)
		return nil
	}
	return err
}

// checkHookRemoval asks what no plan has asked of delete hooks. Their objects go into the
// inventory, so the operator would otherwise delete one that the release may only patch.
func (p *pass) checkHookRemoval(ctx context.Context, hooks []manifest.Hook) error {
	var rights []kube.Permission
	for _, hook := range hooks {
		ref := p.place(hook.Ref)
		if resource, err := p.client.Cluster().APIs().Resource(ref.GVK()); err == nil && ref.GroupKind() != object.CRD {
			rights = append(rights, kube.PermissionsFor(resource, ref.Namespace, ref.Name, "delete")...)
		}
	}
	missing, err := p.client.Missing(ctx, rights)
	if len(missing) == 0 {
		return err
	}
	return fault.Stalled(v1alpha1.ReasonPermissionDenied, "the release, acting as %s, lacks these rights: %s",
		p.client.Identity(), fault.List(kube.DescribePermissions(missing), "; ", 10))
}

// unlessTerminating returns err unless the target namespace is going, where no pod starts.
func (p *pass) unlessTerminating(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, errNotSaved) {
		return err
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	namespace, readErr := p.operator().Get(ctx, object.NewRef(object.Namespace, "", p.targetNamespace()))
	if readErr == nil && (namespace == nil || namespace.GetDeletionTimestamp() != nil) {
		return nil
	}
	p.lookAgain(uninstallPatience / 3) // The namespace is not watched.
	return err
}

// explainBlocker adds the way out to whatever holds an uninstall up for good, or for long.
func (p *pass) explainBlocker(err error) error {
	head := p.head()
	slow := fault.IsWait(err) && head != nil && head.Phase != v1alpha1.PhaseDeployed && time.Since(head.StartedAt.Time) > uninstallPatience
	if fault.ReasonOf(err) == "" && !slow {
		p.lookAgain(uninstallPatience)
		return err
	}
	wayOut := "set spec.deletionPolicy: Orphan to leave what remains in place"
	if strings.Contains(err.Error(), "-delete hook") {
		wayOut = "annotate the release with " + v1alpha1.AnnotationSkipDeleteHooks + "=true to skip its delete hooks"
	}
	return fault.Stalled(v1alpha1.ReasonUninstallBlocked, "the uninstall is blocked: %v. Mend that, or %s", err, wayOut)
}
