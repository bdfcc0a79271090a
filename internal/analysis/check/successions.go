package check

import (
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/immutable"
	"github.com/refit-operator/refit/internal/recreate/succession"
)

// Succession is an object that the new version drops, and the one that it seems to add in its place.
type Succession struct {
	From object.Ref `json:"from"`
	To   object.Ref `json:"to"`
	// Note says what more than the name is at stake, if anything.
	Note string `json:"note,omitempty"`
}

// successions pairs each dropped object with the added one of its kind that is most like it. All workloads count as one kind.
func successions(old, next *revision.Revision) (found []Succession, err error) {
	dropped, err := missingFrom(next, old)
	if err != nil {
		return nil, err
	}
	added, err := missingFrom(old, next)
	if err != nil {
		return nil, err
	}
	for _, from := range dropped {
		candidates := slices.DeleteFunc(slices.Clone(added), func(to *unstructured.Unstructured) bool { return likeness(from, to) == 0 })
		if len(candidates) == 0 {
			continue
		}
		to := slices.MaxFunc(candidates, func(a, b *unstructured.Unstructured) int { return likeness(from, a) - likeness(from, b) })
		found = append(found, Succession{From: object.RefOf(from), To: object.RefOf(to), Note: noteOn(from, to)})
	}
	return found, nil
}

// missingFrom returns the objects of other that content lacks, as far as they carry traffic or data.
func missingFrom(content, other *revision.Revision) (missing []*unstructured.Unstructured, err error) {
	for _, obj := range other.Objects {
		kind := obj.Ref.GroupKind()
		if _, has := content.Find(obj.Ref); has || (!immutable.IsWorkload(kind) && kind != object.Service && kind != object.PVC) {
			continue
		}
		decoded, err := obj.Decode()
		if err != nil {
			return nil, err
		}
		missing = append(missing, decoded)
	}
	return missing, nil
}

// likeness counts the values that two specs have in the same place. It is 0 for objects of unlike kinds.
func likeness(a, b *unstructured.Unstructured) (count int) {
	workloads := immutable.IsWorkload(a.GroupVersionKind().GroupKind()) && immutable.IsWorkload(b.GroupVersionKind().GroupKind())
	if !workloads && a.GetKind() != b.GetKind() {
		return 0
	}
	if a.GetName() == b.GetName() {
		return math.MaxInt32
	}
	fields.Leaves(a.Object["spec"], func(field fields.Pointer, value any) {
		if other, _ := field.Get(b.Object["spec"]); fields.IsScalar(other) && other == value {
			count++
		}
	})
	return count
}

func noteOn(from, to *unstructured.Unstructured) string {
	switch kind := from.GroupVersionKind().GroupKind(); {
	case kind == object.Service:
		return "clients must use the new name, and get another address"
	case kind == object.PVC:
		return "the new PVC is empty, so Refit asks for consent"
	case storage.LeavesData(from, to):
		return "its pods would start without the old PVCs, so Refit asks for consent"
	case succession.Contention(from, to) != "":
		return "the old pods may have to give way one by one, as " + succession.Contention(from, to)
	default:
		return ""
	}
}
