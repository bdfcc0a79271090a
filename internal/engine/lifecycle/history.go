package lifecycle

import (
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// MaxHistory is how many revisions are kept.
const MaxHistory = 5

// History lists revisions, newest first. Its methods return pointers into it, or nil.
type History []v1alpha1.Revision

// Latest returns the newest revision.
func (h History) Latest() *v1alpha1.Revision {
	return h.find(func(*v1alpha1.Revision) bool { return true })
}

// Deployed returns the last good revision: the last that ran to its end.
func (h History) Deployed() *v1alpha1.Revision {
	return h.find(func(r *v1alpha1.Revision) bool { return r.Phase == v1alpha1.PhaseDeployed })
}

// Applied returns the last revision that got as far as changing objects.
func (h History) Applied() *v1alpha1.Revision { return h.find(gotPastPreHooks) }

// AppliedBefore returns the last revision below a number that got as far as changing objects.
func (h History) AppliedBefore(number int32) *v1alpha1.Revision {
	return h.find(func(r *v1alpha1.Revision) bool { return r.Number < number && gotPastPreHooks(r) })
}

// Current returns the revision that the cluster should match. One whose first hooks failed has changed nothing.
func (h History) Current() *v1alpha1.Revision {
	if HookFailed(h.Latest()) && h.Applied() != nil {
		return h.Applied()
	}
	return h.Latest()
}

// From returns the history as it was when a revision was the latest. It is empty for nil.
func (h History) From(revision *v1alpha1.Revision) History {
	return slices.DeleteFunc(slices.Clone(h), func(r v1alpha1.Revision) bool { return revision == nil || r.Number > revision.Number })
}

// RenderedFrom reports whether the latest revision was rendered from the request with this digest.
func (h History) RenderedFrom(request string) bool {
	return h.Latest() != nil && h.Latest().Inputs.Request == request
}

// FollowsAbandoned reports whether a revision replaces one that was given up after it began to apply.
func (h History) FollowsAbandoned(number int32) bool {
	replaced := h.AppliedBefore(number)
	return replaced != nil && replaced.Phase == v1alpha1.PhaseAbandoned
}

// AheadOf reports whether h has progress that saved lacks, and that a write must not get ahead of.
func (h History) AheadOf(saved History) bool {
	now, was := h.Latest(), saved.Latest()
	if now == nil || was == nil {
		return now != nil
	}
	return now.Number != was.Number || now.Phase != was.Phase || now.HooksDone != was.HooksDone || HookFailed(now) != HookFailed(was)
}

func (h History) find(match func(*v1alpha1.Revision) bool) *v1alpha1.Revision {
	for i := range h {
		if match(&h[i]) {
			return &h[i]
		}
	}
	return nil
}

// With returns the history as it will be once a revision has begun.
func (h History) With(revision v1alpha1.Revision) History { return slices.Clone(h).push(revision) }

// push makes revision the latest. However old they are, the last good revision
// stays for a rollback, and the one that it replaces for drift repair and for planning.
func (h History) push(revision v1alpha1.Revision) History {
	previous := h.Latest()
	if previous != nil && previous.Phase != v1alpha1.PhaseDeployed && gotPastPreHooks(previous) {
		previous.Phase = v1alpha1.PhaseAbandoned
	}
	h = slices.Insert(h, 0, revision)
	for i := len(h) - 1; len(h) > MaxHistory; i-- {
		if &h[i] != h.Deployed() && &h[i] != h.AppliedBefore(revision.Number) {
			h = slices.Delete(h, i, i+1)
		}
	}
	return h
}

func gotPastPreHooks(r *v1alpha1.Revision) bool { return r.Phase != v1alpha1.PhasePreHooks }

// HookFailed reports whether a hook of the revision's present phase, which may be a test, has failed.
func HookFailed(r *v1alpha1.Revision) bool {
	return r != nil && r.Failure != nil && (r.Failure.Reason == v1alpha1.ReasonHookFailed || r.Failure.Reason == v1alpha1.ReasonTestFailed)
}

// Uninstalling reports whether an uninstall has begun at the revision.
func Uninstalling(r *v1alpha1.Revision) bool {
	return r != nil && slices.Contains([]v1alpha1.Phase{v1alpha1.PhasePreDelete, v1alpha1.PhaseDeleting, v1alpha1.PhasePostDelete}, r.Phase)
}

// UnderWay reports whether an install, upgrade or rollback has yet to end, and still can.
func UnderWay(r *v1alpha1.Revision) bool {
	return r != nil && !HookFailed(r) && slices.Contains([]v1alpha1.Phase{
		v1alpha1.PhasePreHooks, v1alpha1.PhaseApplying, v1alpha1.PhasePostHooks, v1alpha1.PhaseFinishing, v1alpha1.PhaseTesting, v1alpha1.PhaseStabilizing,
	}, r.Phase)
}

// Prunes reports whether the objects that the revision dropped are deleted, now or once it is ready. After a failure they may still be serving.
func Prunes(r *v1alpha1.Revision) bool { return UnderWay(r) || r.Phase == v1alpha1.PhaseDeployed }

func rollingBack(r *v1alpha1.Revision) bool {
	return UnderWay(r) && r.Operation == v1alpha1.OperationRollback
}

// undoesFailure is false for a rollback whose content the spec has since come to ask for.
func undoesFailure(r *v1alpha1.Revision) bool {
	return r.Failure != nil && r.Failure.Reason == v1alpha1.ReasonRolledBack
}

// gaveUp reports whether the same chart and values would fail the same way again.
func gaveUp(r *v1alpha1.Revision) bool { return HookFailed(r) || undoesFailure(r) }
