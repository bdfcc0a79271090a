package execute

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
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
		return store.SaveWith(ctx, content, revision.ProgressOf(backup.History, backup.HaltedRollout))
	})
	if err == nil {
		err = r.restoreHookObjects(ctx, backup)
	}
	if err == nil {
		current := result.Restored.Current()
		r.Status.Eventf(corev1.EventTypeNormal, "Restored", "the release goes on from its stored revision %d, %s %s",
			current.Number, current.ChartName, current.Chart.Version)
	}
	return result, err
}

// restoreHookObjects creates the missing objects that hooks had left for the release to use, such as a Secret. It runs no Job or Pod.
func (r revisions) restoreHookObjects(ctx context.Context, backup *resolve.Backup) error {
	deployed, content := backup.Deployed()
	if content == nil {
		return nil
	}
	runner := hookRunner{Observer: r.applier.planner.observer(deployed, content), env: r.Env}
	for _, hook := range content.Hooks {
		if hook.Ref = r.Target.Place(hook.Ref); !staysAfterDeployment(hook, content.Upgrade) || !r.Target.Serves(hook.Ref) {
			continue
		}
		live, err := r.Target.Client.Get(ctx, hook.Ref)
		if live == nil && err == nil {
			_, err = runner.start(ctx, hook, nil)
		}
		if err = fault.Rejected(hook.Ref, err); fault.ReasonOf(err) != "" {
			r.Status.WarnAbout(hook.Object, "it could not be restored: "+err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func staysAfterDeployment(hook manifest.Hook, upgraded bool) bool {
	hasRun := slices.ContainsFunc(hook.Events, func(event string) bool {
		return strings.HasSuffix(event, "-install") || (upgraded && strings.HasSuffix(event, "-upgrade"))
	})
	return hasRun && !plan.IsRun(hook.Ref) && !slices.Contains(hook.DeletePolicies, onSuccess)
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
	p.Status.EditInventory(func(inventory plan.Inventory) { p.listRestored(inventory, backup) })
	return lifecycle.Result{Restored: history}, nil
}

func (p planner) listRestored(inventory plan.Inventory, backup *resolve.Backup) {
	objects, hooks := plan.Inventory{}, plan.Inventory{}
	p.addUnlisted(objects, backup.Objects)
	p.addUnlisted(hooks, backup.Hooks)
	for key, child := range hooks {
		child.Role = v1alpha1.ChildHook
		inventory[key] = child
	}
	for key, child := range objects {
		inventory[key] = plan.Restored(plan.RefOf(child))
	}
	if _, content := backup.Deployed(); content != nil {
		for _, obj := range content.Objects {
			obj.Ref = p.Target.Place(obj.Ref)
			inventory.PresumeRun(obj)
		}
	}
}
