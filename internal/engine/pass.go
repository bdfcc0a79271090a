package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/redact"
	"github.com/refit-operator/refit/pkg/upgrade"
)

const (
	defaultTimeout = 10 * time.Minute
	// blindWaitPoll is how often a revision under way reads the objects that it may not watch.
	blindWaitPoll = 2 * time.Second
)

// pass is one reconcile of one release.
type pass struct {
	Release
	engine *Engine
	record Record
	memory *memory
	// saved is the status as the cluster has it. Release.Status is the one being made.
	saved *v1alpha1.ChartReleaseStatus

	// home reads the release's own namespace with the operator's rights.
	home  *kube.View
	store revision.Store
	// client acts as the release in the target cluster, and view reads it.
	client kube.Client
	view   *kube.View
	leave  func()
	// freshBinding is true while the authorizer may not know the namespace's binding yet.
	freshBinding bool

	// byUser is true if the local cluster's identity is a user's, and not the operator's.
	byUser bool

	request *request
	journal *handover.Journal
	// helms is the Helm release that the first revision takes over.
	helms *helmstorage.Release
	// preflight is the plan that let the revision begin, until it is run.
	preflight *plan.Plan

	// chartless is why a release that runs on could not have its chart.
	chartless error
	// held is true if a change is due but waits for its turn or its chart.
	held    bool
	queued  bool
	drift   []string
	fought  bool
	recheck time.Duration

	secrets   redact.Secrets
	revisions []*revision.Revision
}

func (e *Engine) newPass(release Release, record Record) *pass {
	p := &pass{Release: release, engine: e, record: record, memory: e.memoryOf(release), saved: release.Status.DeepCopy(), leave: func() {}}
	p.Status = *release.Status.DeepCopy()
	p.home = e.Local.As("").View(release.Owner)
	p.store = revision.Store{Client: e.Local.As(""), View: p.home, Owner: release.Owner, UID: release.UID, Cache: e.Revisions}
	if head := p.head(); head != nil && p.memory.inventory != nil && p.memory.inventoryNumber == head.Number {
		p.Status.Inventory = p.memory.inventory
	}
	return p
}

func (p *pass) close() {
	p.leave()
	if head := p.head(); !p.queued && (head == nil || head.Rollout == "" || head.Phase == v1alpha1.PhaseDeployed || !p.isSaved(head)) {
		p.engine.Fleet.Withdraw(p.Owner)
	}
}

// errSuspended and errGone end a pass that has nothing to report but that.
var (
	errSuspended = errors.New("suspended")
	errGone      = errors.New("uninstalled")
)

func (p *pass) run(ctx context.Context) error {
	if err := p.checkStamp(); err != nil {
		return err
	}
	if p.Undecodable != nil && (!p.Deleting || p.head() != nil || p.Packaged != nil) {
		return fault.Stalled(v1alpha1.ReasonInvalidSpec, "the spec cannot be read, so nothing is changed: %w. Correct the field", p.Undecodable)
	}
	if p.Deleting {
		if err := p.inheritUninstall(ctx); err != nil {
			return err
		}
		return p.uninstall(ctx)
	}
	if p.Spec.Suspend {
		p.engine.unwatch(p.Owner)
		return errSuspended
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	if p.head() != nil {
		if err := p.record.Hold(ctx); err != nil {
			return err
		}
	}
	blocked := p.tryAdvance(ctx)
	if p.head() == nil && p.queued {
		return fault.Waiting("its turn to be upgraded. Until then it runs as Helm left it")
	}
	if p.head() == nil || errors.Is(blocked, errNotSaved) {
		return blocked
	}
	progress := p.converge(ctx)
	if fault.IsWait(blocked) && progress != nil && !fault.IsWait(progress) {
		return progress
	}
	p.noteWait(progress)
	return cmp.Or(blocked, progress)
}

func (p *pass) tryAdvance(ctx context.Context) (blocked error) {
	if p.Packaged != nil {
		blocked = p.advancePackaged(ctx)
	} else {
		blocked = p.advance(ctx)
	}
	if fault.ReasonOf(blocked) != "" {
		p.record.Refused()
	}
	return blocked
}

// newerStamper returns the version that last reconciled the release, if that is newer than this one.
func (p *pass) newerStamper() string {
	stamp, err := upgrade.ParseStamp(p.Status.ReconciledVersion)
	if err != nil || p.Status.ReconciledBy != p.engine.Name || !stamp.NewerThan(p.engine.Version) {
		return ""
	}
	return stamp.OperatorVersion
}

// checkStamp keeps an older operator off what a newer one has reconciled.
func (p *pass) checkStamp() error {
	newer := p.newerStamper()
	if newer == "" || p.engine.AllowDowngrade {
		return nil
	}
	remedy := "upgrade the operator, or run it with --allow-downgrade"
	if p.byUser {
		remedy = "plan with " + newer + " or later"
	}
	return fault.Stalled(v1alpha1.ReasonNewerOperator, "%s %s reconciled this release, and this is the older %s, which changes nothing: %s",
		p.engine.Name, newer, p.engine.Version, remedy)
}

func (p *pass) stamp() string {
	return upgrade.Stamp{OperatorVersion: p.engine.Version, Generation: p.Generation}.String()
}

func (p *pass) isStamped() bool {
	return p.Status.ReconciledVersion == p.stamp() && p.Status.ReconciledBy == p.engine.Name
}

func (p *pass) releaseName() string { return cmp.Or(p.Spec.ReleaseName, p.Owner.Name) }

func (p *pass) targetNamespace() string {
	if p.Spec.Target != nil && p.Spec.Target.Namespace != "" {
		return p.Spec.Target.Namespace
	}
	return p.Owner.Namespace
}

func (p *pass) timeout() time.Duration {
	if p.Spec.Timeout != nil && p.Spec.Timeout.Duration > 0 {
		return p.Spec.Timeout.Duration
	}
	return defaultTimeout
}

// lookAgain asks for another pass within after.
func (p *pass) lookAgain(after time.Duration) {
	if after > 0 && (p.recheck == 0 || after < p.recheck) {
		p.recheck = after
	}
}

// noteWait schedules the poll that a Wait asks for. The longer a revision has taken, the rarer it is.
func (p *pass) noteWait(err error) {
	wait, waiting := errors.AsType[*fault.Wait](err)
	if !waiting {
		return
	}
	after := wait.After
	if after == 0 && p.view != nil && p.view.Blind() && p.head() != nil && p.head().Phase != v1alpha1.PhaseDeployed {
		after = blindWaitPoll
	}
	if after == 0 {
		return
	}
	var slowdown time.Duration
	if head := p.head(); head != nil && head.Phase != v1alpha1.PhaseDeployed {
		slowdown = min(time.Since(head.StartedAt.Time)/100, 30*time.Second)
	}
	p.lookAgain(max(after, slowdown))
}
