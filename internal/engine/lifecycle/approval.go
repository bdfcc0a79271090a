package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

func (p Policy) asksForApproval() bool {
	return p.Approval == v1alpha1.ApprovalRisky || p.Approval == v1alpha1.ApprovalAlways
}

func (f Facts) mayNeedApproval() bool {
	return f.Policy.asksForApproval() && f.due() != nil && f.isUpgrade()
}

func (f Facts) needsApproval(plan *v1alpha1.PendingPlan) bool {
	switch {
	case !f.mayNeedApproval(), plan == nil:
		return false
	case f.retryDue(): // Its inputs have been let through, but the cluster may have changed since.
		approved := strings.Fields(f.History.Latest().ApprovedRisks)
		return slices.ContainsFunc(hashRisks(plan), func(risk string) bool { return !slices.Contains(approved, risk) })
	default:
		return f.Policy.Approval == v1alpha1.ApprovalAlways || len(plan.Risks) > 0
	}
}

// approvedRisks returns those of the revision that begins.
func (f Facts) approvedRisks() string {
	switch {
	case f.needsApproval(f.plan()):
		return strings.Join(hashRisks(f.plan()), " ")
	case f.retryDue():
		return f.History.Latest().ApprovedRisks
	default:
		return ""
	}
}

func hashRisks(plan *v1alpha1.PendingPlan) (hashes []string) {
	for _, risk := range plan.Risks {
		hashes = append(hashes, object.Hash(risk.Message)[:12])
	}
	return hashes
}

// plan returns that of the change which is due, or nil. Once there is a Draft, only a plan
// of that very Draft counts: so what begins is what was approved, whatever has changed since.
func (f Facts) plan() *v1alpha1.PendingPlan {
	if f.Draft == nil && f.Inputs != nil {
		return f.Inputs.Plan
	}
	return f.Results.of(Assess).Plan
}

func askForPlan(f Facts) Decision {
	switch {
	case !f.mayNeedApproval(), f.plan() != nil:
		return Decision{}
	case f.Draft == nil:
		return render(f)
	default:
		return Decision{Action: Assess, Why: "the upgrade may need approval", Revision: f.newRevision()}
	}
}

func approvalGate(f Facts) *closed {
	plan := f.plan()
	if !f.needsApproval(plan) || strings.TrimSpace(f.ApprovedPlan) == plan.ID {
		return nil
	}
	message := fmt.Sprintf("%s waits for approval: run `refit approve`, or annotate the release with %s=%s", describeUpgrade(f), v1alpha1.AnnotationApprove, plan.ID)
	var risks []string
	for _, risk := range plan.Risks {
		risks = append(risks, risk.Message)
	}
	if len(risks) > 0 {
		message += ". Its risks: " + fault.List(risks, "; ", 3)
	}
	if !f.Unedited() && f.Inputs.Unasked {
		message += ". To apply the edit without the new version, narrow the versionRange"
	}
	return &closed{reason: v1alpha1.ReasonApprovalRequired, message: message}
}

// pendingPlan returns status.pendingPlan. That stays while it is not known whether the same change is still due.
func (f Facts) pendingPlan() *v1alpha1.PendingPlan {
	stop, resolved := f.Results.blocker(), f.Results.of(Resolve).taken()
	undecided := !resolved || stop.Kind == Waiting || stop.Kind == Transient || f.needsNoChart()
	switch {
	case f.Deleting, StateOf(f) == StateSuspended:
		return nil
	case undecided && f.stillHolds(conditionOf(f.Saved.Conditions, v1alpha1.ConditionUpToDate)):
		return f.Saved.PendingPlan
	case !stop.taken() && f.needsApproval(f.plan()):
		return f.plan()
	default:
		return nil
	}
}
