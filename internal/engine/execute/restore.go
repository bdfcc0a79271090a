package execute

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
)

// restore stores the revisions that were rendered again. The loop then saves their history, before anything is applied.
func (r revisions) restore(ctx context.Context, backup *resolve.Backup) (lifecycle.Result, error) {
	if err := r.Status.Resource.AddFinalizer(ctx); err != nil {
		return lifecycle.Result{}, err
	}
	// Until the status is saved, a new Secret must tell the same as the one that it repeats.
	store := r.Revisions.Store
	store.UID = backup.UID
	result, err := r.applier.planner.restore(backup, func(content *revision.Revision) (revision.Location, error) {
		return store.Save(ctx, content, backup.Progress)
	})
	if err == nil {
		current := result.Restored.Current()
		r.Status.Eventf(corev1.EventTypeNormal, "Restored", "the release has no status, and goes on from its stored revision %d, %s %s",
			current.Number, current.ChartName, current.Chart.Version)
	}
	return result, err
}

// restore lists a backup's objects, and returns its history with the locations that store gives.
func (p planner) restore(backup *resolve.Backup, store func(*revision.Revision) (revision.Location, error)) (lifecycle.Result, error) {
	history := slices.Clone(backup.History)
	for i := range history {
		content := backup.Rendered[history[i].Secret]
		if content == nil {
			continue
		}
		location, err := store(content)
		if err != nil {
			return lifecycle.Result{}, err
		}
		history[i].Secret, history[i].Digest = location.Secret, location.Digest
	}
	objects, hooks := plan.Inventory{}, plan.Inventory{}
	p.addUnlisted(objects, backup.Objects)
	p.addUnlisted(hooks, backup.Hooks)
	p.Status.EditInventory(func(inventory plan.Inventory) {
		for key, child := range hooks {
			child.Role = v1alpha1.ChildHook
			inventory[key] = child
		}
		for key, child := range objects {
			inventory[key] = plan.Restored(plan.RefOf(child))
		}
	})
	return lifecycle.Result{Restored: history}, nil
}
