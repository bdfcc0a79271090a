package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

const maxHistory = 5

// head returns the latest revision, or nil.
func (p *pass) head() *v1alpha1.Revision {
	return p.find(func(*v1alpha1.Revision) bool { return true })
}

// deployed returns the last revision that ran to its end, or nil.
func (p *pass) deployed() *v1alpha1.Revision {
	return p.find(func(r *v1alpha1.Revision) bool { return r.Phase == v1alpha1.PhaseDeployed })
}

// applied returns the latest revision that got as far as changing objects, or nil.
func (p *pass) applied() *v1alpha1.Revision {
	return p.find(func(r *v1alpha1.Revision) bool { return r.Phase != v1alpha1.PhasePreHooks })
}

// current returns the revision that the cluster should match. One whose first hooks failed has changed nothing.
func (p *pass) current() *v1alpha1.Revision {
	if head := p.head(); hookFailed(head) && p.applied() != nil {
		return p.applied()
	}
	return p.head()
}

func (p *pass) find(match func(*v1alpha1.Revision) bool) *v1alpha1.Revision {
	for i := range p.Status.History {
		if match(&p.Status.History[i]) {
			return &p.Status.History[i]
		}
	}
	return nil
}

func (p *pass) isSaved(record *v1alpha1.Revision) bool {
	return len(p.saved.History) > 0 && p.saved.History[0].Number == record.Number
}

func hookFailed(record *v1alpha1.Revision) bool {
	return record != nil && record.Failure != nil && record.Failure.Reason == v1alpha1.ReasonHookFailed
}

// push makes record the head. The deployed revision stays however old, as a rollback needs it.
func (p *pass) push(record v1alpha1.Revision) {
	if head := p.head(); head != nil && head.Phase != v1alpha1.PhaseDeployed && head.Phase != v1alpha1.PhasePreHooks {
		head.Phase = v1alpha1.PhaseAbandoned
	}
	history := slices.Insert(p.Status.History, 0, record)
	for i := len(history) - 1; len(history) > maxHistory; i-- {
		if history[i].Phase != v1alpha1.PhaseDeployed {
			history = slices.Delete(history, i, i+1)
		}
	}
	p.Status.History = history
}

func locationOf(record *v1alpha1.Revision) revision.Location {
	return revision.Location{Secret: record.Secret, Digest: record.Digest}
}

// load returns a revision's content. If that is lost, the error is a Stall and revision.ErrLost.
func (p *pass) load(ctx context.Context, record *v1alpha1.Revision) (*revision.Revision, error) {
	content, err := p.store.Load(ctx, locationOf(record))
	if errors.Is(err, revision.ErrLost) {
		if p.memory.lost != record.Digest && record == p.current() {
			p.memory.lost = record.Digest
			p.lookAgain(time.Millisecond) // The next pass renders it again.
		}
		return nil, fault.Stalled(v1alpha1.ReasonRevisionLost,
			"revision %d cannot be read: %w. It is rendered again once its chart, %s %s, and its values are available",
			record.Number, err, record.ChartName, record.Chart.Version)
	}
	if err == nil {
		p.involve(content)
	}
	return content, err
}

// loadIfKept is load, but returns nil for a revision that is lost or never was.
func (p *pass) loadIfKept(ctx context.Context, record *v1alpha1.Revision) (*revision.Revision, error) {
	if record == nil {
		return nil, nil
	}
	content, err := p.load(ctx, record)
	if errors.Is(err, revision.ErrLost) {
		return nil, nil
	}
	return content, err
}

// previousOf looks objects up in an earlier revision, which is read only if one is asked for.
func (p *pass) previousOf(ctx context.Context, record *v1alpha1.Revision) func(object.Ref) *unstructured.Unstructured {
	return func(ref object.Ref) *unstructured.Unstructured {
		if record == nil {
			return nil
		}
		// Without it, fields that others injected are simply left to them.
		content, _ := p.store.Load(ctx, locationOf(record))
		if content == nil {
			return nil
		}
		obj, found := content.Find(ref)
		if !found {
			return nil
		}
		decoded, _ := obj.Decode()
		return decoded
	}
}

// sinceDeployed returns an object as each revision back to the deployed one rendered it.
func (p *pass) sinceDeployed(ctx context.Context, ref object.Ref) (versions []*unstructured.Unstructured) {
	for _, record := range p.Status.History {
		if rendered := p.previousOf(ctx, &record)(ref); rendered != nil {
			versions = append(versions, rendered)
		}
		if record.Phase == v1alpha1.PhaseDeployed {
			break
		}
	}
	return versions
}

// sweep deletes the Secrets that neither the saved status nor the next one names.
func (p *pass) sweep(ctx context.Context) error {
	if p.saved.Handover != nil && p.Status.Handover == nil {
		if err := p.save(ctx); err != nil {
			return err
		}
	}
	var keep []string
	for _, record := range slices.Concat(p.saved.History, p.Status.History) {
		keep = append(keep, record.Secret)
	}
	if p.saved.Handover != nil {
		keep = append(keep, p.saved.Handover.Secret)
	}
	return p.store.Sweep(ctx, keep...)
}
