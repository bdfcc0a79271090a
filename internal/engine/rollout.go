package engine

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// rolloutOf names the fleet rollout that a change is part of. It returns "" for
// a change that must not queue: the user's own, a fix, or one that touches no object.
func (p *pass) rolloutOf(next *draft) string {
	head := p.head()
	if head == nil || next.sameObjects || !p.isUnedited() || head.Phase != v1alpha1.PhaseDeployed {
		return ""
	}
	stamp, err := upgrade.ParseStamp(p.Status.ReconciledVersion)
	if err != nil || stamp.Generation != p.Generation || (head.Inputs.Operator == next.inputs.Operator && head.Inputs.Chart == next.inputs.Chart) {
		return ""
	}
	return next.ChartName + "-" + next.Chart.Version + "-" + object.Hash(next.inputs.Operator, next.inputs.Chart)[:6]
}

func (p *pass) admit(rollout string) bool {
	if rollout == "" {
		return true
	}
	admitted, progress := p.engine.Fleet.Admit(p.Owner, rollout)
	if admitted {
		return true
	}
	p.held, p.queued = true, true
	tally := fmt.Sprintf("%d done, %d under way, %d failed", progress.Succeeded, progress.Running, progress.Failed)
	if !progress.Halted {
		p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonRolloutQueued,
			fmt.Sprintf("waiting for its turn in the rollout %s (%s when it was queued)", rollout, tally))
		return false
	}
	message := fmt.Sprintf("the rollout %s has halted (%s). It goes on once the failed releases are mended, or annotated with %s=%s",
		rollout, tally, v1alpha1.AnnotationResumeRollout, rollout)
	if reasonOf(p.saved, v1alpha1.ConditionUpToDate) != v1alpha1.ReasonRolloutHalted {
		p.event(corev1.EventTypeWarning, v1alpha1.ReasonRolloutHalted, "%s", message)
	}
	p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonRolloutHalted, message)
	return false
}
