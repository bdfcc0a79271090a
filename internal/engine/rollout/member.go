package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// Outcome is how a release is doing in its rollout.
type Outcome int

// The outcomes.
const (
	// Excused does not count: the release is suspended, or its failure was acknowledged.
	Excused Outcome = iota
	Running
	Succeeded
	Failed
)

// Member is what the fleet knows of one release.
type Member struct {
	// Rollout began the release's latest revision. It is empty if an edit did.
	Rollout string
	Outcome Outcome
	// BusySince is when the handover or hook in flight began, or zero.
	BusySince time.Time
	// Reason is that of the Ready condition.
	Reason string
	// ReconciledVersion is status.reconciledVersion.
	ReconciledVersion string
	// Chart and Version are those that were last deployed. Available is a newer version.
	Chart, Version, Available string
	Drifted                   bool
	// Awaits is ApprovalRequired or OutsideWindow while an upgrade waits for that.
	Awaits string
}

// MemberOf reads a release.
func MemberOf(spec *v1alpha1.ChartReleaseSpec, status *v1alpha1.ChartReleaseStatus, annotations map[string]string) Member {
	member := Member{
		ReconciledVersion: status.ReconciledVersion, Chart: spec.Chart.Name, Version: status.ObservedState.Version, Available: status.AvailableVersion,
		Drifted: meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrifted),
	}
	if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady); ready != nil {
		member.Reason = ready.Reason
	}
	upToDate := ptr.Deref(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionUpToDate), metav1.Condition{})
	if upToDate.Reason == v1alpha1.ReasonApprovalRequired || upToDate.Reason == v1alpha1.ReasonOutsideWindow {
		member.Awaits = upToDate.Reason
	}
	if len(status.History) == 0 {
		return member
	}
	head := status.History[0]
	member.Rollout, member.Outcome = head.Rollout, outcomeOf(head)
	if waived := annotations[v1alpha1.AnnotationResumeRollout] == head.Rollout && member.Outcome == Failed; waived || spec.Suspend {
		member.Outcome = Excused
	}
	switch {
	case spec.Suspend:
	case status.Handover != nil:
		member.BusySince = status.Handover.StartedAt.Time
	case runsHooks(head):
		member.BusySince = head.StartedAt.Time
	}
	return member
}

func outcomeOf(head v1alpha1.Revision) Outcome {
	switch {
	case head.Failure != nil, head.Hold != nil: // To roll a release back by hand must not let a halted rollout go on.
		return Failed
	case head.Phase == v1alpha1.PhaseDeployed:
		return Succeeded
	case head.Phase == v1alpha1.PhasePreDelete, head.Phase == v1alpha1.PhaseDeleting, head.Phase == v1alpha1.PhasePostDelete:
		return Excused
	case head.Retries > 0: // Nor must a retry, until it succeeds.
		return Failed
	default:
		return Running
	}
}

func runsHooks(head v1alpha1.Revision) bool {
	inHooks := head.Phase == v1alpha1.PhasePreHooks || head.Phase == v1alpha1.PhasePostHooks ||
		head.Phase == v1alpha1.PhasePreDelete || head.Phase == v1alpha1.PhasePostDelete
	return inHooks && (head.Failure == nil || head.Failure.Reason != v1alpha1.ReasonHookFailed)
}
