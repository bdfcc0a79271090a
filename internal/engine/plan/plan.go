// Package plan compares a revision with the cluster and decides what to write. It
// writes nothing itself. An Observer first reads and dry-runs all that may matter.
// Decide, a pure function, then gives each object a step, and relates the steps to each other.
package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Goal is what a plan is to bring about, and the rules for that.
type Goal struct {
	Owner object.Owner
	Spec  *v1alpha1.ChartReleaseSpec
	// Namespace is the target namespace.
	Namespace    string
	ChartVersion string
	// Number is the revision's.
	Number  int32
	Objects []manifest.Object
	// Hooks are those still to run, each in its namespace. Their permissions are checked with the rest.
	Hooks     []manifest.Hook
	Inventory Inventory
	// Journal is the handover under way. It may be empty, but not nil.
	Journal *handover.Journal

	// Settled is true once work on the revision has ended: any difference is drift.
	Settled bool
	// Upgrading has the server validate new objects too, as old ones are at stake.
	Upgrading bool
	// Chosen is true while a revision replaces another by somebody's choice, and not as an automatic rollback. Only then may a change risk data.
	Chosen bool
	// AfterAbandoned is true if the previous revision was given up half-way, so that a change from it may be a revert.
	AfterAbandoned bool
	// Thorough has it look for flaws in the objects of an install too.
	Thorough bool
	// AfterHooks is true if hooks run first, and may make what an object needs.
	AfterHooks bool
}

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
	// Await is for an object whose deletion must end before it can be made again.
	Await Action = "await"
	// Defer is for an object that cannot be validated until another one exists.
	Defer Action = "defer"
	// Postpone is for a write that must wait for something that other steps bring about.
	Postpone Action = "postpone"
	// Leave is for a CRD that is another's, or newer than the chart's.
	Leave Action = "leave"
	// Reject is for an object that cannot be written.
	Reject Action = "reject"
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
	// Relabel marks a workload whose pods must be relabelled for a Service that changes.
	Relabel bool
	// Prerequisite marks a step that a deferred one may be waiting for.
	Prerequisite bool
	// Postponed says what the step waits for, if its action is Postpone.
	Postponed Postponement
	// Givers have something that only one object can have, and are deleted or changed first.
	Givers []*unstructured.Unstructured
	// Switches marks a Service or a route that leaves pods which are then deleted.
	Switches bool
	// Overlapped marks a NetworkPolicy that temporary ones stand beside.
	Overlapped bool
	// Gap says why some requests will be lost, if they will.
	Gap string
	// Interim marks a StatefulSet that is written with the policy to retain PVCs, and is written again once it has scaled down.
	Interim bool
	// KeptPVCs are those that it would otherwise delete.
	KeptPVCs []string
	Warnings []string
	// Rejection says why the action is Reject, or what a Defer was answered.
	Rejection error

	// resource is nil while the kind is unknown, and with it whether the object has a namespace.
	resource *kube.Resource
	// rules is a digest of the ignore rules that the decision followed, if any.
	rules string
	// pods are the Observation's.
	pods []int
}

// Tier returns the step's place in the order of dependencies.
func (s *Step) Tier() manifest.Tier {
	if handover.IsOverlap(s.Ref) {
		return manifest.TierPrerequisites // It must be in force before the policy changes.
	}
	return manifest.TierOf(s.Ref.GroupKind())
}

// Postponement is why a write has to wait.
type Postponement struct {
	// Action is the one that it waits with.
	Action Action
	// Until completes the words "waiting for".
	Until string
	// Blocked is true if the release's own webhook is down. Otherwise it waits for pods, and the old object serves meanwhile.
	Blocked bool
}

// Postpone keeps a step from being run in this reconcile.
func (s *Step) Postpone(until string, blocked bool) {
	s.Action, s.Postponed = Postpone, Postponement{Action: s.Action, Until: until, Blocked: blocked}
}

// Writes reports whether the step changes the cluster.
func (s *Step) Writes() bool {
	return s.Action == Create || s.Action == Update || s.Action == Repair || s.Action == Recreate
}

// HandsOver reports whether the step needs a place in the handover's journal.
func (s *Step) HandsOver() bool { return s.Action == Recreate || s.Relabel }

// NoteUnknown warns of fields that the server does not know.
func (s *Step) NoteUnknown(paths []string) {
	for _, path := range paths {
		s.Warnings = append(s.Warnings, "the unknown field "+path+" is left out")
	}
}

// Plan is what it takes to bring a revision about.
type Plan struct {
	// Steps are in the order of their tiers.
	Steps []*Step
	// Dropped are the children that the revision no longer has.
	Dropped []v1alpha1.Child
	// Denied is a Stall that lists the permissions which the release lacks. The plan may then have no steps.
	Denied error
	// Superseded are those of Dropped that must not stay beside their successors, and are deleted once those are written.
	Superseded []v1alpha1.Child

	around Surroundings
}

// Rejection returns a Stall that says why the plan cannot be run, or nil.
func (p *Plan) Rejection() error {
	if p.Denied != nil {
		return p.Denied
	}
	var rejections []error
	for _, step := range p.Select(Reject) {
		rejections = append(rejections, step.Rejection)
	}
	return fault.JoinStalls(rejections...)
}

// stepFor returns the step of one of the chart's objects.
func (p *Plan) stepFor(obj *unstructured.Unstructured) *Step {
	key := object.RefOf(obj).Key()
	return p.Steps[slices.IndexFunc(p.Steps, func(step *Step) bool { return step.Ref.Key() == key })]
}

// Select returns the steps with one of the actions.
func (p *Plan) Select(actions ...Action) []*Step {
	return p.Where(func(step *Step) bool { return slices.Contains(actions, step.Action) })
}

// Where returns the steps that match.
func (p *Plan) Where(match func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(p.Steps), func(step *Step) bool { return !match(step) })
}
