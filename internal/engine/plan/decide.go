package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Decide makes the plan for a goal from one observation of each of its objects, and one of their surroundings.
func Decide(goal *Goal, observed []*Observation, around Surroundings) *Plan {
	plan := &Plan{Dropped: goal.dropped(observed), around: around}
	for _, o := range observed {
		step := goal.compare(o)
		goal.heedDryRun(step, o.DryRun)
		plan.Steps = append(plan.Steps, step)
	}
	for _, stray := range around.Strays {
		if !slices.ContainsFunc(observed, func(o *Observation) bool { return o.Ref.Key() == stray.Key() }) {
			plan.Dropped = append(plan.Dropped, v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(stray)})
		}
	}
	slices.SortStableFunc(plan.Steps, func(a, b *Step) int { return cmp.Compare(a.Tier(), b.Tier()) })
	for _, relate := range relations {
		relate(goal, plan)
	}
	return plan
}

// dropped lists what is to be pruned. The objects of hooks stay until
// the uninstall: Helm leaves them, and charts rely on that.
func (g *Goal) dropped(observed []*Observation) []v1alpha1.Child {
	wanted := make(map[object.Key]bool, len(observed))
	for _, o := range observed {
		wanted[o.Ref.Key()] = true
	}
	dropped := Inventory{}
	for key, child := range g.Inventory {
		if !wanted[key] && child.Role != v1alpha1.ChildHook {
			dropped[key] = child
		}
	}
	return dropped.Sorted()
}

// compare returns the step that an object needs, before the server has had its say.
func (g *Goal) compare(o *Observation) *Step {
	step := &Step{Object: o.Object, Summary: o.Summary, Live: o.Live, Intent: o.Intent, resource: o.Resource, pods: o.Pods, Givers: o.Givers, Overlapped: o.Overlapped}
	if o.Repeated {
		step.Warnings = []string{"it is rendered twice: the last one wins"}
	}
	switch {
	case o.Unserved != nil && (o.Resource != nil || g.AfterHooks):
		step.Action, step.Rejection = Defer, o.Unserved
	case o.Unserved != nil, o.Unreadable != nil:
		step.reject(cmp.Or(o.Unserved, o.Unreadable))
	case g.staysForeign(o.Ref):
		step.Action = Leave
	case !o.Read:
		step.Action = Keep
	case o.Live == nil && g.hasRun(o):
		g.keepRun(step)
	case o.Live == nil:
		step.Action, step.Drift.Deleted = Create, g.Settled && !g.Inventory.IsRestored(o.Ref)
	default:
		g.comparePresent(step, o)
	}
	return step
}

func (g *Goal) comparePresent(step *Step, o *Observation) {
	left, rejection := g.screen(o)
	terminating := o.Live.GetDeletionTimestamp() != nil
	switch {
	case g.onlyCreates(o):
		step.Action = Leave
	case rejection != nil:
		step.reject(rejection)
	case left != "":
		step.Action, step.Warnings = Leave, append(step.Warnings, left)
	case terminating && g.hasRun(o):
		g.keepRun(step)
	case terminating:
		step.Action = Await
	case g.changes(o):
		step.Action, step.rules = Update, rulesFor(g.Spec, o.Ref)
	default:
		step.Action, step.rules, step.Drift = Keep, rulesFor(g.Spec, o.Ref), o.Drift
		// An ignored field may have kept a value that is ours, but no longer the chart's.
		earlierRules, _ := splitApplied(g.Inventory[o.Ref.Key()].Applied)
		if o.Drift.Unowned || (earlierRules != "" && earlierRules != step.rules) {
			step.Action = Repair
		}
	}
}

// onlyCreates reports whether the spec asks for no more of an object than that it exists.
func (g *Goal) onlyCreates(o *Observation) bool {
	isCreated := o.Template == manifest.TargetNamespace || (g.Spec.CRDs == v1alpha1.CRDsCreate && manifest.InCRDsDirectory(o.Template))
	return isCreated && g.changes(o)
}

// screen says why an object that exists is left as it is, or cannot be written.
func (g *Goal) screen(o *Observation) (left string, rejection error) {
	foreign := o.Summary.Owner != g.Owner && !o.Adoptable
	switch isCRD := o.Ref.GroupKind() == object.CRD; {
	case foreign && isCRD:
		owner, _ := describeOwner(o.Live)
		return "it is left as it is, because it belongs to " + owner, nil
	case foreign:
		return "", ownershipConflict(o.Live)
	case isCRD && g.changes(o):
		return screenCRD(o.Live, o.Intent)
	default:
		return "", nil
	}
}

// changes reports whether the chart's object is another than the release last applied.
func (g *Goal) changes(o *Observation) bool {
	return o.Summary.Owner != g.Owner || o.Summary.Intent != o.Hash()
}

func (g *Goal) staysForeign(ref object.Ref) bool {
	return g.Settled && g.Inventory[ref.Key()].Role == v1alpha1.ChildForeign
}

// rulesFor returns a digest of the ignore rules for an object, or "" if it has none.
func rulesFor(spec *v1alpha1.ChartReleaseSpec, ref object.Ref) string {
	paths := ssa.IgnoredPaths(spec.Drift.Ignore, ref)
	if len(paths) == 0 {
		return ""
	}
	return object.Hash(paths...)
}

func (s *Step) reject(rejection error) { s.Action, s.Rejection = Reject, rejection }

// heedDryRun turns an Update into a Recreate on proof, and rejects what the server does.
func (g *Goal) heedDryRun(step *Step, run DryRun) {
	step.Predicted = run.Predicted
	step.NoteUnknown(run.Unknown)
	rejection := run.Rejection
	if recreation := run.Recreation; recreation != nil {
		step.Action, step.Changes, step.Intent, step.Predicted = Recreate, recreation.Changes, recreation.Successor, nil
		rejection = g.judgeRecreation(step.Live, recreation)
	}
	switch {
	case rejection != nil:
		step.reject(rejection)
	case run.WebhookDown != nil:
		step.AwaitWebhook(run.WebhookDown)
	}
}

// judgeRecreation stalls one that the spec forbids, that needs a consent which the spec lacks, or that would fail.
func (g *Goal) judgeRecreation(live *unstructured.Unstructured, recreation *Recreation) error {
	ref := object.RefOf(live)
	need := fmt.Sprintf("%s must be recreated to change %s", ref, immutable.Describe(recreation.Changes))
	switch risk := immutable.Risk(live); {
	case g.Spec.Recreate.Policy == v1alpha1.RecreateNever:
		return &fault.Stall{Reason: v1alpha1.ReasonRecreateForbidden, Object: ref, Cause: errors.New(need), Remedy: fault.Remedy{Kind: fault.AllowRecreate}}
	case risk != "" && !g.consents(ref):
		return g.needsConsent(ref, fmt.Errorf("%s, and %s", need, risk))
	case fault.ReasonOf(recreation.Obstacle) == v1alpha1.ReasonConsentRequired:
		return g.needsConsent(ref, fmt.Errorf("%s, but %w", need, recreation.Obstacle))
	default:
		return recreation.Obstacle
	}
}

func (g *Goal) needsConsent(ref object.Ref, cause error) error {
	consent := v1alpha1.Consent{Kind: ref.Kind, Name: ref.Name}
	if ref.Namespace != g.Namespace {
		consent.Namespace = ref.Namespace
	}
	return &fault.Stall{Reason: v1alpha1.ReasonConsentRequired, Object: ref, Cause: cause, Remedy: fault.Remedy{Kind: fault.GiveConsent, Consent: consent}}
}

func (g *Goal) consents(ref object.Ref) bool {
	return slices.ContainsFunc(g.Spec.Recreate.Allow, func(consent v1alpha1.Consent) bool {
		return consent.Kind == ref.Kind && consent.Name == ref.Name &&
			(ref.Namespace == "" || ref.Namespace == cmp.Or(consent.Namespace, g.Namespace))
	})
}
