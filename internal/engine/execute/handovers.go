package execute

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

const (
	maxHandoverListed = 128
	replanPause       = 20 * time.Millisecond
)

// handovers keeps a release's handover journal, and its entry in the status.
type handovers struct {
	*Env
	// journal is nil until it is loaded.
	journal *handover.Journal
	// lost is true if the status names a journal that cannot be read. unsaved is true while journal has moves that were only recovered.
	lost, unsaved bool
}

func (h *handovers) isUnderWay() bool { return h.Status.Next.Handover != nil || h.unsaved }

// load reads the journal of the handover under way, or makes an empty one.
func (h *handovers) load(ctx context.Context) error {
	if h.journal != nil {
		return nil
	}
	journal := &handover.Journal{}
	if listed := h.Status.Next.Handover; listed != nil {
		err := h.Revisions.Store.LoadJournal(ctx, revision.Location{Secret: listed.Secret, Digest: listed.Digest}, journal)
		if errors.Is(err, revision.ErrLost) {
			h.Status.Eventf(corev1.EventTypeWarning, "HandoverRecordLost", "%v: the handover goes on from the pods that are left", err)
			h.lost, journal = true, &handover.Journal{}
		} else if err != nil {
			return err
		}
	}
	for _, move := range journal.Moves {
		h.Revisions.Redactor.AddObject(move.Old.Object)
	}
	h.journal = journal
	return nil
}

func (h *handovers) save(ctx context.Context) error {
	location, err := h.Revisions.Store.SaveJournal(ctx, h.journal)
	if err != nil {
		return err
	}
	// However often the status then fails to be saved, no more than two journals are kept.
	keep := []string{location.Secret}
	if saved := h.Status.Saved.Handover; saved != nil {
		keep = append(keep, saved.Secret)
	}
	if err := h.Revisions.Store.SweepJournals(ctx, keep...); err != nil {
		return err
	}
	next := &v1alpha1.Handover{StartedAt: metav1.Now().Rfc3339Copy(), Secret: location.Secret, Digest: location.Digest}
	if before := h.Status.Next.Handover; before != nil {
		next.StartedAt = before.StartedAt
	} else {
		h.Memory.pace.Begin()
	}
	for _, move := range h.journal.Moves[:min(len(h.journal.Moves), maxHandoverListed)] {
		listed := v1alpha1.HandoverObject{ObjectReference: v1alpha1.ObjectReference(move.Ref)}
		for _, change := range move.Changes {
			listed.Fields = append(listed.Fields, change.Field)
		}
		next.Objects = append(next.Objects, listed)
	}
	h.Status.Next.Handover, h.unsaved = next, false
	return h.Status.Checkpoint(ctx)
}

// enlist puts the objects that a plan recreates into the journal, and reports whether any is new there.
func (h *handovers) enlist(ctx context.Context, made *plan.Plan, salt string) (grew bool, err error) {
	if err := h.giveBack(ctx, made); err != nil {
		return false, err
	}
	changed := h.unsaved
	for _, step := range made.Where((*plan.Step).HandsOver) {
		known := h.journal.Records(step.Live)
		enlisted := h.journal.Enlist(step.Live, step.Changes)
		changed, grew = changed || enlisted, grew || (enlisted && !known)
	}
	if !changed {
		return false, nil
	}
	h.journal.Salt = salt
	return grew, h.save(ctx)
}

// giveBack keeps others' fields on a successor that is to change again before its handover has finished.
func (h *handovers) giveBack(ctx context.Context, made *plan.Plan) (outdated error) {
	for _, step := range made.Select(plan.Update, plan.Repair, plan.Recreate) {
		old := h.journal.Predecessor(step.Ref.Key())
		if old == nil {
			continue
		}
		live, err := handover.GiveBack(ctx, h.Target.Client, old, step.Live, step.Intent)
		if err != nil {
			return fault.Rejected(step.Ref, err)
		}
		if live != step.Live {
			outdated = fault.Postponed(replanPause, "a new plan for %s", step.Ref)
		}
	}
	return outdated
}

func (h *handovers) newHandover() *handover.Handover {
	return &handover.Handover{
		Client: h.Target.Client, Operator: h.Target.Operator(), Owner: h.Release.Owner, Journal: h.journal, Pace: &h.Memory.pace, Save: h.save,
		Desired: map[object.Key]*unstructured.Unstructured{},
		Grown:   func(growth handover.Growth) { noteGrowth(h.Env, growth) },
		Deleted: func(ref object.Ref, changes []immutable.Change) {
			h.Status.Metrics.Recreated()
			h.Status.Eventf(corev1.EventTypeNormal, "Recreating", "%s is recreated to change %s: %s",
				ref, immutable.Describe(changes), immutable.MethodFor(ref.GroupKind()).Summary)
		},
	}
}

// resume returns the handover under way, if any, and a revision's objects in the form that it needs them in.
func (h *handovers) resume(ctx context.Context, objects []manifest.Object, inventory plan.Inventory) (*handover.Handover, []manifest.Object, error) {
	if err := h.Memory.pace.Settling(); err != nil && h.Status.Next.Handover != nil {
		return nil, nil, err // A plan made now could not be acted on.
	}
	if err := h.load(ctx); err != nil {
		return nil, nil, err
	}
	suspects := h.suspects(ctx, objects, inventory)
	if !h.isUnderWay() && len(suspects) == 0 {
		return nil, objects, nil
	}
	objects = slices.Clone(objects)
	for i := range objects {
		objects[i].Ref = h.Target.Place(objects[i].Ref)
	}
	underWay, err := h.handoverFor(ctx, objects, inventory)
	if err == nil {
		err = h.recover(ctx, underWay, suspects)
	}
	if err != nil || len(h.journal.Moves) == 0 {
		return nil, objects, err
	}
	interims, err := underWay.Interim(ctx)
	for i, obj := range objects {
		if interim := interims[obj.Ref.Key()]; interim != nil && err == nil {
			objects[i], err = manifest.Encode(obj.Template, interim)
		}
	}
	return underWay, objects, err
}

func (h *handovers) handoverFor(ctx context.Context, objects []manifest.Object, inventory plan.Inventory) (*handover.Handover, error) {
	underWay := h.newHandover()
	underWay.Earlier = func(ref object.Ref) []*unstructured.Unstructured { return h.sinceDeployed(ctx, ref) }
	for _, child := range inventory.Sorted() {
		if ref := plan.RefOf(child); child.Role == "" && handover.SelectsPods(ref.GroupKind()) {
			underWay.Selecting = append(underWay.Selecting, ref)
		}
	}
	for _, obj := range objects {
		if kind := obj.Ref.GroupKind(); !h.journal.Has(obj.Ref.Key()) && !handover.SelectsPods(kind) && !immutable.IsWorkload(kind) {
			continue
		}
		intent, err := obj.Intent(h.Release.Owner)
		if err != nil {
			return nil, err
		}
		underWay.Desired[obj.Ref.Key()] = intent
		if handover.SelectsPods(obj.Ref.GroupKind()) && !inventory.Has(obj.Ref) {
			underWay.Selecting = append(underWay.Selecting, obj.Ref)
		}
	}
	return underWay, nil
}

// sinceDeployed returns an object as each revision back to the deployed one rendered it.
func (h *handovers) sinceDeployed(ctx context.Context, ref object.Ref) (versions []*unstructured.Unstructured) {
	for _, entry := range h.Status.History() {
		if rendered := h.Revisions.Object(ctx, &entry, ref); rendered != nil {
			versions = append(versions, rendered)
		}
		if entry.Phase == v1alpha1.PhaseDeployed {
			break
		}
	}
	return versions
}

// passPods readies the old pods, and lets their labels settle before workloads and what selects their pods are written.
func passPods(ctx context.Context, underWay *handover.Handover, steps []*plan.Step) error {
	recreated, switches := map[object.Key]*unstructured.Unstructured{}, false
	for _, step := range steps {
		kind := step.Ref.GroupKind()
		if step.Action == plan.Recreate && immutable.IsWorkload(kind) {
			recreated[step.Ref.Key()] = step.Live
		}
		switches = switches || (step.Writes() && (handover.SelectsPods(kind) || immutable.IsWorkload(kind)))
	}
	if err := underWay.PassPods(ctx, recreated); err != nil {
		return err
	}
	if slices.ContainsFunc(steps, (*plan.Step).Writes) {
		underWay.Forget()
	}
	return underWay.Paced("switch", switches, func() error { return nil })
}

// finish ends a handover, which may be nil.
func (h *handovers) finish(ctx context.Context, underWay *handover.Handover) error {
	if underWay == nil {
		return nil
	}
	if err := underWay.Finish(ctx); err != nil {
		return err
	}
	h.Status.Next.Handover, h.journal = nil, nil
	return nil
}

// abandon deletes the pods that a handover had taken from their workloads.
func (h *handovers) abandon(ctx context.Context) error {
	if err := h.load(ctx); err != nil || h.Status.Next.Handover == nil {
		return err
	}
	err := h.newHandover().Abandon(ctx)
	if apierrors.IsForbidden(err) && !slices.ContainsFunc(h.journal.Moves, func(move *handover.Move) bool { return move.Recovered }) {
		// The status vouches for the journal, which names only pods of the release's own workloads.
		asOperator := h.newHandover()
		asOperator.Client = h.Target.Operator()
		err = asOperator.Abandon(ctx)
	}
	if err == nil {
		h.Status.Next.Handover = nil
	}
	return err
}
