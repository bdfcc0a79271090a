package handover

import (
	"context"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/health"
)

// Pods and ReplicaSets are not children, so no watch covers them.
const (
	quickPoll = 200 * time.Millisecond
	slowPoll  = time.Second
)

// replace deletes the object, and its successor is created at once. The other
// strategies embed it and differ where they must.
type replace struct{}

func (replace) check(context.Context, kube.Client, *unstructured.Unstructured, *unstructured.Unstructured) error {
	return nil
}

func (replace) vacate(ctx context.Context, h *Handover, m *mover) error {
	return h.remove(ctx, m, metav1.DeletePropagationBackground)
}

func (replace) finish(context.Context, *Handover, *mover) error { return nil }

// remove deletes the old object, and waits until it is gone.
func (h *Handover) remove(ctx context.Context, m *mover, dependents metav1.DeletionPropagation) (err error) {
	if m.doomed != nil {
		if err := h.deleteOld(ctx, m, dependents); err != nil {
			return err
		}
		if m.live, err = h.Client.Get(ctx, m.Ref); err != nil {
			return err
		}
	}
	if m.live != nil {
		return fault.Polling(quickPoll, "the old %s to be deleted: %s", m.Ref, health.Of(m.live).Awaited)
	}
	return nil
}

// deleteOld deletes the object if the proof of its replacement still holds. Others'
// labels and annotations may have changed since, and the journal gets them for the successor.
func (h *Handover) deleteOld(ctx context.Context, m *mover, dependents metav1.DeletionPropagation) error {
	if err := h.recordOld(ctx, m, m.doomed); err != nil {
		return err
	}
	var deleted *unstructured.Unstructured
	err := h.Client.Retry(ctx, m.doomed, func(now *unstructured.Unstructured) error {
		deleted = now
		return h.Client.Delete(ctx, m.Ref, now, dependents)
	})
	if err != nil {
		return fault.Rejected(m.Ref, err)
	}
	h.Deleted(m.Ref, m.Changes)
	planned := m.doomed
	m.doomed = nil
	if reflect.DeepEqual(snapshot(planned), snapshot(deleted)) {
		return nil
	}
	return fault.Worst(h.recordOld(ctx, m, deleted), fault.Polling(quickPoll, "%s to be recreated", m.Ref)) // The successor needs a new plan.
}

// recordOld brings the journal up to date with a state of the old object.
func (h *Handover) recordOld(ctx context.Context, m *mover, live *unstructured.Unstructured) error {
	latest := snapshot(live)
	if reflect.DeepEqual(m.Old, latest) {
		return nil
	}
	m.Old = latest
	return h.Save(ctx)
}

// job lets a running Job finish first.
type job struct{ replace }

func (j job) vacate(ctx context.Context, h *Handover, m *mover) error {
	if m.doomed != nil && !health.Of(m.doomed).Finished && !health.Of(m.doomed).Ready() {
		return fault.Waiting("the running %s to finish before it is recreated; delete it to continue at once", m.Ref)
	}
	return j.replace.vacate(ctx, h, m)
}
