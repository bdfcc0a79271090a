package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/hook"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
)

// A preview waits for downloads and for remote clusters to connect.
const (
	previewPoll     = 100 * time.Millisecond
	previewPatience = 2 * time.Minute
)

// Preview is what reconciling a release would do. It holds Secret values: pass all that is shown through Clean.
type Preview struct {
	// From is the version that runs, if any.
	From string
	// Revision is the one that was planned. It is zero if none could be rendered.
	Revision v1alpha1.Revision
	Steps    []*plan.Step
	Dropped  []Dropped
	Hooks    []HookRun
	// Refusal is the Stall that the operator would report.
	Refusal error
	// Chartless is why the chart could not be had, so that only the running revision was planned.
	Chartless error
	// Failure is that of the latest revision, if no other would begin.
	Failure  *v1alpha1.Failure
	Warnings []string
	// Previous returns an object as the running revision rendered it, or nil.
	Previous func(object.Ref) *unstructured.Unstructured
	// Clean hides the Secret values in a text.
	Clean func(string) string
}

// Dropped is an object that the chart no longer has.
type Dropped struct {
	Ref object.Ref
	// Kept says why it would be left in place. If it is empty, the object would be deleted.
	Kept string
}

// HookRun is a hook that would run.
type HookRun struct {
	Event string
	Ref   object.Ref
}

// Preview drafts and plans as Reconcile does, by reads and dry runs alone. The
// engine's local cluster may be a user's connection, without watches.
func (e *Engine) Preview(ctx context.Context, release Release) (*Preview, error) {
	for deadline := time.Now().Add(previewPatience); ; {
		preview, err := e.previewOnce(ctx, release)
		if (!fault.IsWait(err) && !isStale(err)) || time.Now().After(deadline) {
			return preview, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(previewPoll):
		}
	}
}

// previewing is a pass that records nothing.
type previewing struct {
	*pass
	out *Preview
	// asCaller is true if the caller's rights stand in for the release's.
	asCaller bool
}

type noRecord struct{ Record }

func (noRecord) Event(_, _, _ string) {}

func (e *Engine) previewOnce(ctx context.Context, release Release) (*Preview, error) {
	p := &previewing{pass: e.newPass(release, noRecord{}), out: &Preview{}}
	p.byUser = true
	defer p.close()
	err := p.preview(ctx)
	switch {
	case fault.ReasonOf(err) != "":
		p.out.Refusal = err
	case fault.IsWait(err), isStale(err):
		return nil, err
	case err != nil:
		return nil, errors.New(p.clean(err.Error()))
	}
	p.clean("") // It collects the values of every revision that was read.
	p.out.Clean = p.secrets.Clean
	return p.out, nil
}

func (p *previewing) preview(ctx context.Context) (err error) {
	if err := p.checkStamp(); err != nil {
		return err
	}
	if newer := p.newerStamper(); newer != "" {
		p.out.Warnings = append(p.out.Warnings, fmt.Sprintf("the operator is %s, and this plan is that of the older %s", newer, p.engine.Version))
	}
	if p.Undecodable != nil {
		return fault.Stalled(v1alpha1.ReasonInvalidSpec, "the spec cannot be read: %w. Correct the field", p.Undecodable)
	}
	if err := p.connectAsRelease(ctx); err != nil {
		return err
	}
	if p.request, err = p.readRequest(ctx); err != nil {
		return err
	}
	from, err := p.findBase(ctx)
	if err != nil {
		return err
	}
	p.out.From, p.out.Previous = from.version, p.previousOf(ctx, p.applied())
	var next *draft
	if err := p.draftIfDue(ctx, from, func(made *draft, _ v1alpha1.Inputs) error { next = made; return nil }); err != nil {
		return err
	}
	if p.out.Chartless = p.chartless; fault.IsWait(p.chartless) {
		return p.chartless
	}
	if next == nil || next.confirms(from) {
		return p.planRollbackIfDue(ctx, p.planCurrent(ctx, next))
	}
	record := p.newRecord(from, next)
	record.Rollout = p.rolloutOf(next)
	p.out.Warnings = append(p.out.Warnings, next.Warnings...)
	return p.planRevision(ctx, &record, next.Revision, p.inventoryWith(from.strays()))
}

// planCurrent plans what is left of the current revision, or its repair. again is its new rendering, if one was made.
func (p *previewing) planCurrent(ctx context.Context, again *draft) error {
	record := p.current()
	if p.out.Revision = *record; record.Phase == v1alpha1.PhaseAbandoned || hookFailed(record) {
		return nil
	}
	if again != nil {
		return p.planRevision(ctx, record, again.Revision, indexChildren(p.Status.Inventory))
	}
	content, err := p.load(ctx, record)
	if err != nil {
		return err
	}
	return p.planRevision(ctx, record, content, indexChildren(p.Status.Inventory))
}

// planRollbackIfDue replaces the plan of the current revision, which ended in outcome, if the operator would give that up.
func (p *previewing) planRollbackIfDue(ctx context.Context, outcome error) error {
	if outcome != nil && fault.ReasonOf(outcome) == "" {
		return outcome
	}
	record := p.current()
	unfinished := cmp.Or(outcome, unready(p.out.Steps), p.unfinishedRuns())
	if record.Phase != v1alpha1.PhaseDeployed {
		p.restartClock(record)
		_ = p.noteDeadline(record, unfinished) // It returns unfinished.
	}
	if !p.shouldRollBack() || (unfinished == nil && !hookFailed(record)) {
		p.out.Failure = p.head().Failure
		return outcome
	}
	content, err := p.pushRollback(ctx)
	if err != nil {
		return err
	}
	p.out.Steps, p.out.Dropped, p.out.Hooks = nil, nil, nil
	return p.planRevision(ctx, p.head(), content, indexChildren(p.Status.Inventory))
}

// unfinishedRuns returns the Wait that a pass would end in for a hook's Job or Pod.
func (p *previewing) unfinishedRuns() error {
	if i := slices.IndexFunc(p.out.Hooks, func(next HookRun) bool { return hook.IsRun(next.Ref) }); i >= 0 {
		return fault.Waiting("the %s hook %s", p.out.Hooks[i].Event, p.out.Hooks[i].Ref)
	}
	return nil
}

func (p *previewing) planRevision(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision, children inventory) error {
	p.out.Revision = *record
	made, _, err := p.makePlan(ctx, record, content, children)
	if err != nil {
		return err
	}
	if made.Denied != nil {
		return p.explainDenial(made.Denied)
	}
	if p.out.Steps = made.Steps; record.Phase == v1alpha1.PhaseDeployed {
		p.out.Steps = p.withholdRepairs(made.Steps)
		for _, drift := range p.drift {
			p.out.Warnings = append(p.out.Warnings, "drift is only reported: "+drift)
		}
	}
	for _, step := range made.Steps {
		if step.Live != nil {
			p.secrets.AddObject(step.Live.Object)
		}
	}
	for _, next := range p.hooksAhead(record, content) {
		p.out.Hooks = append(p.out.Hooks, HookRun{Event: next.event, Ref: next.Ref})
	}
	planner := p.planner(record, content)
	return fault.Worst(p.listDropped(ctx, append(made.Dropped, p.droppedRuns(content)...)), made.Refusal(),
		planner.RehearseHooks(ctx), planner.AdmitHooks(ctx))
}

func (p *previewing) listDropped(ctx context.Context, children []v1alpha1.Child) error {
	slices.SortStableFunc(children, func(a, b v1alpha1.Child) int {
		return int(manifest.TierOf(refOf(b).GroupKind()) - manifest.TierOf(refOf(a).GroupKind()))
	})
	for _, child := range children {
		ref := p.client.Cluster().APIs().Current(refOf(child))
		live, err := p.client.Get(ctx, ref)
		if err != nil && ref.GroupKind() != object.CRD {
			return fault.Rejected(ref, err)
		}
		if live == nil || !p.mayRemove(live) {
			continue
		}
		why, err := ssa.WhyKept(ctx, p.client, live)
		if err != nil {
			return fault.Rejected(ref, err)
		}
		p.out.Dropped = append(p.out.Dropped, Dropped{Ref: ref, Kept: why})
	}
	return nil
}
