package engine

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/operator/metrics"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

const maxHandoverListed = 128

// loadJournal reads the journal of the handover under way, or makes an empty one.
func (p *pass) loadJournal(ctx context.Context) error {
	if p.journal != nil {
		return nil
	}
	journal := &handover.Journal{}
	if status := p.Status.Handover; status != nil {
		err := p.store.LoadJournal(ctx, revision.Location{Secret: status.Secret, Digest: status.Digest}, journal)
		if errors.Is(err, revision.ErrLost) {
			p.event(corev1.EventTypeWarning, "HandoverRecordLost", "%v: pods of the old workloads may be left over", err)
			p.Status.Handover, journal = nil, &handover.Journal{}
		} else if err != nil {
			return err
		}
	}
	for _, move := range journal.Moves {
		p.secrets.AddObject(move.Old.Object)
	}
	p.journal = journal
	return nil
}

func (p *pass) saveJournal(ctx context.Context) error {
	location, err := p.store.SaveJournal(ctx, p.journal)
	if err != nil {
		return err
	}
	status := &v1alpha1.Handover{StartedAt: metav1.Now().Rfc3339Copy(), Secret: location.Secret, Digest: location.Digest}
	if p.Status.Handover != nil {
		status.StartedAt = p.Status.Handover.StartedAt
	} else {
		p.memory.pace.Begin()
	}
	for _, move := range p.journal.Moves[:min(len(p.journal.Moves), maxHandoverListed)] {
		listed := v1alpha1.HandoverObject{ObjectReference: v1alpha1.ObjectReference(move.Ref)}
		for _, change := range move.Changes {
			listed.Fields = append(listed.Fields, change.Field)
		}
		status.Objects = append(status.Objects, listed)
	}
	p.Status.Handover = status
	return p.checkpoint(ctx)
}

// enlist records the objects that a plan recreates, and reports whether any is new to the journal.
func (p *pass) enlist(ctx context.Context, made *plan.Plan, content *revision.Revision) (grew bool, err error) {
	if err := p.giveBack(ctx, made); err != nil {
		return false, err
	}
	changed := false
	for _, step := range made.Where(func(s *plan.Step) bool { return s.Action == plan.Recreate || s.Bystander }) {
		known := p.journal.Records(step.Live)
		if p.journal.Enlist(step.Live, step.Changes) {
			changed, grew = true, grew || !known
		}
	}
	if !changed {
		return false, nil
	}
	p.journal.Salt = content.Seed.Salt
	return grew, p.saveJournal(ctx)
}

// giveBack keeps others' fields on a successor that is to change again before its handover has finished.
func (p *pass) giveBack(ctx context.Context, made *plan.Plan) (outdated error) {
	for _, step := range made.Select(plan.Update, plan.Repair, plan.Recreate) {
		if old := p.journal.Predecessor(step.Ref.Key()); old != nil {
			live, err := handover.GiveBack(ctx, p.client, old, step.Live, step.Intent)
			if err != nil {
				return fault.Rejected(step.Ref, err)
			}
			if live != step.Live {
				outdated = fault.Polling(conflictPause, "a new plan for %s", step.Ref)
			}
		}
	}
	return outdated
}

func (p *pass) newHandover(children inventory) *handover.Handover {
	moving := &handover.Handover{
		Client: p.client, Operator: p.operator(), Owner: p.Owner, Journal: p.journal, Pace: &p.memory.pace, Save: p.saveJournal,
		Desired: map[object.Key]*unstructured.Unstructured{},
		Deleted: func(ref object.Ref, changes []immutable.Change) {
			metrics.Recreates.Inc()
			p.event(corev1.EventTypeNormal, "Recreating", "%s is recreated to change %s: %s",
				ref, immutable.Describe(changes), immutable.MethodFor(ref.GroupKind()).Summary)
		},
	}
	for _, child := range sortedChildren(children) {
		if child.Role == "" && handover.IsFollower(refOf(child).GroupKind()) {
			moving.Followers = append(moving.Followers, refOf(child))
		}
	}
	return moving
}

// resumeHandover returns the handover under way, if any, and the revision's objects in the form that it needs them in.
func (p *pass) resumeHandover(ctx context.Context, content *revision.Revision, children inventory) (*handover.Handover, []manifest.Object, error) {
	if err := p.memory.pace.Settling(); err != nil && p.Status.Handover != nil {
		return nil, nil, err // A plan made now could not be acted on.
	}
	if err := p.loadJournal(ctx); err != nil || len(p.journal.Moves) == 0 {
		return nil, content.Objects, err
	}
	moving, objects := p.newHandover(children), slices.Clone(content.Objects)
	moving.Earlier = func(ref object.Ref) []*unstructured.Unstructured { return p.sinceDeployed(ctx, ref) }
	for i := range objects {
		objects[i].Ref = p.place(objects[i].Ref)
		if ref := objects[i].Ref; p.journal.Has(ref.Key()) || handover.IsFollower(ref.GroupKind()) || ref.GroupKind() == object.Deployment {
			intent, err := objects[i].Intent(p.Owner)
			if err != nil {
				return nil, nil, err
			}
			moving.Desired[ref.Key()] = intent
		}
	}
	interims, err := moving.Interim(ctx)
	for i, obj := range objects {
		if interim := interims[obj.Ref.Key()]; interim != nil && err == nil {
			objects[i], err = manifest.Encode(obj.Template, interim)
		}
	}
	return moving, objects, err
}

// passPods readies the old pods, and lets their labels settle before followers and workloads are written.
func (p *pass) passPods(ctx context.Context, moving *handover.Handover, steps []*plan.Step) error {
	doomed, writes := map[object.Key]*unstructured.Unstructured{}, false
	for _, step := range steps {
		if step.Action == plan.Recreate && immutable.IsWorkload(step.Ref.GroupKind()) {
			doomed[step.Ref.Key()] = step.Live
		}
		writes = writes || (step.Writes() && (handover.IsFollower(step.Ref.GroupKind()) || immutable.IsWorkload(step.Ref.GroupKind())))
	}
	if err := moving.PassPods(ctx, doomed); err != nil {
		return err
	}
	if slices.ContainsFunc(steps, (*plan.Step).Writes) {
		moving.Forget()
	}
	return moving.Paced("switch", writes, func() error { return nil })
}

func (p *pass) finishHandover(ctx context.Context, moving *handover.Handover) error {
	if moving == nil {
		return nil
	}
	if err := moving.Finish(ctx); err != nil {
		return err
	}
	p.Status.Handover, p.journal = nil, nil
	return nil
}
