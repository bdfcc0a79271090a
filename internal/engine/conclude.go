package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	conflictPause = 20 * time.Millisecond
	// quietStart is how long a new revision may wait without its status saying for what. Most are done by then.
	quietStart = 3 * time.Second
	// blindPoll is how often objects that cannot be watched are read.
	blindPoll = time.Minute
	// quietFailures is how many passing errors in a row stay out of status.
	quietFailures = 2
)

// errNotSaved says that the status in memory is ahead of the cluster's. Nothing may be written on its word.
var errNotSaved = errors.New("the status could not be saved")

// checkpoint saves the status in mid-pass, before writes that depend on it.
func (p *pass) checkpoint(ctx context.Context) error {
	if head := p.head(); head != nil && head.Phase != v1alpha1.PhaseDeployed {
		p.report(fault.Waiting("its objects"))
	}
	if err := p.save(ctx); err != nil {
		return fmt.Errorf("%w: %w", errNotSaved, err)
	}
	return nil
}

func (p *pass) save(ctx context.Context) error {
	if err := p.record.Save(ctx, &p.Status); err != nil {
		return err
	}
	before := p.saved
	p.saved, p.memory.inventory = p.Status.DeepCopy(), nil
	if head := p.head(); head != nil && head.Phase == v1alpha1.PhaseDeployed && len(before.History) > 0 && before.History[0].Phase != head.Phase {
		p.announce(head)
	}
	stalled, was := conditionOf(p.saved, v1alpha1.ConditionStalled), conditionOf(before, v1alpha1.ConditionStalled)
	if stalled.Reason != "" && (stalled.Reason != was.Reason || stalled.ObservedGeneration != was.ObservedGeneration) {
		p.record.Event(corev1.EventTypeWarning, stalled.Reason, stalled.Message)
	}
	return nil
}

// conclude is the one place that turns the outcome of a pass into status and a next time.
func (p *pass) conclude(ctx context.Context, outcome error) (time.Duration, error) {
	if errors.Is(outcome, errGone) {
		p.engine.Forget(p.Owner)
		return 0, nil
	}
	outcome = p.explainOutage(outcome)
	p.noteStranded(outcome)
	passing := outcome != nil && !errors.Is(outcome, errSuspended) && !fault.IsWait(outcome) && fault.ReasonOf(outcome) == ""
	switch {
	case errors.Is(outcome, kube.ErrBusy), p.isPremature(outcome):
		return busyPause, nil
	case errors.Is(outcome, errNotSaved):
		return p.retry(outcome)
	case passing && (isStale(outcome) || p.memory.failures < quietFailures):
		p.keepInventory()
		return p.retry(outcome)
	}
	var unswept error
	if outcome == nil && !p.held {
		unswept = p.sweep(ctx) // Before the stamp, which is the last write.
	}
	p.report(outcome)
	if !p.isWorthSaving(outcome) {
		p.keepInventory()
	} else if err := p.save(ctx); err != nil {
		p.keepInventory()
		return p.retry(err)
	}
	if passing {
		return p.retry(outcome)
	}
	if unswept != nil {
		return p.retry(unswept)
	}
	p.schedule(outcome)
	return p.recheck, nil
}

const busyPause = 200 * time.Millisecond

// isStale reports whether a write was decided on an object that has changed since.
func isStale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (p *pass) retry(err error) (time.Duration, error) {
	if isStale(err) {
		return conflictPause, nil
	}
	p.memory.failures++
	return 0, errors.New(p.clean(err.Error()))
}

// isPremature reports whether a denial may only be the authorizer trailing a new binding.
func (p *pass) isPremature(err error) bool {
	return p.freshBinding && fault.ReasonOf(err) == v1alpha1.ReasonPermissionDenied
}

// explainOutage names the cause if a passing error came from a remote cluster going away.
func (p *pass) explainOutage(outcome error) error {
	if outcome == nil || p.view == nil || fault.IsWait(outcome) || fault.ReasonOf(outcome) != "" || errors.Is(outcome, errNotSaved) {
		return outcome
	}
	if down := p.client.Cluster().Unreachable(); down != nil {
		return down
	}
	return outcome
}

func (p *pass) keepInventory() {
	if head := p.head(); head != nil && p.isSaved(head) {
		p.memory.inventory, p.memory.inventoryNumber = p.Status.Inventory, head.Number
	}
}

// isWorthSaving is false early in a revision, while only the details of its waiting are new.
func (p *pass) isWorthSaving(outcome error) bool {
	head := p.head()
	if !fault.IsWait(outcome) || head == nil || head.Phase != v1alpha1.PhaseFinishing || p.Status.Handover != nil || p.saved.Handover != nil {
		return true
	}
	// That a Job was made must be on record before its TTL can remove it.
	hasJob := slices.ContainsFunc(p.Status.Inventory, func(child v1alpha1.Child) bool { return refOf(child).GroupKind() == object.Job })
	left := time.Until(head.StartedAt.Add(quietStart))
	if left <= 0 || hasJob || !slices.Equal(p.saved.Warnings, p.Status.Warnings) ||
		!p.isSaved(head) || p.saved.History[0].Inputs != head.Inputs || p.saved.ObservedGeneration != p.Generation ||
		reasonOf(p.saved, v1alpha1.ConditionReady) != reasonOf(&p.Status, v1alpha1.ConditionReady) {
		return true
	}
	p.lookAgain(left)
	return false
}

// schedule arranges the next pass, and drops the watches that an idle release no longer needs.
func (p *pass) schedule(outcome error) {
	p.memory.failures = 0
	p.noteWait(outcome)
	if reason := fault.ReasonOf(outcome); reason != "" {
		p.lookAgain(p.memory.stalled.next(strconv.FormatInt(p.Generation, 10), reason))
	} else {
		p.memory.stalled = backoff{}
	}
	if p.home.Blind() || (p.view != nil && p.view.Blind()) {
		p.lookAgain(blindPoll)
	}
	if outcome == nil {
		p.home.Trim()
		p.view.Trim()
	}
}

// report derives the conditions, and at last the stamp, from the outcome of a pass.
func (p *pass) report(outcome error) {
	head := p.head()
	p.Status.ObservedGeneration = p.Generation
	if deployed := p.deployed(); deployed != nil {
		p.Status.ObservedState = deployed.Chart
	}
	switch reason := fault.ReasonOf(outcome); {
	case errors.Is(outcome, errSuspended):
		p.setReady(metav1.ConditionUnknown, "", v1alpha1.ReasonSuspended, "spec.suspend is set: nothing is written or checked")
	case reason != "":
		p.setReady(metav1.ConditionFalse, v1alpha1.ConditionStalled, reason, outcome.Error())
	case p.Deleting:
		p.setReady(metav1.ConditionFalse, v1alpha1.ConditionReconciling, v1alpha1.ReasonUninstalling, "uninstalling: "+outcome.Error())
	case head != nil && head.Failure != nil && (p.isUnedited() || outcome == nil) && !isRollingBack(head):
		p.setReady(metav1.ConditionFalse, v1alpha1.ConditionStalled, head.Failure.Reason, head.Failure.Message)
	case fault.IsWait(outcome) && head != nil && isRollingBack(head) && p.timeLeft(head) <= 0:
		p.setReady(metav1.ConditionFalse, v1alpha1.ConditionStalled, v1alpha1.ReasonTimedOut,
			fmt.Sprintf("the rollback to %s %s is not ready after %s: %v", head.ChartName, head.Chart.Version, p.timeout(), outcome))
	case outcome != nil && !fault.IsWait(outcome):
		p.setReady(metav1.ConditionFalse, v1alpha1.ConditionReconciling, v1alpha1.ReasonRetrying, outcome.Error())
	case outcome != nil && head != nil && head.Phase == v1alpha1.PhaseDeployed && p.isUnedited():
		p.setReady(metav1.ConditionFalse, "", v1alpha1.ReasonDegraded, outcome.Error())
	case outcome != nil:
		p.setReady(metav1.ConditionFalse, v1alpha1.ConditionReconciling, v1alpha1.ReasonProgressing, describeWork(head)+outcome.Error())
	default:
		p.setReady(metav1.ConditionTrue, "", v1alpha1.ReasonDeployed, fmt.Sprintf("%s %s is deployed and ready", head.ChartName, head.Chart.Version))
		if !p.held {
			p.Status.ReconciledVersion, p.Status.ReconciledBy = p.stamp(), p.engine.Name
		}
	}
	p.reportDrift()
	// A suspended release looks at nothing, and one that is stalled may not run the version that it chose.
	if errors.Is(outcome, errSuspended) || (reasonOf(&p.Status, v1alpha1.ConditionStalled) != "" && reasonOf(&p.Status, v1alpha1.ConditionUpToDate) == v1alpha1.ReasonCurrent) {
		meta.RemoveStatusCondition(&p.Status.Conditions, v1alpha1.ConditionUpToDate)
	}
}

func isRollingBack(head *v1alpha1.Revision) bool {
	return head.Operation == v1alpha1.OperationRollback && head.Phase != v1alpha1.PhaseDeployed && !hookFailed(head)
}

func describeWork(head *v1alpha1.Revision) string {
	if head == nil || head.Phase == v1alpha1.PhaseDeployed {
		return ""
	}
	verb := map[v1alpha1.Operation]string{
		v1alpha1.OperationInstall: "installing", v1alpha1.OperationUpgrade: "upgrading to",
		v1alpha1.OperationRollback: "rolling back to", v1alpha1.OperationAdopt: "taking over",
	}[head.Operation]
	return fmt.Sprintf("%s %s %s: ", verb, head.ChartName, head.Chart.Version)
}
