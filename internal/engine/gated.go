package engine

import (
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
)

// gatedChange is what a release remembers of a change that has yet to begin. While that
// waits at a gate, every event on a child would otherwise render and dry-run it again.
type gatedChange struct {
	key   gatedKey
	draft *lifecycle.Draft
	plan  *v1alpha1.PendingPlan
}

type gatedKey struct {
	of attempt
	// number and phase are those of the latest revision, over which the change was rendered.
	number int32
	phase  v1alpha1.Phase
}

func (o operate) gatedKey(f lifecycle.Facts) gatedKey {
	latest := ptr.Deref(f.History.Latest(), v1alpha1.Revision{})
	return gatedKey{of: o.attempt(f), number: latest.Number, phase: latest.Phase}
}

// recall adds to resolved inputs what they last gave, if nothing has changed since.
func (o operate) recall(f lifecycle.Facts, inputs *lifecycle.Inputs) {
	last := o.memory.gated
	if last.draft == nil {
		return
	}
	f.Inputs = inputs
	if o.gatedKey(f) == last.key {
		inputs.Draft, inputs.Plan = last.draft, last.plan
	} else {
		o.memory.gated = gatedChange{}
	}
}

// remember keeps a copy of a draft's description, and not its content.
func (o operate) remember(f lifecycle.Facts, draft *lifecycle.Draft) {
	o.memory.gated = gatedChange{}
	if draft != nil {
		o.memory.gated = gatedChange{key: o.gatedKey(f), draft: new(*draft)}
	}
}
