package execute

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// revisions begins and ends revisions, and looks after their stored content.
type revisions struct {
	*Env
	applier *applier
}

// checkStored finds out whether a revision's content is there, after writing it back from memory if need be.
func (r revisions) checkStored(ctx context.Context, entry *v1alpha1.Revision) (lifecycle.Result, error) {
	if entry.Digest == "" || entry.Digest == r.Memory.Lost {
		return lifecycle.Result{Lost: true}, nil
	}
	if has, err := r.Revisions.Store.Has(ctx, revision.LocationOf(entry)); has || err != nil {
		return lifecycle.Result{}, err
	}
	content, err := r.Revisions.ContentIfKept(ctx, entry)
	if content == nil {
		return lifecycle.Result{Lost: err == nil}, err
	}
	_, err = r.Revisions.Store.Save(ctx, content)
	return lifecycle.Result{}, err
}

// confirm stores the Draft only if the revision that it repeats is lost, or has other tests.
// One that is under way keeps its digest, by which its hooks are known to have run.
func (r revisions) confirm(ctx context.Context, task Task) (lifecycle.Result, error) {
	var location revision.Location
	stored, err := r.Revisions.ContentIfKept(ctx, &task.Revision)
	if err == nil && (stored == nil || (task.Revision.Phase == v1alpha1.PhaseDeployed && !stored.SameTests(task.Draft.Content))) {
		location, err = r.Revisions.Store.Save(ctx, task.Draft.Content)
	}
	if err != nil {
		return lifecycle.Result{}, err
	}
	r.Status.Next.Inventory = r.applier.planner.inventoryFor(task).Sorted()
	r.Status.ReplaceWarnings(task.Draft.Content.Warnings, isAboutSpec)
	return lifecycle.Result{Secret: location.Secret, Digest: location.Digest}, nil
}

// isAboutSpec is true for the warning about a patch or image, which can come or go although the objects stay the same.
func isAboutSpec(warning string) bool {
	return strings.HasPrefix(warning, "patches[") || strings.HasPrefix(warning, "images[")
}

// begin stores the Draft, and lists each object that it will create. If its plan is rejected, nothing has changed.
func (r revisions) begin(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry, content, inventory := &task.Revision, task.Draft.Content, r.applier.planner.inventoryFor(task)
	made, err := r.vet(ctx, entry, content, inventory)
	if err != nil {
		return lifecycle.Result{}, err
	}
	if err := r.checkUnread(ctx, task.Draft.Unread); err != nil {
		return lifecycle.Result{}, err
	}
	if err := r.Status.Resource.AddFinalizer(ctx); err != nil {
		return lifecycle.Result{}, err
	}
	location, err := r.Revisions.Store.SaveWith(ctx, content, revision.ProgressOf(r.Status.History().With(*entry), ""))
	if err != nil {
		return lifecycle.Result{}, err
	}
	inventory.Note(made.Steps, r.Release.Owner)
	r.Status.Next.Inventory = inventory.Sorted()
	r.renewWarnings(content, made)
	r.applier.preflight = preflight{Plan: made, number: entry.Number, phase: entry.Phase}
	return lifecycle.Result{Secret: location.Secret, Digest: location.Digest}, nil
}

// checkUnread keeps made-up passwords from taking the place of those that the rendering was not allowed to read.
func (r revisions) checkUnread(ctx context.Context, unread []object.Ref) error {
	for _, ref := range unread {
		live, denial := r.Target.Client.Get(ctx, ref)
		if live != nil {
			return fmt.Errorf("%s could not be read at first, so the chart is rendered again", ref)
		}
		if denial == nil {
			continue
		}
		if !apierrors.IsForbidden(denial) {
			return denial
		}
		live, err := r.Target.Operator().Get(ctx, ref)
		if live != nil {
			return fault.Stalled(v1alpha1.ReasonPermissionDenied, "%s has the passwords of an earlier install. Allow %s to get it", ref, r.Target.Identity())
		}
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

func (r revisions) vet(ctx context.Context, entry *v1alpha1.Revision, content *revision.Revision, inventory plan.Inventory) (*plan.Plan, error) {
	if assessed := r.applier.preflight; assessed.Plan != nil && assessed.number == entry.Number {
		return assessed.Plan, nil // What begins is the very plan that was approved.
	}
	if _, err := r.healthRules(); err != nil {
		return nil, err
	}
	made, err := r.applier.planner.plan(ctx, entry, content, inventory)
	if err != nil {
		return nil, err
	}
	if err := made.Rejection(); err != nil || entry.Operation != v1alpha1.OperationUpgrade {
		return made.Plan, err
	}
	return made.Plan, r.applier.planner.observer(entry, content).DryRunHooks(ctx)
}

// vetRollback plans a rollback that was asked for. If that is rejected, nothing has changed.
func (r revisions) vetRollback(ctx context.Context, entry *v1alpha1.Revision) (lifecycle.Result, error) {
	content, err := r.Revisions.Content(ctx, entry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	hooks := lifecycle.Hooks(content.HookEvents())
	_, err = r.vet(ctx, new(hooks.Begin(*entry)), content, r.Status.Inventory())
	if err != nil && fault.ReasonOf(err) == "" {
		err = fmt.Errorf("the rollback to revision %d has yet to begin, and edits wait unless the annotation %s is removed: %w", entry.Hold.Revision, v1alpha1.AnnotationRollback, err)
	}
	return lifecycle.Result{Hooks: hooks}, err
}

func (r revisions) renewWarnings(content *revision.Revision, made *plan.Plan) {
	kept := made.Select(plan.Keep)
	r.Status.KeepWarnings(func(ref object.Ref) bool {
		return slices.ContainsFunc(kept, func(step *plan.Step) bool { return step.Ref.Key() == ref.Key() })
	})
	r.Status.Warn(content.Warnings...)
	for _, step := range made.Select(plan.Create, plan.Update) { // A deferred step was judged by an old schema.
		r.Status.WarnAbout(step.Object, step.Warnings...)
	}
}

// finish removes what a revision replaces: the objects that it dropped, and Helm's claim to the release.
func (r revisions) finish(ctx context.Context, entry *v1alpha1.Revision) error {
	pruner, dropped := r.applier.pruner, r.applier.dropped
	afterWorkloads := func() error {
		if err := pruner.awaitPoliciesUnused(ctx, dropped); err != nil {
			return err
		}
		history := r.Status.History()
		return r.keepPasswords(ctx, history.From(history.AppliedBefore(entry.Number)), dropped)
	}
	if err := pruner.prune(ctx, dropped, afterWorkloads); err != nil {
		return err
	}
	switch previous := r.Status.History().Deployed(); {
	case previous == nil && r.Release.Adopts():
		return r.Target.RetireHelmRelease(ctx)
	case previous != nil && previous.Secret != entry.Secret:
		r.Revisions.Store.Uncache(revision.LocationOf(previous))
	}
	return nil
}

// sweep deletes the Secrets that neither the saved status nor the next one names.
func (r revisions) sweep(ctx context.Context) error {
	if r.Status.Saved.Handover != nil && r.Status.Next.Handover == nil {
		if err := r.Status.Checkpoint(ctx); err != nil {
			return err
		}
	}
	var keep []string
	for _, entry := range slices.Concat(r.Status.Saved.History, r.Status.Next.History) {
		keep = append(keep, entry.Secret)
	}
	if r.Status.Saved.Handover != nil {
		keep = append(keep, r.Status.Saved.Handover.Secret)
	}
	return r.Revisions.Store.Sweep(ctx, keep...)
}

func hookEventsOf(ctx context.Context, env *Env, entry *v1alpha1.Revision) (lifecycle.Result, error) {
	content, err := env.Revisions.Content(ctx, entry)
	if err != nil {
		return lifecycle.Result{}, err
	}
	return lifecycle.Result{Hooks: content.HookEvents()}, nil
}
