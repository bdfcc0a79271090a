package handover

import (
	"time"

	"github.com/refit-operator/refit/internal/fault"
)

// settleTime is the pause between steps. Controllers follow pods, Services and
// workloads by separate watches, and must see one step before the next.
const settleTime = 500 * time.Millisecond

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
