package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Inventory is a release's children by their identity.
type Inventory map[object.Key]v1alpha1.Child

// RefOf names a child.
func RefOf(child v1alpha1.Child) object.Ref { return object.Ref(child.ObjectReference) }

// IndexChildren returns the Inventory of a status.
func IndexChildren(children []v1alpha1.Child) Inventory {
	inventory := make(Inventory, len(children))
	for _, child := range children {
		inventory[RefOf(child).Key()] = child
	}
	return inventory
}

// Has reports whether an object is listed.
func (i Inventory) Has(ref object.Ref) bool {
	_, listed := i[ref.Key()]
	return listed
}

// restored is the Applied of a child that a restored revision names, until it has been written or found in order.
const restored = "restored"

// Restored returns a child that a restored revision names. If that is missing, it was not restored, which is no drift.
func Restored(ref object.Ref) v1alpha1.Child {
	return v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(ref), Applied: restored}
}

// IsRestored reports whether a child is still as Restored returned it.
func (i Inventory) IsRestored(ref object.Ref) bool { return i[ref.Key()].Applied == restored }

// These are the Applied of a dropped child that is deleted ahead of the prune, and of one that then had to be put back.
const (
	gaveWay = "gave-way"
	inVain  = "gave-way-in-vain-"
)

// NoteGivingWay must be saved before a dropped child is deleted to make room, so that it can be put back.
func (i Inventory) NoteGivingWay(ref object.Ref) { i.setApplied(ref, gaveWay) }

// GaveWay reports whether NoteGivingWay was called for a child.
func (i Inventory) GaveWay(ref object.Ref) bool { return i[ref.Key()].Applied == gaveWay }

// NotePutBack keeps a child from giving way again in a revision.
func (i Inventory) NotePutBack(live *unstructured.Unstructured, revision int32) {
	ref := object.RefOf(live)
	i[ref.Key()] = v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(ref), UID: string(live.GetUID()), Applied: fmt.Sprint(inVain, revision)}
}

// GaveWayInVain reports whether NotePutBack was called for a child in a revision.
func (i Inventory) GaveWayInVain(ref object.Ref, revision int32) bool {
	return i[ref.Key()].Applied == fmt.Sprint(inVain, revision)
}

func (i Inventory) setApplied(ref object.Ref, applied string) {
	if child, listed := i[ref.Key()]; listed {
		child.Applied = applied
		i[ref.Key()] = child
	}
}

// Sorted returns the children in the order in which they are applied.
func (i Inventory) Sorted() []v1alpha1.Child {
	return slices.SortedFunc(maps.Values(i), func(a, b v1alpha1.Child) int {
		return cmp.Or(cmp.Compare(TierOf(a), TierOf(b)), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace),
			cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
	})
}

// TierOf returns a child's place in the order of dependencies.
func TierOf(child v1alpha1.Child) manifest.Tier { return manifest.TierOf(RefOf(child).GroupKind()) }

// Note brings the inventory up to date with steps. It leaves out an object that has no certain identity, or is somebody else's.
func (i Inventory) Note(steps []*Step, owner object.Owner) {
	for _, step := range steps {
		ranAndGone := step.Action == Keep && step.Summary == nil
		if step.resource != nil && !ranAndGone && (step.Action != Reject || i.Has(step.Ref)) {
			i[step.Ref.Key()] = step.child(owner, i[step.Ref.Key()])
		}
	}
}

func (s *Step) child(owner object.Owner, listed v1alpha1.Child) v1alpha1.Child {
	child := v1alpha1.Child{ObjectReference: v1alpha1.ObjectReference(s.Ref), Replicas: listed.Replicas}
	if s.Action == Keep && s.Summary.Scalable {
		child.Replicas = new(s.Summary.Replicas)
	}
	if s.Summary != nil && s.Summary.Owner == owner {
		child.UID = string(s.Summary.UID)
	}
	switch {
	case s.Action == Leave:
		child.Role = v1alpha1.ChildForeign
	case s.Action != Keep && listed.Applied == restored:
		child.Applied = restored
	case s.Action != Keep && s.Ref.GroupKind() == object.Job:
		child.Applied = listed.Applied // The step may never be run, and the last run must not be repeated then.
	case s.Action != Keep, s.Interim:
	case !s.Summary.Health.Failed && s.rules != "":
		child.Applied = s.rules + rulesSeparator + applied(s.Ref, s.Summary)
	case !s.Summary.Health.Failed:
		child.Applied = applied(s.Ref, s.Summary)
	case s.Ref.GroupKind() == object.Job:
		child.Applied = failedRun + s.Summary.Intent
	}
	return child
}

// applied is what the inventory notes of an object that is as the chart says. A
// Job's spells the intent out, to tell after its deletion that this very one ran.
func applied(ref object.Ref, summary *kube.Summary) string {
	if ref.GroupKind() == object.Job {
		return summary.Fields + "-" + summary.Intent
	}
	return object.Hash(summary.Fields, summary.Intent)
}

// rulesSeparator follows the digest of ignore rules in a child's Applied. Such a
// child is never Intact, so each plan reads it and notices a rule that was removed.
const rulesSeparator = "~"

func splitApplied(recorded string) (rules, applied string) {
	if rules, applied, found := strings.Cut(recorded, rulesSeparator); found {
		return rules, applied
	}
	return "", recorded
}

// Intact reports whether nobody has touched a child's fields since it was listed.
func Intact(listed v1alpha1.Child, summary *kube.Summary, owner object.Owner) bool {
	return summary != nil && summary.Owner == owner && summary.DeletionTimestamp == nil && string(summary.UID) == listed.UID &&
		listed.Applied != "" && listed.Applied == applied(RefOf(listed), summary)
}

// IntactUnder is Intact for a child that was listed under the same ignore rules as the spec has now.
func IntactUnder(spec *v1alpha1.ChartReleaseSpec, listed v1alpha1.Child, summary *kube.Summary, owner object.Owner) bool {
	rules, applied := splitApplied(listed.Applied)
	listed.Applied = applied
	return rules == rulesFor(spec, RefOf(listed)) && Intact(listed, summary, owner)
}
