// Package lifecycle is the state machine of a release. It is pure: it has no
// context, client or clock, and it is the only writer of a revision's phase and failure.
//
// A reconcile gathers Facts and calls Start. Then it asks Next for an action,
// carries that out, and passes the Result to After, until the action is None.
// Last, Summarize derives the conditions and the requeue.
package lifecycle

import (
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/window"
	"github.com/refit-operator/refit/internal/fault"
)

// Facts is all that the lifecycle knows of a release. Its functions return new Facts and change none.
type Facts struct {
	Now time.Time
	// AttendedSince is the end of the last time in which no operator could work on the release. It is zero outside the operator.
	AttendedSince time.Time
	// ReconciledAt is when the process last reconciled it. A CRD older than the operator may drop that from the status.
	ReconciledAt time.Time
	Operator     Operator
	Policy       Policy
	// Wording words remedies for the kind of resource.
	Wording fault.Wording
	// Preview is true if the actions are only planned. A preview disregards a suspension,
	// and ends once it is known whether a new revision would begin.
	Preview bool

	Generation int64
	Deleting   bool
	DeletedAt  time.Time
	Suspended  bool
	// KindDeleted is true if the release is deleted because its CRD is. It is then orphaned, whatever its spec says.
	KindDeleted bool
	// Unreadable is true if the spec cannot be decoded.
	Unreadable bool
	// RollbackRequest, TestRequest and ApprovedPlan are the values of the annotations that ask for a rollback, for tests, and for a plan.
	RollbackRequest, TestRequest, ApprovedPlan string
	// HasDependents is true if the release is deleted, and others depend on it.
	HasDependents bool
	// Saved is the status as the cluster has it.
	Saved *v1alpha1.ChartReleaseStatus

	// History is the one being made. It is ahead of Saved until the status is saved.
	History History
	// Handover is true while objects are being recreated.
	Handover bool
	// Unwatched is true if something was read whose change would not enqueue the release.
	Unwatched bool
	// News is true if the status has something besides history and conditions that must be saved now.
	News bool
	// Failures counts the reconciles in a row that ended in a transient error.
	Failures int
	// RenderedAt is when this process last rendered the chart and used the result.
	RenderedAt time.Time

	// Inputs is set once Resolve has read the values, and Draft once Render is done.
	Inputs  *Inputs
	Draft   *Draft
	Results Results
}

// Operator identifies the running operator.
type Operator struct {
	Name, Version string
	// AllowDowngrade lets it work on releases that a newer version reconciled.
	AllowDowngrade bool
}

// Policy is what the spec and the kind of resource say about the lifecycle.
type Policy struct {
	Timeout time.Duration
	// RollBack is onFailure: Rollback, and Orphan is deletionPolicy: Orphan.
	RollBack, Orphan bool
	// Retries is how often failed inputs are tried again. A negative number is for ever.
	Retries         int32
	HasDependencies bool
	Approval        v1alpha1.ApprovalPolicy
	// Windows are those of maintenance, unless BadWindow says why they cannot be read.
	Windows   window.Schedule
	BadWindow string
	// Test and StableFor are what an install or upgrade must pass once its objects are ready.
	Test, IgnoreTestFailures bool
	StableFor                time.Duration
	// Packaged is true for a vendor's kind, which helm-operator may have installed.
	Packaged bool
	// Repository is true if the chart comes from one, and not from the operator's catalog.
	Repository bool
	// Period is the longest time between two reconciles, or zero. With Rerender, the chart is rendered once in each.
	Period   time.Duration
	Rerender bool
}

// Inputs is what the release would be rendered from now.
type Inputs struct {
	// Inputs has only Request if no chart could be chosen.
	v1alpha1.Inputs
	// Version is the chart's, as far as that is known.
	Version string
	// Unasked is true if that is a new version which the spec allows, and does not demand.
	Unasked bool
	// Changed is true if Request differs from the one that this process last saw through to a result.
	Changed bool
	// Draft and Plan are what these same inputs last gave, if that has not begun. They spare
	// a release that waits at a gate the rendering, and can keep a gate closed, but begin nothing.
	Draft *Draft
	Plan  *v1alpha1.PendingPlan
}

// Draft describes a rendering that has not been stored.
type Draft struct {
	Number    int32
	ChartName string
	Chart     v1alpha1.ObservedState
	Inputs    v1alpha1.Inputs
	Hooks     Hooks
	// Upgrade is what the templates saw as .Release.IsUpgrade.
	Upgrade bool
	// Repeats is true if it is what runs now over again, down to .Release.Revision.
	Repeats bool
	// SameObjects is true if it changes no object.
	SameObjects bool
	// SkipHooks is true if it changes no object or hook of something that was deployed in full.
	SkipHooks bool
	// UneditedSinceHelm is true if it takes over a Helm release whose values it leaves as they are.
	UneditedSinceHelm bool
}

// Hooks is the set of Helm's events, such as pre-upgrade, for which a revision has hooks.
type Hooks map[string]bool

// Unedited reports whether the user asks for what the latest revision was rendered from.
func (f Facts) Unedited() bool {
	return f.Inputs != nil && f.History.RenderedFrom(f.Inputs.Request)
}

// RerenderDue reports whether the chart must be rendered although its inputs are the same.
func (f Facts) RerenderDue() bool {
	return f.Policy.Rerender && f.Policy.Period > 0 && f.Now.Sub(f.RenderedAt) >= f.Policy.Period
}
