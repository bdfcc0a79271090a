package handover

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/internal/fault"
)

// settleTime is the pause between steps. Controllers follow pods, Services and
// workloads by separate watches, and must see one step before the next.
const settleTime = 500 * time.Millisecond

const stepBridgePods = "bridge pods"

// Pace remembers the last step that wrote.
type Pace struct {
	step string
	at   time.Time
}

// Begin notes that a handover is new, so that its first step has nothing to wait for.
func (p *Pace) Begin() { *p = Pace{at: time.Now().Add(-settleTime)} }

// Settling returns a Wait while the last step is too recent for another to follow.
func (p *Pace) Settling() error {
	if left := settleTime - time.Since(p.at); left > 0 {
		return fault.Postponed(left, "the pods to pass to the new workloads")
	}
	return nil
}

// isNewcomer reports whether a pod was made since the last step, or does not serve yet.
func (p *Pace) isNewcomer(pod *corev1.Pod) bool {
	return p.step != "" && (pod.CreationTimestamp.After(p.at) || !isReady(pod))
}

// Paced runs a step. If that writes, it first waits for a different step's writes to settle.
func (h *Handover) Paced(step string, writes bool, run func() error) error {
	if !writes {
		return run()
	}
	if h.Pace.at.IsZero() {
		h.Pace.at = time.Now() // Another process may have written a moment ago.
	}
	if err := h.Pace.Settling(); err != nil && h.Pace.step != step {
		return err
	}
	h.Forget()
	defer func() { h.Pace.step, h.Pace.at = step, time.Now() }()
	return run()
}
