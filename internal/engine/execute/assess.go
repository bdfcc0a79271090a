package execute

import (
	"context"
	"fmt"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

const (
	// A plan lists maxListed changes and as many risks, and counts the rest. Its id covers them all.
	maxListed = 32
	idLength  = 16
)

// assess plans the Draft as Begin would, and describes that plan. It writes nothing.
func (r revisions) assess(ctx context.Context, task Task) (lifecycle.Result, error) {
	entry, content, planner := &task.Revision, task.Draft.Content, r.applier.planner
	made, err := r.vet(ctx, entry, content, planner.inventoryFor(task))
	if err != nil {
		return lifecycle.Result{}, err
	}
	dropped, err := planner.judgeAllDropped(ctx, made.Dropped)
	if err != nil {
		return lifecycle.Result{}, err
	}
	r.applier.preflight = preflight{Plan: made, number: entry.Number, phase: entry.Phase}
	return lifecycle.Result{Plan: planner.describe(task, made.Steps, dropped)}, nil
}

// describe returns what an admin approves, without Secret values.
func (p planner) describe(task Task, steps []*plan.Step, dropped []Dropped) *v1alpha1.PendingPlan {
	described := &v1alpha1.PendingPlan{From: task.Draft.From, To: task.Draft.Chart}
	counts := map[plan.Action]*int32{plan.Create: &described.Counts.Create, plan.Update: &described.Counts.Update, plan.Recreate: &described.Counts.Recreate}
	upgrade := plan.Upgrade{From: described.From, To: described.To}
	var changes []string
	for _, step := range steps {
		if handover.IsOverlap(step.Ref) {
			continue
		}
		upgrade.Steps = append(upgrade.Steps, step)
		if count := counts[step.Effect()]; count != nil {
			*count++
			changes = append(changes, fmt.Sprint(step.Effect(), " ", step.Ref))
		}
	}
	for _, child := range dropped {
		if child.Kept == "" {
			described.Counts.Prune++
			upgrade.Pruned, changes = append(upgrade.Pruned, child.Ref), append(changes, fmt.Sprint("prune ", child.Ref))
		}
	}
	for _, hook := range p.hooksAhead(&task.Revision, task.Draft.Content) {
		described.Counts.Hooks++
		upgrade.Hooks, changes = append(upgrade.Hooks, hook.Object), append(changes, fmt.Sprintf("hook %s (%s)", hook.Ref, hook.Event))
	}
	for _, former := range task.Draft.FormerHooks {
		former.Ref = p.Target.Place(former.Ref)
		upgrade.FormerHooks = append(upgrade.FormerHooks, former)
	}
	risks, identity := upgrade.Risks(), []string{p.Release.Owner.String(), task.Draft.Identity}
	for i, risk := range risks {
		identity = append(identity, risk.Message)
		if i < maxListed {
			described.Risks = append(described.Risks, v1alpha1.Risk{Type: risk.Type, Message: p.Status.Redactor.CleanName(risk.Message)})
		}
	}
	for _, change := range changes[:min(len(changes), maxListed)] {
		described.Changes = append(described.Changes, p.Status.Redactor.CleanName(change))
	}
	if len(risks) > maxListed {
		described.Risks = append(described.Risks, v1alpha1.Risk{Type: risks[maxListed].Type, Message: fmt.Sprintf("and %d more", len(risks)-maxListed)})
	}
	if len(changes) > maxListed {
		described.Changes = append(described.Changes, fmt.Sprintf("and %d more", len(changes)-maxListed))
	}
	described.ID = object.Hash(identity...)[:idLength]
	return described
}
