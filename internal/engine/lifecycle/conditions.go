package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
)

// uninstallPatience is how long an uninstall may wait before it counts as blocked.
const uninstallPatience = 30 * time.Second

// readiness is the Ready condition, and which of Reconciling and Stalled is true with it, if any.
type readiness struct {
	status          metav1.ConditionStatus
	with            string
	reason, message string
}

func stalled(reason, message string) readiness {
	return readiness{metav1.ConditionFalse, v1alpha1.ConditionStalled, reason, message}
}

func reconciling(reason, message string) readiness {
	return readiness{metav1.ConditionFalse, v1alpha1.ConditionReconciling, reason, message}
}

// conditions returns all of the next status.
func (f Facts) conditions(verdict Result) []metav1.Condition {
	conditions := slices.Clone(f.Saved.Conditions)
	put := func(conditionType string, condition metav1.Condition) {
		if condition.Status == "" {
			meta.RemoveStatusCondition(&conditions, conditionType)
			return
		}
		condition.Type, condition.Message = conditionType, fault.Truncate(condition.Message, MaxMessage)
		condition.ObservedGeneration, condition.LastTransitionTime = f.Generation, timestamp(f.Now)
		meta.SetStatusCondition(&conditions, condition)
	}
	ready := f.readiness(verdict)
	upToDate, known := f.upToDate()
	if !known {
		upToDate = conditionOf(conditions, v1alpha1.ConditionUpToDate)
	}
	// A suspended release looks at nothing, and one that is stalled may not run the version that it chose.
	if StateOf(f) == StateSuspended || (ready.with == v1alpha1.ConditionStalled && upToDate.Reason == v1alpha1.ReasonCurrent) {
		upToDate, known = metav1.Condition{}, true
	}
	if known {
		put(v1alpha1.ConditionUpToDate, upToDate)
	}
	put(v1alpha1.ConditionReady, metav1.Condition{Status: ready.status, Reason: ready.reason, Message: ready.message})
	for _, abnormal := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		condition := metav1.Condition{}
		if abnormal == ready.with {
			condition = metav1.Condition{Status: metav1.ConditionTrue, Reason: ready.reason, Message: ready.message}
		}
		put(abnormal, condition)
	}
	if drifted, known := f.drifted(); known {
		put(v1alpha1.ConditionDrifted, drifted)
	}
	return conditions
}

func (f Facts) readiness(verdict Result) readiness {
	latest, wasStalled := f.History.Latest(), conditionOf(f.Saved.Conditions, v1alpha1.ConditionStalled)
	gate := f.closedGate()
	// Values that could not be read are no sign of an edit.
	unedited := f.Unedited() || gate != nil || !verdict.taken() || (f.Inputs == nil && f.stillHolds(wasStalled))
	switch {
	case StateOf(f) == StateSuspended:
		return readiness{metav1.ConditionUnknown, "", v1alpha1.ReasonSuspended,
			"nothing is written or checked while the release is suspended. " + f.Wording(fault.Remedy{Kind: fault.Resume})}
	case f.Deleting && verdict.Action != StandBy:
		return f.uninstallReadiness(verdict)
	case verdict.Action == RepairDrift && verdict.Reason == v1alpha1.ReasonRevisionLost && HookFailed(latest):
		return stalled(latest.Failure.Reason, latest.Failure.Message+". Meanwhile nothing is repaired: "+verdict.Message)
	case verdict.Kind == Stalled:
		return stalled(verdict.Reason, verdict.Message)
	case f.inconclusive() && f.stillHolds(wasStalled):
		return stalled(wasStalled.Reason, wasStalled.Message)
	case latest != nil && latest.Failure != nil && !rollingBack(latest) && unedited:
		return f.failed()
	case verdict.Kind == Waiting && rollingBack(latest) && f.overdue():
		return stalled(v1alpha1.ReasonTimedOut,
			fmt.Sprintf("the rollback to %s %s is not ready after %s: %s", latest.ChartName, latest.Chart.Version, f.Policy.Timeout, verdict.Message))
	case verdict.Kind == Transient:
		return reconciling(v1alpha1.ReasonRetrying, verdict.Message)
	case verdict.Kind == Waiting && (f.Unedited() || gate != nil) && latest != nil && latest.Phase == v1alpha1.PhaseDeployed:
		return readiness{metav1.ConditionFalse, "", v1alpha1.ReasonDegraded, verdict.Message}
	case verdict.Kind == Waiting:
		return reconciling(v1alpha1.ReasonProgressing, describeWork(f.History)+verdict.Message)
	case gate != nil && gate.unready && !f.Unedited():
		return reconciling(gate.reason, gate.message)
	case f.Queued() && StateOf(f) == StateAbsent:
		return reconciling(v1alpha1.ReasonProgressing, "waiting for its turn to be upgraded. Until then it runs as Helm left it")
	case gate != nil && StateOf(f) == StateAbsent:
		return reconciling(v1alpha1.ReasonProgressing, "it runs as Helm left it, as "+gate.message)
	case !f.stableAt().IsZero():
		return reconciling(v1alpha1.ReasonProgressing, describeWork(f.History)+"it is ready, and must stay so until "+formatTime(f.stableAt()))
	case StateOf(f) != StateDeployed:
		return reconciling(v1alpha1.ReasonProgressing, describeWork(f.History)+"its objects have yet to be applied")
	default:
		return readiness{metav1.ConditionTrue, "", v1alpha1.ReasonDeployed, describeDeployed(f)}
	}
}

// inconclusive reports whether something has yet to be tried that may stall again.
func (f Facts) inconclusive() bool {
	return f.Results.blocker().Inconclusive || f.worstResult().Inconclusive
}

// stillHolds reports whether nothing has changed that a saved condition was derived from.
func (f Facts) stillHolds(saved metav1.Condition) bool {
	edited := saved.ObservedGeneration != f.Generation || (f.Inputs != nil && f.Inputs.Changed)
	return saved.Status != "" && !edited && !f.History.AheadOf(f.Saved.History)
}

// uninstallReadiness adds the way out to whatever holds an uninstall up for good, or for long.
func (f Facts) uninstallReadiness(verdict Result) readiness {
	if !f.uninstallBlocked() {
		return reconciling(v1alpha1.ReasonUninstalling, "uninstalling: "+verdict.Message)
	}
	latest := f.History.Latest()
	cause, atHook := verdict.Message, verdict.Action == RunHooks || verdict.Action == CleanUpHooks
	if Uninstalling(latest) && HookFailed(latest) && verdict.Kind != Stalled {
		cause, atHook = latest.Failure.Message, true
	}
	remedy := fault.Remedy{Kind: fault.Orphan}
	if atHook {
		remedy.Kind = fault.SkipDeleteHooks
	}
	return stalled(v1alpha1.ReasonUninstallBlocked, fmt.Sprintf("the uninstall is blocked: %s. %s", cause, f.Wording(remedy)))
}

func (f Facts) uninstallBlocked() bool {
	latest, verdict := f.History.Latest(), f.Verdict()
	if !Uninstalling(latest) {
		return verdict.Kind == Stalled
	}
	return verdict.Kind == Stalled || HookFailed(latest) || (verdict.Kind == Waiting && f.Now.Sub(latest.StartedAt.Time) > uninstallPatience)
}

// upToDate returns the condition of that name, unless this reconcile learned nothing about it.
func (f Facts) upToDate() (condition metav1.Condition, known bool) {
	behind := func(reason, message string) (metav1.Condition, bool) {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: message}, true
	}
	resolved, stop, gate := f.Results.of(Resolve), f.Results.blocker(), f.closedGate()
	switch {
	case HoldOf(f) != "":
		return behind(v1alpha1.ReasonRollbackHeld, HoldOf(f))
	case gate != nil && gate.reason != "":
		return behind(gate.reason, gate.message)
	case f.Policy.BadWindow != "" && !f.Deleting:
		return behind(v1alpha1.ReasonInvalidWindow, "no upgrade begins by itself, because "+f.Policy.BadWindow)
	case stop.Kind == Stalled && f.needsNoChart():
		return behind(stop.Reason, "the release keeps running as it is: "+stop.Message)
	case resolved.Kind != Done, stop.Inconclusive && f.stillHolds(conditionOf(f.Saved.Conditions, v1alpha1.ConditionUpToDate)):
		return metav1.Condition{}, false
	case resolved.Versions.Unlisted != nil:
		return behind(resolved.Versions.Unlisted.Reason, "newer versions cannot be looked for: "+resolved.Versions.Unlisted.Message)
	case resolved.Versions.OutOfRange != "":
		return behind(v1alpha1.ReasonOutsideVersionRange, resolved.Versions.OutOfRange)
	case resolved.Versions.Newer != "":
		return behind(v1alpha1.ReasonNewerVersionAvailable, fmt.Sprintf("%s %s is available", resolved.Versions.ChartName, resolved.Versions.Newer))
	default:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonCurrent, Message: "no newer version is known"}, true
	}
}

// drifted returns the condition of that name, which is zero without drift, unless this reconcile learned nothing about it.
func (f Facts) drifted() (condition metav1.Condition, known bool) {
	repaired := f.Results.drift()
	switch {
	case repaired.Drift == nil:
		return metav1.Condition{}, !repaired.Inconclusive && repaired.Kind != Transient
	case repaired.Drift.Pause > 0:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonFieldConflict, Message: repaired.Drift.Message +
			". That happened again after each repair, so repairs are spaced out. " + f.Wording(fault.Remedy{Kind: fault.IgnoreField})}, true
	default:
		return metav1.Condition{Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonDriftDetected, Message: repaired.Drift.Message}, true
	}
}

// HaltedRollout returns the one that a status waits for, if that has halted.
func HaltedRollout(status *v1alpha1.ChartReleaseStatus) string {
	if conditionOf(status.Conditions, v1alpha1.ConditionUpToDate).Reason != v1alpha1.ReasonRolloutHalted {
		return ""
	}
	return status.AwaitedRollout
}

func awaitsRollout(conditions []metav1.Condition) bool {
	reason := conditionOf(conditions, v1alpha1.ConditionUpToDate).Reason
	return reason == v1alpha1.ReasonRolloutQueued || reason == v1alpha1.ReasonRolloutHalted
}

// conditionOf returns the zero Condition for one that is absent.
func conditionOf(conditions []metav1.Condition, conditionType string) metav1.Condition {
	if condition := meta.FindStatusCondition(conditions, conditionType); condition != nil {
		return *condition
	}
	return metav1.Condition{}
}
