package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/operator/metrics"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// prerequisiteLag is how long an API server may take to act on a CRD or role that it has stored.
const prerequisiteLag = 500 * time.Millisecond

// makePlan plans a revision. If a handover is under way, it is returned too.
func (p *pass) makePlan(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision, children inventory) (*plan.Plan, *handover.Handover, error) {
	moving, objects, err := p.resumeHandover(ctx, content, children)
	if err != nil {
		return nil, nil, err
	}
	previous := p.find(func(r *v1alpha1.Revision) bool { return r.Number < record.Number && r.Phase != v1alpha1.PhasePreHooks })
	planner := p.planner(record, content)
	planner.Objects, planner.Inventory, planner.Journal, planner.Previous = objects, children, p.journal, p.previousOf(ctx, previous)
	if !p.byUser || p.isRemote() {
		planner.Operator = new(p.operator())
	}
	made, err := planner.Make(ctx)
	return made, moving, err
}

// planner can judge a revision's hooks. makePlan adds what a whole plan takes.
func (p *pass) planner(record *v1alpha1.Revision, content *revision.Revision) *plan.Planner {
	planner := &plan.Planner{
		Client: p.client, View: p.view, Owner: p.Owner, Spec: &p.Spec, Namespace: p.targetNamespace(),
		ChartVersion: content.Chart.Version, MayAdopt: p.mayAdopt,
		Settled:    record.Phase == v1alpha1.PhaseDeployed,
		Upgrading:  record.Operation != v1alpha1.OperationInstall,
		Thorough:   p.byUser,
		AfterHooks: record.Phase == v1alpha1.PhasePreHooks,
	}
	for _, next := range p.hooksAhead(record, content) {
		planner.Hooks = append(planner.Hooks, next.Hook)
	}
	return planner
}

// currentPlan returns a plan that may be run, and whose objects are all on record.
func (p *pass) currentPlan(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) (made *plan.Plan, moving *handover.Handover, err error) {
	if left := time.Until(p.memory.settleUntil); left > 0 {
		return nil, nil, fault.Polling(left, "the API server to take up new definitions and roles")
	}
	if made, p.preflight = p.preflight, nil; made == nil || p.Status.Handover != nil {
		if made, moving, err = p.makePlan(ctx, record, content, indexChildren(p.Status.Inventory)); err != nil {
			return nil, nil, err
		}
	}
	// One object that cannot be repaired must not keep the others from it.
	if err := made.Refusal(); made.Denied != nil || (err != nil && record.Phase != v1alpha1.PhaseDeployed) {
		return nil, nil, err
	}
	p.takeInventory(made)
	return made, moving, p.recordIdentities(ctx)
}

// layFoundation makes CRDs and namespaces, which hooks may need.
func (p *pass) layFoundation(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	isFoundation := func(obj manifest.Object) bool { return manifest.TierOf(obj.Ref.GroupKind()) == manifest.TierFoundation }
	foundation := *content
	if foundation.Objects = slices.DeleteFunc(slices.Clone(content.Objects), func(obj manifest.Object) bool { return !isFoundation(obj) }); len(foundation.Objects) == 0 {
		return nil
	}
	made, _, err := p.currentPlan(ctx, record, &foundation)
	if err != nil {
		return err
	}
	defer p.takeInventory(made)
	// A recreate needs a handover, which begins after the hooks.
	steps := made.Where(func(step *plan.Step) bool { return isFoundation(step.Object) && step.Action != plan.Recreate })
	if err := fault.Worst(p.write(ctx, steps, nil), unready(steps)); err != nil {
		return err
	}
	return p.discoverFor(content.Hooks)
}

// discoverFor asks for the cluster's APIs again if they lack a hook's kind.
func (p *pass) discoverFor(hooks []manifest.Hook) error {
	cluster := p.client.Cluster()
	for _, hook := range hooks {
		if _, err := cluster.APIs().Resource(hook.Ref.GVK()); err != nil {
			return cluster.Discover(0)
		}
	}
	return nil
}

// applyAll writes whatever differs from a revision, tier by tier.
func (p *pass) applyAll(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) (*plan.Plan, error) {
	made, moving, err := p.currentPlan(ctx, record, content)
	if err != nil {
		return nil, err
	}
	if len(made.Select(plan.Defer)) > 0 {
		return nil, p.writePrerequisites(ctx, made)
	}
	if grew, err := p.enlist(ctx, made, content); err != nil {
		return nil, err
	} else if grew {
		// The followers may now need an interim form.
		if made, moving, err = p.currentPlan(ctx, record, content); err != nil {
			return nil, err
		}
	}
	defer p.takeInventory(made)
	steps := made.Steps
	if record.Phase == v1alpha1.PhaseDeployed {
		steps = p.withholdRepairs(steps)
	}
	if err := fault.Worst(p.writeTiers(ctx, steps, moving), made.Refusal()); err != nil {
		return nil, err
	}
	if err := p.makeRoom(ctx, record, made); err != nil {
		return nil, err
	}
	return made, p.finishHandover(ctx, moving)
}

func (p *pass) writePrerequisites(ctx context.Context, made *plan.Plan) error {
	defer p.takeInventory(made)
	steps := made.Where(func(step *plan.Step) bool {
		return step.Prerequisite && step.Action != plan.Defer || step.Tier() == manifest.TierFoundation && step.Action == plan.Create
	})
	if len(steps) == 0 {
		return fault.Polling(prerequisiteLag, "the cluster to serve a kind: %v", made.Select(plan.Defer)[0].Refusal)
	}
	err := p.writeTiers(ctx, steps, nil)
	p.memory.settleUntil = time.Now().Add(prerequisiteLag)
	return fault.Worst(fault.Polling(prerequisiteLag, "the API server to take up new definitions and roles"), err)
}

// writeTiers stops at the first tier that fails. One object that is slow to go does not hold up the rest.
func (p *pass) writeTiers(ctx context.Context, steps []*plan.Step, moving *handover.Handover) (waiting error) {
	for _, tier := range manifest.Tiers {
		inTier := slices.DeleteFunc(slices.Clone(steps), func(step *plan.Step) bool { return step.Tier() != tier })
		if tier == manifest.TierSelectors && moving != nil {
			if err := p.passPods(ctx, moving, steps); err != nil {
				return err
			}
		}
		err := p.write(ctx, inTier, moving)
		if err != nil && !fault.IsWait(err) {
			return err
		}
		waiting = fault.Worst(waiting, err)
	}
	return waiting
}

// write runs steps at once. Each that succeeds becomes a Keep.
func (p *pass) write(ctx context.Context, steps []*plan.Step, moving *handover.Handover) error {
	var group errgroup.Group
	group.SetLimit(plan.Parallelism)
	errs := make([]error, len(steps))
	for i, step := range steps {
		switch {
		case step.Action == plan.Await:
			errs[i] = fault.Polling(time.Second, "%s to go, so that it can be made again: %s", step.Ref, step.Summary.Health.Awaited)
		case step.Action == plan.Recreate: // One at a time: a handover is not safe for concurrent use.
			if errs[i] = moving.Vacate(ctx, step.Live); errs[i] == nil {
				step.Live = nil
				errs[i] = p.writeStep(ctx, step)
			}
		case step.Writes():
			group.Go(func() error { errs[i] = p.writeStep(ctx, step); return nil })
		}
	}
	_ = group.Wait() // The errors are in errs.
	for i, step := range steps {
		if errs[i] == nil {
			p.noteWritten(step)
		}
	}
	return fault.Worst(errs...)
}

func (p *pass) writeStep(ctx context.Context, step *plan.Step) error {
	result, err := ssa.Write(ctx, p.client, step.Intent, step.Live)
	if err != nil {
		return fault.Rejected(step.Ref, err)
	}
	step.NoteUnknown(result.Unknown)
	step.Live, step.Summary = result.Object, kube.Summarize(result.Object)
	p.view.Wrote(ctx, step.Ref, step.Summary)
	return nil
}

// warningsOfKept returns the warnings about objects that a plan leaves as they are. Only a write would raise them again.
func (p *pass) warningsOfKept(made *plan.Plan) []string {
	kept := made.Select(plan.Keep)
	return slices.DeleteFunc(slices.Clone(p.Status.Warnings), func(warning string) bool {
		return !slices.ContainsFunc(kept, func(step *plan.Step) bool { return strings.HasPrefix(warning, step.Ref.String()+" of ") })
	})
}

func (p *pass) warnOf(step *plan.Step) {
	for _, warning := range step.Warnings {
		p.warn(fmt.Sprintf("%s of %s: %s", step.Ref, step.Template, warning))
	}
}

func (p *pass) noteWritten(step *plan.Step) {
	p.warnOf(step)
	if !step.Writes() {
		return
	}
	if step.Action = plan.Keep; step.Drift.Found() && !slices.Contains(step.Drift.Managers, fields.PatchManager) {
		p.memory.countRepair(step.Ref.Key())
		metrics.DriftRepairs.Inc()
		p.event(corev1.EventTypeWarning, "DriftRepaired", "%s was put back: %s", step.Ref, step.Drift)
	}
}

// withholdRepairs leaves out the steps whose drift is only to be reported, or is fought over.
func (p *pass) withholdRepairs(steps []*plan.Step) []*plan.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step *plan.Step) bool {
		if !step.Drift.Found() || !step.Writes() {
			return false
		}
		pause := p.memory.holdOff(step.Ref.Key())
		if pause == 0 && p.Spec.Drift.Policy != v1alpha1.DriftReport {
			return false
		}
		p.lookAgain(pause)
		p.fought = p.fought || pause > 0
		p.drift = append(p.drift, fmt.Sprintf("%s: %s", step.Ref, step.Drift))
		return true
	})
}

// unready returns a Wait that names the objects which are not ready, or nil.
func unready(steps []*plan.Step) error {
	var awaited []string
	for _, step := range steps {
		if step.Summary != nil && step.Action != plan.Leave && !step.Summary.Health.Ready() {
			awaited = append(awaited, step.Ref.String()+" ("+step.Summary.Health.Awaited+")")
		}
	}
	return awaiting(awaited)
}

// makeRoom removes what would keep the new pods from ever starting: a
// StatefulSet's pod that a failed revision broke, and a dropped workload on a host port.
func (p *pass) makeRoom(ctx context.Context, record *v1alpha1.Revision, made *plan.Plan) (failed error) {
	stuck := made.Where(func(step *plan.Step) bool {
		return immutable.IsWorkload(step.Ref.GroupKind()) && step.Summary != nil && !step.Summary.Health.Ready()
	})
	if record.Phase == v1alpha1.PhaseDeployed || len(stuck) == 0 {
		return nil
	}
	afterFailure := len(p.Status.History) > 1 && p.Status.History[1].Phase == v1alpha1.PhaseAbandoned
	for _, step := range stuck {
		if afterFailure && step.Ref.GroupKind() == object.StatefulSet {
			failed = fault.Worst(failed, handover.Unstick(ctx, p.client, step.Ref, record.StartedAt.Time))
		}
	}
	return fault.Worst(failed, p.pruneRivals(ctx, stuck, made.Dropped))
}
