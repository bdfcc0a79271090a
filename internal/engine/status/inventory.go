package status

import (
	"context"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Inventory returns a copy of the next status's inventory.
func (w *Writer) Inventory() plan.Inventory { return plan.IndexChildren(w.Next.Inventory) }

// EditInventory changes the next status's inventory.
func (w *Writer) EditInventory(edit func(plan.Inventory)) {
	inventory := w.Inventory()
	edit(inventory)
	w.Next.Inventory = inventory.Sorted()
}

// CheckpointNewChildren saves the status if it lists an object that the saved one
// does not. What is created before that could be forgotten in a crash.
func (w *Writer) CheckpointNewChildren(ctx context.Context) error {
	saved := plan.IndexChildren(w.Saved.Inventory)
	isNew := func(child v1alpha1.Child) bool { return !saved.Has(plan.RefOf(child)) }
	if !slices.ContainsFunc(w.Next.Inventory, isNew) {
		return nil
	}
	return w.Checkpoint(ctx)
}

// HasNews reports whether the next status has something besides history and conditions that must not wait to be saved.
func (w *Writer) HasNews() bool {
	// That a Job was made must be saved before its TTL can delete it.
	hasJob := slices.ContainsFunc(w.Next.Inventory, func(child v1alpha1.Child) bool { return plan.RefOf(child).GroupKind() == object.Job })
	return hasJob || w.Next.Handover != nil || w.Saved.Handover != nil || !slices.Equal(w.Saved.Warnings, w.Next.Warnings)
}
