// Package status explains releases as they are: a fleet at a glance, or one release in depth.
package status

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine/rollout"
)

const format = "refit.dev/status.v1"

// Fleet is the output of `refit status` without a name.
type Fleet struct {
	Format   string    `json:"format"`
	Releases []Summary `json:"releases"`
	Rollouts []Rollout `json:"rollouts,omitempty"`
}

// Summary is a release in one line.
type Summary struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Chart     string `json:"chart"`
	// Version is deployed, MovingTo is under way, and Available is newer than both.
	Version   string `json:"version,omitempty"`
	MovingTo  string `json:"movingTo,omitempty"`
	Available string `json:"available,omitempty"`
	// Ready, Reason and Message are those of the Ready condition, unless that is of an earlier spec.
	Ready             metav1.ConditionStatus `json:"ready"`
	Reason            string                 `json:"reason"`
	Message           string                 `json:"message"`
	Stalled           bool                   `json:"stalled,omitempty"`
	Drifted           bool                   `json:"drifted,omitempty"`
	ReconciledVersion string                 `json:"reconciledVersion,omitempty"`
}

// Rollout counts the releases that a new operator or catalog changes.
type Rollout struct {
	ID        string `json:"id"`
	Queued    int    `json:"queued"`
	Running   int    `json:"running"`
	Succeeded int    `json:"succeeded"`
	Failed    int    `json:"failed"`
	Halted    bool   `json:"halted,omitempty"`
}

// reasonPending stands in for the conditions of a spec that no operator has seen.
const reasonPending = "Pending"

// OfFleet sums releases up. It lists the rollouts that are unfinished, or have failures.
func OfFleet(found []*releases.Found) *Fleet {
	all, rollouts := &Fleet{Format: format, Releases: []Summary{}}, map[string]Rollout{}
	for _, release := range found {
		all.Releases = append(all.Releases, summarize(release))
		tally(rollouts, release)
	}
	for _, id := range slices.Sorted(maps.Keys(rollouts)) {
		if counted := rollouts[id]; id != "" && counted.Queued+counted.Running+counted.Failed > 0 {
			counted.ID = id
			all.Rollouts = append(all.Rollouts, counted)
		}
	}
	return all
}

func tally(rollouts map[string]Rollout, release *releases.Found) {
	if id := release.Status.AwaitedRollout; id != "" {
		counted := rollouts[id]
		counted.Queued++
		counted.Halted = counted.Halted || condition(release, v1alpha1.ConditionUpToDate).Reason == v1alpha1.ReasonRolloutHalted
		rollouts[id] = counted
		return
	}
	member := rollout.MemberOf(&release.Spec, &release.Status, release.Annotations)
	counted := rollouts[member.Rollout]
	switch member.Outcome {
	case rollout.Running:
		counted.Running++
	case rollout.Succeeded:
		counted.Succeeded++
	case rollout.Failed:
		counted.Failed++
	default:
	}
	rollouts[member.Rollout] = counted
}

func summarize(release *releases.Found) Summary {
	status, ready := release.Status, condition(release, v1alpha1.ConditionReady)
	summary := Summary{
		Kind: release.Owner.Kind, Namespace: release.Owner.Namespace, Name: release.Owner.Name, Chart: release.Spec.Chart.Name,
		Version: status.ObservedState.Version, Available: status.AvailableVersion, ReconciledVersion: status.ReconciledVersion,
		Ready: cmp.Or(ready.Status, metav1.ConditionUnknown), Reason: ready.Reason, Message: ready.Message,
		Stalled: meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled),
		Drifted: meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionDrifted),
	}
	if len(status.History) > 0 && status.History[0].Chart.Version != summary.Version {
		summary.MovingTo = status.History[0].Chart.Version
	}
	if status.ObservedGeneration != release.Generation {
		summary.Ready, summary.Stalled = metav1.ConditionUnknown, false
		summary.Reason, summary.Message = reasonPending, "no operator has seen the latest spec yet"
	}
	if release.Undecodable != nil {
		summary.Ready, summary.Stalled = metav1.ConditionFalse, true
		summary.Reason, summary.Message = v1alpha1.ReasonInvalidSpec, "the spec cannot be read: "+release.Undecodable.Error()
	}
	return summary
}

func condition(release *releases.Found, conditionType string) metav1.Condition {
	if found := meta.FindStatusCondition(release.Status.Conditions, conditionType); found != nil {
		return *found
	}
	return metav1.Condition{}
}
