// Package status holds a release's status while a reconcile changes it, saves it, and sends the release's events.
package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
)

// Resource writes to the custom resource. A write fails with a conflict if what the reconcile has read of it has changed.
type Resource interface {
	// AddFinalizer does nothing if the resource has it.
	AddFinalizer(context.Context) error
	RemoveFinalizer(context.Context) error
	// Save writes the status, if it differs.
	Save(context.Context, *v1alpha1.ChartReleaseStatus) error
	Event(eventType, reason, message string)
	// NoteBlocked says that a change is due and cannot begin. The status does not tell that from a repair that fails.
	NoteBlocked()
}

// Metrics counts what the engine does.
type Metrics interface {
	Deployed(operation v1alpha1.Operation, took time.Duration)
	Recreated()
	DriftRepaired()
}

// ErrNotSaved says that the status in memory is ahead of the cluster's. Nothing may be written on its word.
var ErrNotSaved = errors.New("the status could not be saved")

// Writer is for one reconcile of one release.
type Writer struct {
	Resource Resource
	Metrics  Metrics
	Redactor *revision.Redactor
	// Saved is the status as the cluster has it, and Next the one being made.
	Saved *v1alpha1.ChartReleaseStatus
	Next  v1alpha1.ChartReleaseStatus
	// Revisions, if it is set, gets the release's progress before each save, for a restore.
	Revisions *revision.Store
}

// History returns that of the next status. Only the lifecycle changes it.
func (w *Writer) History() lifecycle.History { return w.Next.History }

// Adopt takes from a status all that the lifecycle derives.
func (w *Writer) Adopt(derived v1alpha1.ChartReleaseStatus) {
	derived.Inventory, derived.Handover = w.Next.Inventory, w.Next.Handover
	derived.Warnings, derived.WarningSources = w.Next.Warnings, w.Next.WarningSources
	w.Next = derived
}

// Checkpoint saves the status in the middle of a reconcile, before writes that depend on it.
func (w *Writer) Checkpoint(ctx context.Context) error {
	if err := w.Save(ctx); err != nil {
		return fmt.Errorf("%w: %w", ErrNotSaved, err)
	}
	return nil
}

// Save writes the next status, and sends an event for each milestone that it is the first to show.
func (w *Writer) Save(ctx context.Context) error {
	if latest := w.History().Latest(); w.Revisions != nil && latest != nil && !lifecycle.Uninstalling(latest) {
		if err := w.Revisions.NoteProgress(ctx, w.History(), lifecycle.HaltedRollout(&w.Next)); err != nil {
			return err
		}
	}
	if err := w.Resource.Save(ctx, &w.Next); err != nil {
		return err
	}
	before := w.Saved
	w.Saved = w.Next.DeepCopy()
	w.announce(before)
	return nil
}

// Eventf sends an event.
func (w *Writer) Eventf(eventType, reason, format string, args ...any) {
	w.Resource.Event(eventType, reason, w.Clean(fmt.Sprintf(format, args...)))
}

// Clean makes a message fit to be shown: bounded, and free of Secret values.
func (w *Writer) Clean(message string) string {
	return fault.Truncate(w.Redactor.Clean(message), lifecycle.MaxMessage)
}
