package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/operator/metrics"
)

// converge drives the current revision, and gives it up if it has failed and the spec says so.
func (p *pass) converge(ctx context.Context) error {
	record := p.current()
	var err error
	switch record.Phase {
	case v1alpha1.PhaseDeployed:
		err = p.maintain(ctx, record)
	case v1alpha1.PhaseAbandoned:
	default:
		p.restartClock(record)
		err = p.noteDeadline(record, p.drive(ctx, record))
	}
	if p.shouldRollBack() && !errors.Is(err, errNotSaved) && !apierrors.IsConflict(err) {
		return p.rollBack(ctx)
	}
	return err
}

// maintain repairs a deployed revision. While nothing has drifted it makes no request.
func (p *pass) maintain(ctx context.Context, record *v1alpha1.Revision) error {
	if p.Status.Handover == nil && (p.isStamped() || p.queued) {
		if intact, unready := p.inspect(ctx); intact {
			return unready
		}
	}
	content, err := p.load(ctx, record)
	if err != nil {
		return err
	}
	return p.finish(ctx, record, content)
}

// drive takes a revision through its phases until one has to wait.
func (p *pass) drive(ctx context.Context, record *v1alpha1.Revision) error {
	content, err := p.load(ctx, record)
	for err == nil && record.Phase != v1alpha1.PhaseDeployed {
		switch record.Phase {
		case v1alpha1.PhasePreHooks:
			err = p.runPreHooks(ctx, record, content)
		case v1alpha1.PhaseApplying:
			err = p.applyBeforePostHooks(ctx, record, content)
		case v1alpha1.PhasePostHooks:
			err = p.runPostHooks(ctx, record, content)
		default:
			if err = p.finish(ctx, record, content); err == nil {
				err = p.markDeployed(ctx, record)
			}
		}
	}
	return err
}

func firstPhase(operation v1alpha1.Operation, content *revision.Revision) v1alpha1.Phase {
	if len(hooksOf(content, "pre", operation)) > 0 {
		return v1alpha1.PhasePreHooks
	}
	return phaseAfterPreHooks(operation, content)
}

func phaseAfterPreHooks(operation v1alpha1.Operation, content *revision.Revision) v1alpha1.Phase {
	if len(hooksOf(content, "post", operation)) > 0 {
		return v1alpha1.PhaseApplying
	}
	return v1alpha1.PhaseFinishing
}

// enter moves a revision to its next phase, and saves that before the phase writes anything.
func (p *pass) enter(ctx context.Context, record *v1alpha1.Revision, phase v1alpha1.Phase) error {
	record.Phase, record.HooksDone, p.preflight = phase, 0, nil
	return p.checkpoint(ctx)
}

func (p *pass) runPreHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	if hookFailed(record) {
		return p.cleanFailedHooks(ctx, record, content, "pre")
	}
	if record.HooksDone == 0 {
		if err := p.layFoundation(ctx, record, content); err != nil {
			return err
		}
	}
	if err := p.runHooks(ctx, record, content, "pre"); err != nil {
		return err
	}
	return p.enter(ctx, record, phaseAfterPreHooks(record.Operation, content))
}

// applyBeforePostHooks waits for readiness, as `helm --wait` does. But some
// charts' pods wait for their post-install hook, so an install does not wait for ever.
func (p *pass) applyBeforePostHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	applied, err := p.applyAll(ctx, record, content)
	if err != nil {
		return err
	}
	if err := unready(applied.Steps); err != nil {
		patience := time.Until(record.StartedAt.Add(p.timeout() / 2))
		if record.Operation != v1alpha1.OperationInstall || patience > 0 {
			p.lookAgain(patience)
			return err
		}
	}
	return p.enter(ctx, record, v1alpha1.PhasePostHooks)
}

func (p *pass) runPostHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	if hookFailed(record) {
		_, err := p.applyAll(ctx, record, content) // The objects are in place, and stay in repair.
		return fault.Worst(err, p.cleanFailedHooks(ctx, record, content, "post"))
	}
	if err := p.runHooks(ctx, record, content, "post"); err != nil {
		return err
	}
	return p.enter(ctx, record, v1alpha1.PhaseFinishing)
}

// finish applies a revision, waits until it is ready, and prunes what it dropped.
func (p *pass) finish(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	applied, err := p.applyAll(ctx, record, content)
	if err != nil {
		return err
	}
	if err := unready(applied.Steps); err != nil {
		return err
	}
	return p.prune(ctx, append(applied.Dropped, p.droppedRuns(content)...))
}

func (p *pass) markDeployed(ctx context.Context, record *v1alpha1.Revision) error {
	previous := p.deployed()
	if previous == nil && p.adopts() {
		if err := helmstorage.Retire(ctx, p.client, p.targetNamespace(), p.releaseName()); err != nil {
			return err
		}
	}
	if previous != nil {
		if previous.Phase = v1alpha1.PhaseSuperseded; previous.Secret != record.Secret {
			p.store.Uncache(locationOf(previous))
		}
	}
	if record.Phase = v1alpha1.PhaseDeployed; record.Operation != v1alpha1.OperationRollback {
		record.Failure = nil
	}
	return nil
}

// announce tells of a revision that the status just saved shows deployed for the first time.
func (p *pass) announce(record *v1alpha1.Revision) {
	metrics.RevisionSeconds.WithLabelValues(string(record.Operation)).Observe(time.Since(record.StartedAt.Time).Seconds())
	reason := map[v1alpha1.Operation]string{
		v1alpha1.OperationInstall: "Installed", v1alpha1.OperationUpgrade: "Upgraded",
		v1alpha1.OperationRollback: "RollbackFinished", v1alpha1.OperationAdopt: "Adopted",
	}[record.Operation]
	message := fmt.Sprintf("revision %d, %s %s, is deployed", record.Number, record.ChartName, record.Chart.Version)
	if record.Rollout != "" {
		message += " as part of the rollout " + record.Rollout
	}
	p.event(corev1.EventTypeNormal, reason, "%s", message)
}

// restartClock gives a revision its whole timeout again after a suspension, in which it could not go on.
func (p *pass) restartClock(record *v1alpha1.Revision) {
	if reasonOf(p.saved, v1alpha1.ConditionReady) == v1alpha1.ReasonSuspended && (record.Failure == nil || isRollingBack(record)) {
		record.StartedAt = metav1.Now().Rfc3339Copy()
	}
}

func (p *pass) timeLeft(record *v1alpha1.Revision) time.Duration {
	return time.Until(record.StartedAt.Add(p.timeout()))
}

// noteStranded keeps the deadline of a revision whose cluster the pass could not
// connect to. Otherwise it would hold its place in a rollout for ever.
func (p *pass) noteStranded(outcome error) {
	head, reason := p.head(), fault.ReasonOf(outcome)
	if head != nil && head.Phase != v1alpha1.PhaseDeployed && p.view == nil && !p.Deleting && reason != "" && reason != v1alpha1.ReasonNewerOperator {
		_ = p.noteDeadline(head, outcome) // It returns outcome.
	}
}

// noteDeadline marks a revision that is overdue. Work on it goes on: it may yet finish.
func (p *pass) noteDeadline(record *v1alpha1.Revision, err error) error {
	if err == nil || apierrors.IsConflict(err) {
		return err
	}
	left := p.timeLeft(record)
	if isRollingBack(record) {
		p.lookAgain(left) // Its Failure is the upgrade's, so report tells that it is overdue.
	}
	if gaveUp(record) {
		return err
	}
	if left > 0 {
		record.Failure = nil // The timeout may have been raised.
		p.lookAgain(left)
		return err
	}
	record.Failure = &v1alpha1.Failure{
		Reason:  cmp.Or(fault.ReasonOf(err), v1alpha1.ReasonTimedOut),
		Message: p.clean(fmt.Sprintf("%s %s is not ready after %s: %v", record.ChartName, record.Chart.Version, p.timeout(), err)),
	}
	return err
}

func (p *pass) shouldRollBack() bool {
	head := p.head()
	return p.Spec.OnFailure == v1alpha1.FailureRollback && !p.Deleting && head.Failure != nil && head == p.current() &&
		head.Operation == v1alpha1.OperationUpgrade && head.Phase != v1alpha1.PhaseDeployed && p.deployed() != nil
}

func (p *pass) rollBack(ctx context.Context) error {
	if _, err := p.pushRollback(ctx); err != nil {
		return err
	}
	if err := p.checkpoint(ctx); err != nil {
		return err
	}
	return p.drive(ctx, p.head())
}

// pushRollback adds a revision with the content of the last good one, and returns that content.
// It keeps the failed one's inputs, so that only new inputs begin another upgrade.
func (p *pass) pushRollback(ctx context.Context) (*revision.Revision, error) {
	failed, good := *p.head(), *p.deployed()
	content, err := p.load(ctx, &good)
	if err != nil {
		return nil, err
	}
	good.Number, good.Operation, good.StartedAt = failed.Number+1, v1alpha1.OperationRollback, metav1.Now().Rfc3339Copy()
	good.Phase, good.HooksDone = firstPhase(good.Operation, content), 0
	good.Inputs, good.Rollout = failed.Inputs, failed.Rollout
	good.Failure = &v1alpha1.Failure{Reason: v1alpha1.ReasonRolledBack, Message: p.clean(fmt.Sprintf(
		"rolled back to %s %s; change the release, or annotate it with %s, to try again. The upgrade failed: %s",
		good.ChartName, good.Chart.Version, v1alpha1.AnnotationRetry, failed.Failure.Message))}
	p.push(good)
	p.preflight = nil
	return content, nil
}
