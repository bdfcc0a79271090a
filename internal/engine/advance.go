package engine

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// advance begins a new revision if the inputs call for one and its plan passes.
func (p *pass) advance(ctx context.Context) (err error) {
	if p.request, err = p.readRequest(ctx); err != nil {
		return err
	}
	from, err := p.findBase(ctx)
	if err != nil {
		return err
	}
	return p.draftIfDue(ctx, from, func(next *draft, asked v1alpha1.Inputs) error {
		if next.confirms(from) {
			return p.confirm(ctx, from.record, next)
		}
		rollout := p.rolloutOf(next)
		if !p.admit(rollout, asked) {
			return nil
		}
		return p.begin(ctx, from, next, rollout)
	})
}

// draftIfDue renders the chart if the inputs call for that, and passes the draft to use,
// with what was known of its inputs before the chart was fetched.
func (p *pass) draftIfDue(ctx context.Context, from base, use func(*draft, v1alpha1.Inputs) error) error {
	chosen, err := p.choose(ctx, from.installed(p.Spec.Chart.Name))
	if err != nil {
		return p.withoutChart(err)
	}
	p.reportVersions(chosen)
	inputs := v1alpha1.Inputs{Operator: p.engine.Version, Chart: p.chartInput(chosen.digest), Request: p.request.digest}
	if due, err := p.isDue(ctx, &inputs); !due || err != nil {
		return err
	}
	if p.stillQueued(inputs) {
		return nil
	}
	return p.unlessRefused(inputs, func() error {
		chart, err := p.fetchChart(ctx, chosen)
		if err != nil {
			return p.withoutChart(err)
		}
		next, err := p.draft(ctx, chart, from, inputs)
		if err != nil {
			return err
		}
		return use(next, inputs)
	})
}

// isUnedited reports whether the user asks for what the latest revision was rendered from.
func (p *pass) isUnedited() bool {
	return p.head() != nil && p.request != nil && p.head().Inputs.Request == p.request.digest
}

// withoutChart lets a release run on whose chart cannot be had, unless an edit needs that chart.
func (p *pass) withoutChart(err error) error {
	reason := fault.ReasonOf(err)
	switch {
	case !p.isUnedited():
		return err
	case fault.IsWait(err):
		p.held = true
		p.noteWait(err)
	case reason != "":
		p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, reason, "the release keeps running as it is: "+err.Error())
		if p.Spec.Chart.Repository != "" {
			p.lookAgain(retryLimits[reason])
		}
	default:
		return err
	}
	p.chartless = err
	return nil
}

// isDue reports whether the chart must be rendered.
func (p *pass) isDue(ctx context.Context, inputs *v1alpha1.Inputs) (bool, error) {
	head := p.head()
	if head == nil {
		return true, nil
	}
	if head.Inputs.APIs != "" {
		inputs.APIs = p.view.APIs().Digest
	}
	if gaveUp(head) && p.isUnedited() && head.Inputs.Chart == inputs.Chart {
		return false, nil // The same chart and values would fail the same way.
	}
	if head.Inputs != *inputs || p.isRerenderDue() {
		return true, nil
	}
	kept, err := p.keepStored(ctx, p.current())
	return !kept, err
}

func gaveUp(record *v1alpha1.Revision) bool {
	return hookFailed(record) || (record.Failure != nil && record.Operation == v1alpha1.OperationRollback)
}

// keepStored reports whether a revision's content is there, after writing it back from memory if need be.
func (p *pass) keepStored(ctx context.Context, record *v1alpha1.Revision) (bool, error) {
	if p.memory.lost == record.Digest {
		return false, nil
	}
	if has, err := p.store.Has(ctx, locationOf(record)); has || err != nil {
		return true, err
	}
	content, err := p.loadIfKept(ctx, record)
	if content == nil {
		return false, err
	}
	_, err = p.store.Save(ctx, content)
	return true, err
}

// unlessRefused runs attempt unless the same inputs were refused a moment ago.
// Otherwise every event on a child would render and dry-run them again.
func (p *pass) unlessRefused(inputs v1alpha1.Inputs, attempt func() error) error {
	key := object.Hash(fmt.Sprint(inputs, p.Generation, p.client.Cluster().APIs().Digest))
	last := &p.memory.refusal
	if last.inputs == key && (last.until.IsZero() || time.Now().Before(last.until)) {
		p.view.APIs()
		p.lookAgain(time.Until(last.until))
		return last.err
	}
	err := attempt()
	reason := fault.ReasonOf(err)
	if reason == "" || p.isPremature(err) {
		*last = refusal{}
		return err
	}
	last.inputs, last.err, last.until = key, fault.Stalled(reason, "%s", p.clean(err.Error())), time.Time{}
	if pause := last.retry.next(key, reason); pause > 0 {
		last.until = time.Now().Add(pause)
		p.lookAgain(pause)
	}
	p.view.APIs() // A new API, or a new Kubernetes version, may be the cure.
	return last.err
}

// confirm notes that a revision stands for the new inputs too.
func (p *pass) confirm(ctx context.Context, record *v1alpha1.Revision, again *draft) error {
	stored, err := p.loadIfKept(ctx, record)
	if stored == nil && err == nil {
		var location revision.Location
		if location, err = p.store.Save(ctx, again.Revision); err == nil {
			record.Secret, record.Digest = location.Secret, location.Digest
		}
	}
	if err != nil {
		return err
	}
	if record.Operation == v1alpha1.OperationRollback && (!p.isUnedited() || record.Inputs.Chart != again.inputs.Chart) {
		record.Failure, record.Rollout = nil, "" // The spec, or the catalog, now asks for what was rolled back to.
	}
	record.Chart, p.head().Inputs = again.Chart, again.inputs
	return nil
}

// begin stores a revision and records it, and with it the identity of each object that it will create.
func (p *pass) begin(ctx context.Context, from base, next *draft, rollout string) error {
	record := p.newRecord(from, next)
	record.Rollout = rollout
	inventory := p.inventoryWith(from.strays())
	preflight, _, err := p.makePlan(ctx, &record, next.Revision, inventory)
	if err != nil {
		return err
	}
	if err := preflight.Refusal(); err != nil {
		return err
	}
	if record.Operation == v1alpha1.OperationUpgrade {
		if err := p.planner(&record, next.Revision).RehearseHooks(ctx); err != nil {
			return err
		}
	}
	if err := p.record.Hold(ctx); err != nil {
		return err
	}
	location, err := p.store.Save(ctx, next.Revision)
	if err != nil {
		return err
	}
	record.Secret, record.Digest = location.Secret, location.Digest
	p.push(record)
	p.Status.Warnings, p.Status.Inventory = p.warningsOfKept(preflight), sortedChildren(inventory)
	p.warn(next.Warnings...)
	for _, step := range preflight.Select(plan.Create, plan.Update) { // A deferred step was judged by an old schema.
		p.warnOf(step)
	}
	p.takeInventory(preflight)
	p.preflight = preflight
	return p.checkpoint(ctx)
}

func (p *pass) newRecord(from base, next *draft) v1alpha1.Revision {
	record := v1alpha1.Revision{
		Number:    int32(next.Number), //nolint:gosec // Revisions are counted one by one.
		Operation: v1alpha1.OperationInstall, StartedAt: metav1.Now().Rfc3339Copy(),
		ChartName: next.ChartName, Chart: next.Chart, Inputs: next.inputs,
	}
	switch {
	case next.repeats:
		record.Operation = v1alpha1.OperationAdopt
	case next.Upgrade:
		record.Operation = v1alpha1.OperationUpgrade
	}
	if record.Phase = firstPhase(record.Operation, next.Revision); next.same && from.finished {
		record.Phase = v1alpha1.PhaseFinishing // Hooks run for real changes only.
	}
	return record
}
