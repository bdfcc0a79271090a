package lifecycle

import (
	"slices"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Action is one step of a reconcile.
type Action string

// The actions.
const (
	// None ends the reconcile.
	None Action = "none"
	// StandBy leaves the release and its objects alone, and says why.
	StandBy Action = "stand by"
	// Connect reaches the target cluster with the release's permissions.
	Connect Action = "connect"

	// Restore makes the history again from the stored revisions, for a release that has lost its status.
	Restore Action = "restore"
	// Resolve reads the values and chooses the chart version.
	Resolve Action = "resolve"
	// CheckStored finds out whether the current revision's content can still be read.
	CheckStored Action = "check stored revision"
	// Render makes a Draft.
	Render Action = "render"
	// Confirm lets the current revision stand for a Draft that repeats it.
	Confirm Action = "confirm"
	// CheckDependencies finds out whether the releases that this one depends on are ready.
	CheckDependencies Action = "check dependencies"
	// Assess plans the Draft, to say what it changes and risks.
	Assess Action = "assess"
	// AskForTurn takes a turn in a fleet rollout, or a place in its queue.
	AskForTurn Action = "ask for turn"
	// Begin plans the Draft, and stores it unless the plan is rejected.
	Begin Action = "begin"

	// RunHooks runs the hooks of the revision's phase in turn.
	RunHooks Action = "run hooks"
	// CleanUpHooks applies their delete policies, once they have all succeeded or one has failed.
	CleanUpHooks Action = "clean up hooks"
	// Apply writes the revision's objects and waits until they are ready.
	Apply Action = "apply"
	// Prune deletes the objects that the revision no longer has.
	Prune Action = "prune"
	// CheckStability looks for containers that have crashed since the revision was first ready.
	CheckStability Action = "check stability"
	// RunTests runs the tests of a deployed revision on request, and applies their delete policies.
	RunTests Action = "run tests"
	// Inspect compares the inventory with the watches, which costs no request.
	Inspect Action = "inspect"
	// RepairDrift puts back what others changed.
	RepairDrift Action = "repair drift"
	// RollBack reads the last good revision, for a new revision to go back to.
	RollBack Action = "roll back"
	// RollBackOnRequest plans a revision with the content of the one that the user names.
	RollBackOnRequest Action = "roll back on request"
	// Sweep deletes the Secrets that the status no longer names.
	Sweep Action = "sweep"

	// AwaitDependents lets the releases that depend on this one, and are deleted too, be uninstalled first.
	AwaitDependents Action = "await dependents"
	// FindObjects looks for the objects of a release that is deleted before it has a history.
	FindObjects Action = "find objects"
	// BeginUninstall reads the revision whose delete hooks run.
	BeginUninstall Action = "begin uninstall"
	// Uninstall deletes the objects but for those that post-delete hooks may need.
	Uninstall Action = "uninstall"
	// Finalize deletes the remaining objects and the stored revisions, and removes the finalizer.
	Finalize Action = "finalize"
	// Orphan removes the finalizer, and deletes the stored revisions unless the release is deleted with its CRD.
	Orphan Action = "orphan"
)

// Writes reports whether the action changes the release's objects on the word of its
// history. The status must then be saved first, or a crash could make the action repeat or be undone.
func (a Action) Writes() bool {
	return slices.Contains([]Action{RunHooks, CleanUpHooks, Apply, Prune, RepairDrift, RunTests, Uninstall}, a)
}

// prepares reports whether the action is a step toward a new revision.
func (a Action) prepares() bool {
	return slices.Contains([]Action{Restore, Resolve, CheckStored, Render, Confirm, CheckDependencies, Assess, AskForTurn, Begin}, a)
}

// Decision is an action and why it is taken.
type Decision struct {
	State  State
	Action Action
	Why    string
	// Revision is a copy of the one that the action is for, if there is one. For Assess, Begin and RollBackOnRequest it is the new one.
	Revision v1alpha1.Revision
	// Rollout is set for AskForTurn.
	Rollout string
	// Retry tells Render that a new revision is wanted even if it renders the same.
	Retry bool
	// Overdue tells RunHooks that the revision's timeout is over.
	Overdue bool
}

// Kind says how an action ended.
type Kind string

// The kinds of Outcome.
const (
	Done Kind = "done"
	// Waiting ends by itself.
	Waiting Kind = "waiting"
	// Stalled lasts until somebody fixes the cause.
	Stalled Kind = "stalled"
	// Transient is an error that is retried.
	Transient Kind = "transient"
)

// Outcome is how an action ended.
type Outcome struct {
	Kind Kind
	// Reason is the condition reason of a stall, and Object what that is about.
	Reason string
	Object object.Ref
	// Message is ready to be shown: its remedy is worded, and it holds no Secret value.
	Message string
	// After asks for a requeue. For a Transient outcome it marks the error as routine,
	// such as a conflict: it is neither reported nor backed off.
	After time.Duration
	// Since is when this same stall was first seen.
	Since time.Time
	// Inconclusive marks a wait that does not show that an earlier stall is over.
	Inconclusive bool
	// Final allows no further action and no save, as when the status could not be saved.
	Final bool
}

func (o Outcome) isRoutine() bool { return o.Kind == Transient && o.After > 0 }

// Result is a decision that was carried out, its outcome, and what the action found.
type Result struct {
	Decision
	Outcome

	// Inputs and Versions come from Resolve, also if it fails after it has read the values.
	Inputs   *Inputs
	Versions *Versions
	// ChartUnavailable says that Resolve or Render failed for want of the chart.
	ChartUnavailable bool
	// Restored comes from Restore. It is empty for a release that is new.
	Restored History
	// Lost comes from CheckStored.
	Lost bool
	// Draft comes from Render, and from FindObjects if Helm's record has delete hooks.
	Draft *Draft
	// Awaited comes from CheckDependencies, and names one that is not ready, if any is not.
	Awaited string
	// Plan comes from Assess.
	Plan *v1alpha1.PendingPlan
	// Tests comes from RunTests, and counts those that it ran.
	Tests int
	// Turn comes from AskForTurn.
	Turn Turn
	// Secret and Digest say where Begin, Confirm or FindObjects stored the Draft.
	Secret, Digest string
	// Hooks comes from the actions after which the next phase depends on them.
	Hooks Hooks
	// HooksDone comes from RunHooks.
	HooksDone int32
	// Log is the end of the log of a container that was found failed.
	Log string
	// Note is what a user should know of objects that count as ready.
	Note string
	// Skipped says that the delete hooks of this phase cannot or should not run.
	Skipped bool
	// Stuck says that Apply has long waited for objects that may themselves be waiting for the post hooks.
	Stuck bool
	// FailedEarly says that a hook failed which was run for such objects.
	FailedEarly bool
	// Intact says that Inspect found every object as it was applied.
	Intact bool
	// Drift comes from RepairDrift, if it left some in place.
	Drift *Drift
}

// Drift is what others changed and Refit did not put back.
type Drift struct {
	Message string
	// Pause is how long the next repair is put off, because the drift came back after
	// each one. It is zero if the policy is to report drift.
	Pause time.Duration
}

// Versions is what the chart's source says about newer versions.
type Versions struct {
	ChartName string
	// Newer is a version that the release does not move to by itself.
	Newer string
	// Stays is true if an edit, or its retry, goes ahead without the newer version that waits for a window.
	Stays bool
	// OutOfRange says that the version which runs is outside the range of the spec, if it is.
	OutOfRange string
	// Unlisted is the stall that kept the versions from being listed, if any.
	Unlisted *Outcome
}
