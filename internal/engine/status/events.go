package status

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
)

// announce sends an event for each milestone that the saved status is the first to show.
func (w *Writer) announce(before *v1alpha1.ChartReleaseStatus) {
	latest, was := w.History().Latest(), lifecycle.History(before.History).Latest()
	switch {
	case latest == nil || was == nil:
	case latest.Phase == v1alpha1.PhaseDeployed && was.Phase != v1alpha1.PhaseDeployed:
		w.announceDeployed(latest)
	case latest.Number != was.Number && lifecycle.UnderWay(latest):
		w.Eventf(corev1.EventTypeNormal, string(latest.Operation)+"Started", "revision %d begins: %s", latest.Number, lifecycle.Describe(w.History()))
	}
	for _, alarm := range alarms {
		now, old := conditionOf(w.Saved, alarm.condition), conditionOf(before, alarm.condition)
		again := alarm.reason == "" && old.ObservedGeneration != now.ObservedGeneration
		if now.Reason != "" && now.Reason == cmp.Or(alarm.reason, now.Reason) && (old.Reason != now.Reason || again) {
			w.Resource.Event(corev1.EventTypeWarning, now.Reason, now.Message)
		}
	}
	w.announceRequests(before, was != nil)
}

// announceRequests tells of a plan to approve, and of the answers to annotations.
func (w *Writer) announceRequests(before *v1alpha1.ChartReleaseStatus, hadHistory bool) {
	upToDate := conditionOf(w.Saved, v1alpha1.ConditionUpToDate)
	if plan := w.Saved.PendingPlan; plan != nil && upToDate.Reason == v1alpha1.ReasonApprovalRequired && (before.PendingPlan == nil || before.PendingPlan.ID != plan.ID) {
		w.Resource.Event(corev1.EventTypeNormal, upToDate.Reason, upToDate.Message)
	}
	if run := w.Saved.TestRequest; run != nil && run.Result != v1alpha1.TestRunning && !equality.Semantic.DeepEqual(run, before.TestRequest) {
		eventType := map[v1alpha1.TestResult]string{v1alpha1.TestPassed: corev1.EventTypeNormal, v1alpha1.TestFailed: corev1.EventTypeWarning}[run.Result]
		w.Resource.Event(eventType, "Tests"+string(run.Result), run.Message)
	}
	if answer := w.Saved.RollbackRequest; answer != nil && answer.Rejection != "" && hadHistory && (before.RollbackRequest == nil || *before.RollbackRequest != *answer) {
		w.Resource.Event(corev1.EventTypeWarning, "RollbackRejected", answer.Rejection)
	}
}

// alarms are the conditions that get a warning event. One without a reason gets it for each reason, and again after an edit.
var alarms = []struct{ condition, reason string }{
	{v1alpha1.ConditionStalled, ""},
	{v1alpha1.ConditionReady, v1alpha1.ReasonDegraded},
	{v1alpha1.ConditionDrifted, ""},
	{v1alpha1.ConditionUpToDate, v1alpha1.ReasonRolloutHalted},
	{v1alpha1.ConditionUpToDate, v1alpha1.ReasonInvalidWindow},
	{v1alpha1.ConditionUpToDate, v1alpha1.ReasonVerificationFailed},
	// These are failures that a retry is to follow.
	{v1alpha1.ConditionReconciling, v1alpha1.ReasonHookFailed},
	{v1alpha1.ConditionReconciling, v1alpha1.ReasonTestFailed},
	{v1alpha1.ConditionReconciling, v1alpha1.ReasonTimedOut},
	{v1alpha1.ConditionReconciling, v1alpha1.ReasonUnstable},
	{v1alpha1.ConditionReconciling, v1alpha1.ReasonRolledBack},
}

func conditionOf(status *v1alpha1.ChartReleaseStatus, conditionType string) metav1.Condition {
	return ptr.Deref(meta.FindStatusCondition(status.Conditions, conditionType), metav1.Condition{})
}

func (w *Writer) announceDeployed(entry *v1alpha1.Revision) {
	w.Metrics.Deployed(entry.Operation, time.Since(entry.StartedAt.Time))
	reason := map[v1alpha1.Operation]string{
		v1alpha1.OperationInstall: "Installed", v1alpha1.OperationUpgrade: "Upgraded",
		v1alpha1.OperationRollback: "RollbackFinished", v1alpha1.OperationAdopt: "Adopted",
	}[entry.Operation]
	message := fmt.Sprintf("revision %d, %s %s, is deployed", entry.Number, entry.ChartName, entry.Chart.Version)
	if entry.Rollout != "" {
		message += " as part of the rollout " + entry.Rollout
	}
	w.Eventf(corev1.EventTypeNormal, reason, "%s", message)
}
