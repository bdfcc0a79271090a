package execute

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// suspects lists the workloads that may be in a handover of which the journal knows nothing: those
// that were restored, all if the journal is lost, and those that are missing although the release has run.
func (h *handovers) suspects(ctx context.Context, objects []manifest.Object, inventory plan.Inventory) (suspects []object.Ref) {
	hasRun := h.Status.History().Deployed() != nil
	workloads := map[object.Key]object.Ref{}
	for _, obj := range objects {
		if kind := obj.Ref.GroupKind(); immutable.IsWorkload(kind) {
			ref := h.Target.Place(obj.Ref)
			workloads[ref.Key()] = ref
		} else if kind == object.Service && !hasRun {
			hasRun = h.isChild(ctx, h.Target.Place(obj.Ref))
		}
	}
	for key, child := range inventory {
		if ref := plan.RefOf(child); child.Role == "" && immutable.IsWorkload(ref.GroupKind()) && (h.lost || inventory.IsRestored(ref)) {
			workloads[key] = ref
		}
	}
	for key, ref := range workloads {
		if !h.journal.Has(key) && (h.lost || inventory.IsRestored(ref) || (hasRun && !h.isChild(ctx, ref))) {
			suspects = append(suspects, ref)
		}
	}
	slices.SortFunc(suspects, func(a, b object.Ref) int { return strings.Compare(a.String(), b.String()) })
	return suspects
}

func (h *handovers) isChild(ctx context.Context, ref object.Ref) bool {
	summary, _ := h.Target.View.Child(ctx, ref) // The plan meets the same error, and reports it.
	return summary != nil && summary.Owner == h.Release.Owner && summary.DeletionTimestamp == nil
}

// recover puts into the journal those of the suspects that have left pods behind. A lost journal stays in the status until then.
func (h *handovers) recover(ctx context.Context, underWay *handover.Handover, suspects []object.Ref) error {
	for _, ref := range suspects {
		rendered := h.sinceDeployed(ctx, ref)
		if desired := underWay.Desired[ref.Key()]; desired != nil {
			rendered = slices.Insert(rendered, 0, desired)
		}
		if len(rendered) == 0 {
			continue
		}
		rendered[0].SetNamespace(ref.Namespace)
		recovered, err := underWay.Recover(ctx, rendered)
		if err != nil {
			return fault.Rejected(ref, err)
		}
		h.unsaved = h.unsaved || recovered
	}
	h.lost = false
	if len(h.journal.Moves) == 0 {
		h.Status.Next.Handover = nil
	}
	return nil
}

// recoverForUninstall saves what is left of a lost handover, while the inventory still lists its workloads and Services.
func (h *handovers) recoverForUninstall(ctx context.Context) error {
	if err := h.load(ctx); err != nil {
		return err
	}
	inventory := h.Status.Inventory()
	underWay, err := h.handoverFor(ctx, nil, inventory)
	if err == nil {
		err = h.recover(ctx, underWay, h.suspects(ctx, nil, inventory))
	}
	if err != nil || !h.unsaved {
		return err
	}
	h.journal.Salt = rand.Text()
	return h.save(ctx)
}
