// Package handover replaces objects whose immutable fields changed.
//
// Each kind has a small strategy. For workloads the strategies serve one
// release-wide Handover, in which the running pods move from the old workload to
// the new one, which then replaces them as in any rolling update.
package handover

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Handover carries a Journal one reconcile further. Make a new one for each reconcile.
//
// A reconcile calls Interim, plans, calls PassPods before it writes Services and
// workloads, Vacate for each other object that it recreates, and last Finish.
type Handover struct {
	// Client acts as the release.
	Client kube.Client
	// Operator is used only on the ControllerRevisions that an old workload owned.
	Operator kube.Client
	Owner    object.Owner
	Journal  *Journal
	// Desired holds the chart's version of each object in the journal, each object that selects pods and each Deployment.
	Desired map[object.Key]*unstructured.Unstructured
	// Earlier returns an object as rendered by each revision whose pods may still run, newest first.
	Earlier func(object.Ref) []*unstructured.Unstructured
	// Selecting lists the release's objects that select pods, also those that the chart has dropped.
	Selecting []object.Ref
	// Pace lasts from one reconcile to the next.
	Pace *Pace
	// Save stores the journal. Nothing is deleted before it has returned.
	Save func(context.Context) error
	// Deleted is told of each object that is deleted to be recreated.
	Deleted func(object.Ref, []immutable.Change)
	// Grown is told of each PVC of a recreated StatefulSet, perhaps more than once.
	Grown func(Growth)

	movers []*mover
	// awaited says what an object that is kept in an interim form waits for.
	awaited string
	// paused are the Deployments that are kept so. They only look ready.
	paused []object.Ref
}

// PassPods frees the doomed workloads' names and gives their pods the labels
// that the new chart selects, while every Service and PDB keeps selecting them.
// doomed holds the workloads as they were when their replacement was proved.
func (h *Handover) PassPods(ctx context.Context, doomed map[object.Key]*unstructured.Unstructured) error {
	movers, err := h.workloads(ctx)
	if err != nil {
		return err
	}
	if err := h.bridge(ctx, movers); err != nil {
		return err
	}
	var vacating error
	for _, m := range movers {
		if m.doomed = doomed[m.Ref.Key()]; m.doomed == nil && m.isLosingReplicaSets() {
			m.doomed = m.live // Even after a revert, only a successor can take its pods back.
		}
		if m.doomed != nil || m.vacant() {
			vacating = fault.Worst(vacating, h.Paced("vacate", m.doomed != nil, func() error { return m.strategy().vacate(ctx, h, m) }))
		}
	}
	if vacating != nil {
		return vacating
	}
	if err := h.relabel(ctx, movers); err != nil {
		return err
	}
	return fault.Worst(h.makeStandIns(ctx, movers), h.grantStandIns(ctx, movers))
}

// Forget drops what was read, because the reconcile is about to write.
func (h *Handover) Forget() { h.movers = nil }

// Vacate deletes an object that has no pods to hand over, and waits until it is gone.
func (h *Handover) Vacate(ctx context.Context, doomed *unstructured.Unstructured) error {
	ref := object.RefOf(doomed)
	if h == nil || !h.Journal.Has(ref.Key()) {
		return fault.Polling(quickPoll, "%s to be recorded before it is recreated", ref)
	}
	h.Forget()
	m := &mover{Move: h.Journal.move(ref.Key()), live: doomed, doomed: doomed}
	return m.strategy().vacate(ctx, h, m)
}

// Finish waits until the new objects have taken over, and removes every trace of the handover.
func (h *Handover) Finish(ctx context.Context) error {
	movers, err := h.observe(ctx)
	if err != nil {
		return err
	}
	var unfinished error
	for _, m := range movers {
		unfinished = fault.Worst(unfinished, h.finish(ctx, m))
	}
	if unfinished == nil && h.awaited != "" {
		unfinished = fault.Polling(slowPoll, "%s", h.awaited)
	}
	if unfinished != nil {
		return unfinished
	}
	return h.unmark(ctx, movers)
}

func (h *Handover) finish(ctx context.Context, m *mover) (err error) {
	switch {
	case m.next == nil:
		return h.abandon(ctx, m)
	case m.live == nil && m.Ref.GroupKind() == object.Job:
		return nil // It ran, and its TTL removed it.
	case m.vacant():
		return fault.Polling(quickPoll, "%s to be recreated", m.Ref)
	case slices.Contains(h.paused, m.Ref):
		return fault.Polling(quickPoll, "the pods of %s to be adopted", m.Ref)
	}
	if m.Recovered {
		err = h.clearRemains(ctx, m)
	} else {
		m.live, err = GiveBack(ctx, h.Client, m.Old, m.live, m.next)
	}
	if err != nil {
		return err
	}
	return m.strategy().finish(ctx, h, m)
}

// Abandon removes what the handover left without an owner, for an uninstall.
func (h *Handover) Abandon(ctx context.Context) error {
	movers, err := h.observe(ctx)
	for _, m := range movers {
		err = fault.Worst(err, h.abandon(ctx, m))
	}
	return err
}
