// Package plan compares a revision with the cluster and decides what to write.
// It writes nothing itself: the controller runs a plan, and the command line shows one.
package plan

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Action is what a Step does.
type Action string

// The actions.
const (
	// Keep is for an object that is as the chart says.
	Keep Action = "keep"
	// Create is for an object that is new, or was deleted.
	Create Action = "create"
	// Update is for an object that the chart changes, or that is adopted.
	Update Action = "update"
	// Repair is for an object that others changed.
	Repair Action = "repair"
	// Recreate is for an object whose immutable field changes.
	Recreate Action = "recreate"
	// Await is for an object that must finish going before it can be made again.
	Await Action = "await"
	// Defer is for an object that cannot be validated until another one exists.
	Defer Action = "defer"
	// Leave is for a CRD that is another's, or newer than the chart's.
	Leave Action = "leave"
	// Refuse is for an object that cannot be written.
	Refuse Action = "refuse"
)

// Step is the decision for one of the chart's objects.
type Step struct {
	manifest.Object
	Action Action
	// Summary describes the object as it is. It is nil if there is none.
	Summary *kube.Summary
	// Live is the object that the decision was made on, if it had to be read.
	Live *unstructured.Unstructured
	// Intent is what to apply.
	Intent *unstructured.Unstructured
	// Predicted is the server's answer to a dry run, if one was made.
	Predicted *unstructured.Unstructured
	// Changes force a Recreate, or would if it were allowed.
	Changes []immutable.Change
	Drift   ssa.Drift
	// Bystander marks a workload whose pods must be relabelled for a Service that changes.
	Bystander bool
	// Prerequisite marks a step that a deferred one may be waiting for.
	Prerequisite bool
	Warnings     []string
	// Refusal says why the action is Refuse, or what a Defer was answered.
	Refusal error

	resource kube.Resource
	// placed is false while the kind is unknown, and with it whether the object has a namespace.
	placed bool
	// rules is a digest of the ignore rules that the decision followed, if any.
	rules string
}

// Tier returns the step's place in the order of dependencies.
func (s *Step) Tier() manifest.Tier { return manifest.TierOf(s.Ref.GroupKind()) }

// Writes reports whether the step changes the cluster.
func (s *Step) Writes() bool {
	return s.Action == Create || s.Action == Update || s.Action == Repair || s.Action == Recreate
}

func (s *Step) refuse(err error) { s.Action, s.Refusal = Refuse, err }

// Plan is what it takes to bring a revision about.
type Plan struct {
	// Steps are in the order of their tiers.
	Steps []*Step
	// Dropped are the children that the revision no longer has.
	Dropped []v1alpha1.Child
	// Denied is a Stall that lists the rights which the release lacks. Steps are then not decided.
	Denied error
}

// Refusal returns a Stall that says why the plan cannot be run, or nil.
func (p *Plan) Refusal() error {
	if p.Denied != nil {
		return p.Denied
	}
	var reason string
	var messages []string
	for _, step := range p.Select(Refuse) {
		if reason == "" {
			reason = fault.ReasonOf(step.Refusal)
		}
		messages = append(messages, step.Refusal.Error())
	}
	if messages == nil {
		return nil
	}
	return fault.Stalled(reason, "%w", errors.New(fault.List(messages, "; ", 5)))
}

// Select returns the steps with one of the actions.
func (p *Plan) Select(actions ...Action) []*Step {
	return p.Where(func(step *Step) bool { return slices.Contains(actions, step.Action) })
}

// Where returns the steps that match.
func (p *Plan) Where(match func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step *Step) bool { return !match(step) })
}

// Child returns the step's entry in the inventory, given the one it had. It is
// false for an object that has no certain identity, or is somebody else's.
func (s *Step) Child(before v1alpha1.Child, owner object.Owner) (v1alpha1.Child, bool) {
	child := v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(s.Ref)}
	if s.Summary != nil && s.Summary.Owner == owner {
		child.UID = string(s.Summary.UID)
	}
	switch {
	case s.Action == Leave:
		child.Role = v1alpha1.ChildForeign
	case s.Action == Keep && s.Summary == nil:
		return before, true // A Job that has run and gone.
	case s.Action == Keep && !s.Summary.Health.Failed:
		if child.Applied = Applied(s.Ref, s.Summary); s.rules != "" {
			child.Applied = s.rules + rulesSeparator + child.Applied
		}
	case s.Action == Keep && s.Ref.GroupKind() == object.Job:
		child.Applied = failedRun + s.Summary.Intent
	}
	return child, s.placed && (s.Action != Refuse || before.Name != "")
}

// Applied is the inventory's record of an object that is as the chart says. A
// Job's spells the intent out, to tell after it has gone that this very one ran.
func Applied(ref object.Ref, summary *kube.Summary) string {
	if ref.GroupKind() == object.Job {
		return summary.Fields + "-" + summary.Intent
	}
	return object.Hash(summary.Fields, summary.Intent)
}

// rulesSeparator follows the digest of ignore rules in a child's record. Such a
// child is never Intact, so each plan reads it and notices a rule that has gone.
const rulesSeparator = "~"

func splitApplied(recorded string) (rules, applied string) {
	if rules, applied, found := strings.Cut(recorded, rulesSeparator); found {
		return rules, applied
	}
	return "", recorded
}

// IntactUnderSameRules is Intact for a caller who knows that the spec has not changed since the child was recorded.
func IntactUnderSameRules(recorded v1alpha1.Child, summary *kube.Summary, owner object.Owner) bool {
	_, recorded.Applied = splitApplied(recorded.Applied)
	return Intact(recorded, summary, owner)
}
