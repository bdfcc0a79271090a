package engine

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// rolloutOf names the fleet rollout that a change is part of. It returns "" for
// a change that must not queue: the user's own, a fix, or one that touches no object.
func (p *pass) rolloutOf(next *draft) string {
	id := next.ChartName + "-" + next.Chart.Version + "-" + object.Hash(next.inputs.Operator, next.inputs.Chart)[:6]
	head := p.head()
	if head == nil && !next.sameObjects && p.isUneditedSinceHelm() {
		return id
	}
	if head == nil || next.sameObjects || !p.isUnedited() || head.Phase != v1alpha1.PhaseDeployed {
		return ""
	}
	stamp, err := upgrade.ParseStamp(p.Status.ReconciledVersion)
	if err != nil || stamp.Generation != p.Generation || (head.Inputs.Operator == next.inputs.Operator && head.Inputs.Chart == next.inputs.Chart) {
		return ""
	}
	return id
}

// place is what a queued release remembers, so that it is not rendered again while it waits.
type place struct {
	rollout    string
	inputs     v1alpha1.Inputs
	generation int64
	since      time.Time
	// succeeded is the rollout's count at lookedAt.
	succeeded int
	lookedAt  time.Time
}

// A wait goes into status once the rollout stands still, or it has been long.
// Otherwise a quick rollout would pay a write for each release to say so.
const (
	standstill = 2 * time.Second
	longWait   = time.Minute
)

func (p *pass) stillQueued(inputs v1alpha1.Inputs) bool {
	known := p.memory.place
	return known.rollout != "" && known.inputs == inputs && known.generation == p.Generation && !p.admit(known.rollout, inputs)
}

// admit reports whether the release may begin a change now. If not, it is queued.
func (p *pass) admit(rollout string, inputs v1alpha1.Inputs) bool {
	if rollout == "" {
		return true
	}
	admitted, progress := p.engine.Fleet.Admit(p.Owner, rollout)
	if admitted {
		p.memory.place = place{}
		return true
	}
	p.held, p.queued = true, true
	if known := &p.memory.place; known.rollout != rollout {
		*known = place{rollout: rollout, since: time.Now(), lookedAt: time.Now(), succeeded: progress.Succeeded}
	}
	p.memory.place.inputs, p.memory.place.generation = inputs, p.Generation
	if progress.Halted {
		p.reportHalt(progress)
	} else if p.isWaitWorthSaying(progress) {
		p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonRolloutQueued,
			fmt.Sprintf("waiting for its turn in the rollout %s (%s when last asked)", rollout, describeTally(progress)))
	}
	return false
}

func (p *pass) isWaitWorthSaying(progress rollout.Progress) bool {
	known := &p.memory.place
	if known.succeeded != progress.Succeeded {
		known.succeeded, known.lookedAt = progress.Succeeded, time.Now()
	}
	said := reasonOf(p.saved, v1alpha1.ConditionUpToDate)
	if said == v1alpha1.ReasonRolloutQueued || said == v1alpha1.ReasonRolloutHalted ||
		time.Since(known.lookedAt) >= standstill || time.Since(known.since) >= longWait {
		return true
	}
	p.lookAgain(max(standstill, time.Since(known.since)))
	return false
}

func (p *pass) reportHalt(progress rollout.Progress) {
	message := fmt.Sprintf("the rollout %s has halted (%s). It goes on once the failed releases, which `refit status -A` shows stalled, are mended or each annotated with %s=%[1]s",
		progress.ID, describeTally(progress), v1alpha1.AnnotationResumeRollout)
	if reasonOf(p.saved, v1alpha1.ConditionUpToDate) != v1alpha1.ReasonRolloutHalted {
		p.event(corev1.EventTypeWarning, v1alpha1.ReasonRolloutHalted, "%s", message)
	}
	p.setCondition(v1alpha1.ConditionUpToDate, metav1.ConditionFalse, v1alpha1.ReasonRolloutHalted, message)
}

func describeTally(progress rollout.Progress) string {
	return fmt.Sprintf("%d done, %d under way, %d failed", progress.Succeeded, progress.Running, progress.Failed)
}
