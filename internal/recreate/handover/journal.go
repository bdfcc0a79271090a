package handover

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Journal remembers what a handover deletes, before it does. It holds only the
// past: the target is read from the chart on every reconcile, so a handover follows
// a revert or a third version from any point. It is a stored format.
type Journal struct {
	// Salt keeps the journal's digest from revealing its content.
	Salt  string  `json:"salt"`
	Moves []*Move `json:"moves"`
}

// Move is one object that takes part.
type Move struct {
	Ref object.Ref `json:"ref"`
	// Changes is empty for a workload that is not recreated, but whose pods
	// need new labels because a Service that selects them changes.
	Changes []immutable.Change `json:"changes,omitempty"`
	// Old is the object before the handover.
	Old *unstructured.Unstructured `json:"old"`
	// Revisions are the ControllerRevisions that Old owned.
	Revisions []types.UID `json:"revisions,omitempty"`
	// ReplicaSets are those of Old that had pods.
	ReplicaSets []ReplicaSet `json:"replicaSets,omitempty"`
	// Contested is true if another Deployment would adopt those if they ever had no owner.
	Contested bool `json:"contested,omitempty"`
	// Recovered is true if the move was inferred from the pods that were left. Old is then not what ran, but a description of those.
	Recovered bool `json:"recovered,omitempty"`
}

// ReplicaSet is what is needed to make a stand-in for one.
type ReplicaSet struct {
	UID             types.UID              `json:"uid"`
	Annotations     map[string]string      `json:"annotations,omitempty"`
	Replicas        int32                  `json:"replicas"`
	MinReadySeconds int32                  `json:"minReadySeconds,omitempty"`
	Template        corev1.PodTemplateSpec `json:"template"`
}

// Enlist records live as it is now, and reports whether that changed the journal.
func (j *Journal) Enlist(live *unstructured.Unstructured, changes []immutable.Change) bool {
	next := &Move{Ref: object.RefOf(live), Changes: changes, Old: snapshot(live)}
	known := j.move(next.Ref.Key())
	switch {
	case known == nil:
		j.Moves = append(j.Moves, next)
	case len(changes) == 0:
		return false // What the journal has is older, and still to be cleared up.
	case known.Old.GetUID() != live.GetUID():
		*known = *next
	case kube.Equivalent(known.Old, next.Old) && slices.Equal(known.Changes, changes):
		return false // Others' labels and annotations may change at any rate. They are recorded when it is deleted.
	default:
		known.Old, known.Changes = next.Old, changes
	}
	return true
}

// Has reports whether an object takes part.
func (j *Journal) Has(key object.Key) bool { return j.move(key) != nil }

// Records reports whether the journal holds this very object, and not one that it replaced.
func (j *Journal) Records(live *unstructured.Unstructured) bool {
	move := j.move(object.RefOf(live).Key())
	return move != nil && move.Old.GetUID() == live.GetUID()
}

// Predecessor returns the object that a handover deleted under key, or nil.
func (j *Journal) Predecessor(key object.Key) *unstructured.Unstructured {
	if move := j.move(key); move != nil && len(move.Changes) > 0 {
		return move.Old
	}
	return nil
}

func (j *Journal) move(key object.Key) *Move {
	if i := slices.IndexFunc(j.Moves, func(m *Move) bool { return m.Ref.Key() == key }); i >= 0 {
		return j.Moves[i]
	}
	return nil
}

// snapshot leaves out what changes without anybody editing the object.
func snapshot(live *unstructured.Unstructured) *unstructured.Unstructured {
	old := live.DeepCopy()
	delete(old.Object, "status")
	old.SetResourceVersion("")
	old.SetManagedFields(slices.DeleteFunc(old.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status"
	}))
	return old
}
