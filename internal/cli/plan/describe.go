package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

func newRelease(r *release.Release) Release {
	version := r.Status.ObservedState.Version
	return Release{
		Kind: r.Owner.Kind, Namespace: r.Owner.Namespace, Name: r.Owner.Name,
		Chart: r.Spec.Chart.Name, From: version, To: version, Changes: []Change{},
	}
}

func failed(r *release.Release, reason string, err error) Release {
	planned := newRelease(r)
	planned.Refusal = &Refusal{Reason: reason, Message: err.Error()}
	return planned
}

// describe turns the engine's preview into a report that is safe to show.
func describe(r *release.Release, preview *engine.Preview) Release {
	planned := newRelease(r)
	planned.From, planned.To = preview.From, cmp.Or(preview.Revision.Chart.Version, preview.From)
	if preview.Revision.Phase != v1alpha1.PhaseDeployed {
		planned.Operation, planned.Rollout = preview.Revision.Operation, preview.Revision.Rollout
	}
	planned.Risks = preview.Risks
	for _, step := range preview.Steps {
		if change := changeOf(step, preview, r.Wording); change.Action != "" {
			planned.Changes = append(planned.Changes, change)
		} else {
			planned.Unchanged++
		}
	}
	for _, dropped := range preview.Dropped {
		change := Change{Action: Prune, Ref: dropped.Ref}
		if dropped.Kept != "" {
			change.Action, change.Note = Orphan, "the chart no longer has it, but it stays because "+dropped.Kept
		} else if len(dropped.PVCs) > 0 {
			change.Note = preview.CleanName("its PVCs stay: " + strings.Join(dropped.PVCs, ", "))
		}
		planned.Changes = append(planned.Changes, change)
	}
	for _, hook := range preview.Hooks {
		planned.Hooks = append(planned.Hooks, Hook{Event: hook.Event, Ref: hook.Ref})
	}
	for i := range planned.Changes {
		planned.Changes[i].Name = preview.CleanName(planned.Changes[i].Name)
	}
	for i := range planned.Hooks {
		planned.Hooks[i].Name = preview.CleanName(planned.Hooks[i].Name)
	}
	for _, warning := range warningsOf(r, preview) {
		planned.Warnings = append(planned.Warnings, preview.Clean(warning))
	}
	if preview.Failure != nil {
		planned.Failure = preview.Clean(preview.Failure.Message)
	}
	if preview.WithoutChart != nil {
		planned.WithoutChart = explain(r, preview, preview.WithoutChart)
	}
	if preview.Rejection != nil {
		planned.Refusal = &Refusal{Reason: fault.ReasonOf(preview.Rejection), Message: explain(r, preview, preview.Rejection)}
	}
	return planned
}

func explain(r *release.Release, preview *engine.Preview, stall error) string {
	message := preview.Clean(fault.Explain(stall, r.Wording))
	if r.Packaged == nil { // Its chart comes from the watches file.
		message += source.CatalogHint(r.Spec.Chart.Repository, stall)
	}
	return message
}

func warningsOf(r *release.Release, preview *engine.Preview) []string {
	warnings := slices.Clone(preview.Warnings)
	for _, step := range preview.Steps {
		for _, warning := range step.Warnings {
			warnings = append(warnings, fmt.Sprintf("%s: %s", step.Ref, warning))
		}
	}
	if r.Spec.Suspend {
		warnings = append(warnings, "nothing happens while the release is suspended. "+r.Wording(fault.Remedy{Kind: fault.Resume}))
	}
	if r.Status.Handover != nil {
		warnings = append(warnings, "a handover is under way: the plan shows its next step, not its end")
	}
	if ref, found := beyondEdit(r, preview); found {
		warnings = append(warnings, fmt.Sprintf(
			"%s may need more than the edit role: unless the operator trusts this namespace, give the release the ServiceAccount that `refit rbac` prints", ref))
	}
	return warnings
}

// beyondEdit finds, in the install of a release without a ServiceAccount, an object
// that may take a trusted namespace. Which are trusted cannot be read from the cluster.
func beyondEdit(r *release.Release, preview *engine.Preview) (object.Ref, bool) {
	if r.Trusted || r.Spec.ServiceAccountName != "" || len(r.Status.History) > 0 || r.IsRemote() {
		return object.Ref{}, false
	}
	for _, step := range preview.Steps {
		if step.Writes() && (step.Ref.Namespace != r.Owner.Namespace || !editCovers(step.Ref)) {
			return step.Ref, true
		}
	}
	return object.Ref{}, false
}

// editCovers is true for the kinds that the edit role may write in every cluster.
func editCovers(ref object.Ref) bool {
	kind := ref.GroupKind()
	return scheme.Scheme.Recognizes(ref.GVK()) && kind.Group != object.Role.Group && kind.Kind != "LimitRange" && kind.Kind != "ResourceQuota"
}

// changeOf returns a Change without an action for an object that stays as it is.
func changeOf(step *plan.Step, preview *engine.Preview, word fault.Wording) Change {
	change := Change{Action: actionOf(step), Ref: step.Ref, Note: preview.Clean(noteOf(step, word))}
	change.Gap = preview.CleanName(plan.GapOf(step))
	if change.Action == "" || change.Action == Create || step.Live == nil || step.Intent == nil {
		return change
	}
	differ := differ{clean: preview.Clean, secret: step.Ref.GroupKind() == object.Secret}
	if step.Predicted != nil && change.Action == Update && step.Action != plan.Defer {
		change.Fields = differ.exact(step.Live, step.Predicted)
	} else {
		change.Fields = differ.intended(step.Live, step.Intent, preview.Previous(step.Ref))
	}
	if len(step.Changes) > 0 {
		change.Recreate = replacementOf(step, preview.Clean)
	}
	return change
}

func actionOf(step *plan.Step) Action {
	switch action := step.Effect(); {
	case action == plan.Create:
		return Create
	case action == plan.Update:
		return Update
	case action == plan.Repair && step.Drift.Found():
		return Repair
	case action == plan.Recreate:
		return Recreate
	case action == plan.Reject:
		return Refuse
	default:
		return ""
	}
}

func noteOf(step *plan.Step, word fault.Wording) string {
	switch {
	case step.Action == plan.Reject:
		return fault.Explain(step.Rejection, word)
	case step.Action == plan.Defer:
		return "the server can validate it only once other objects or hooks of this plan are in place"
	case len(step.Givers) > 0 && step.Gap == "":
		return "it is written right after " + object.RefOf(step.Givers[0]).String() + ", which is in its way, has made room"
	case step.Action == plan.Postpone:
		return "it waits for " + step.Postponed.Until
	case step.Overlapped:
		return "until the old pods are gone, temporary policies allow what either version does"
	case step.Action == plan.Await:
		return "it is being deleted, and is made again once it is gone"
	case len(step.KeptPVCs) > 0:
		return "it is scaled down, and its PVCs stay: " + strings.Join(step.KeptPVCs, ", ")
	case step.Drift.Found():
		return "drift: " + step.Drift.String()
	case step.Relabel:
		return "its running pods are relabelled, so that what selects them keeps them"
	default:
		return ""
	}
}

func replacementOf(step *plan.Step, clean func(string) string) *Replacement {
	method := immutable.MethodFor(step.Ref.GroupKind())
	replacement := &Replacement{Method: method.Summary}
	for _, change := range step.Changes {
		change.From, change.To = cleanPair(clean, change.From, change.To)
		replacement.ForcedBy = append(replacement.ForcedBy, change)
	}
	if method.KeepsPods {
		replacement.Gap = plan.GapOfRecreate(step)
		replacement.PodsStayUp = new(replacement.Gap == "")
	}
	return replacement
}
