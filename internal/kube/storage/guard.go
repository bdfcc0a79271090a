package storage

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// maxOwners bounds a chain of owners, which may be a circle.
const maxOwners = 5

// Guard keeps the deletions of one reconcile from costing data. The zero value is ready, and safe for concurrent use.
type Guard struct {
	mu sync.Mutex
	// listings are by namespace.
	listings map[string]listing
}

type listing struct {
	pvcs []*corev1.PersistentVolumeClaim
	err  error
}

// Verdict says what is to become of an object's data if the object is to be deleted.
type Verdict struct {
	// Stays says why the object itself is left in place. It is empty if the object may be deleted.
	Stays string
	// pvcs are those that hang on the object.
	pvcs []*corev1.PersistentVolumeClaim
}

// PVCs names those that outlive the object.
func (v Verdict) PVCs() (names []string) {
	for _, pvc := range v.pvcs {
		names = append(names, pvc.Name)
	}
	return names
}

// Judge only reads.
func (g *Guard) Judge(ctx context.Context, reader Reader, live *unstructured.Unstructured) (Verdict, error) {
	switch kind := live.GroupVersionKind().GroupKind(); {
	case kind == object.CRD:
		return Verdict{Stays: "its objects would be deleted with it"}, nil
	case kind == object.PVC, kind == object.PV:
		return Verdict{Stays: "it holds data"}, nil
	case kind == object.Namespace:
		return judgeNamespace(ctx, reader, live.GetName())
	case kind == object.StatefulSet:
		return judgeStatefulSet(ctx, reader, live)
	case !scheme.Scheme.IsGroupRegistered(kind.Group) && kind != object.APIService:
		return g.judgeCustomResource(ctx, reader, live)
	case live.GetNamespace() == "":
		return Verdict{}, nil
	default:
		pvcs, err := g.list(ctx, reader, live.GetNamespace())
		if apierrors.IsForbidden(err) {
			return Verdict{}, nil // No built-in controller makes such an object the owner of a PVC.
		}
		return Verdict{pvcs: slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool { return !isOwnedBy(pvc, live.GetUID()) })}, err
	}
}

func judgeNamespace(ctx context.Context, reader Reader, name string) (Verdict, error) {
	pvcs, err := reader.PVCs(ctx, name)
	if len(pvcs) == 0 {
		return Verdict{}, err
	}
	return Verdict{Stays: "it contains PVCs"}, nil
}

// judgeStatefulSet lists anew, as the controller changes the owners of PVCs.
func judgeStatefulSet(ctx context.Context, reader Reader, live *unstructured.Unstructured) (Verdict, error) {
	set := setOf(live)
	pvcs, err := reader.PVCs(ctx, set.Namespace)
	if apierrors.IsForbidden(err) && !set.deletesPVCs() {
		err = nil
	}
	return Verdict{pvcs: slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		return !set.hasPVC(pvc.Name) && !isOwnedBy(pvc, set.UID)
	})}, err
}

func (s statefulSet) deletesPVCs() bool {
	return s.policy().WhenDeleted == deletePVCs || s.policy().WhenScaled == deletePVCs
}

// judgeCustomResource leaves one that owns PVCs. Detaching them would not do: its controller may attach or delete them.
func (g *Guard) judgeCustomResource(ctx context.Context, reader Reader, live *unstructured.Unstructured) (Verdict, error) {
	pvcs, unseen := g.list(ctx, reader, live.GetNamespace())
	var verdict Verdict
	for _, pvc := range pvcs {
		descends, err := descendsFrom(ctx, reader, pvc, live.GetUID(), maxOwners)
		if unseen = cmp.Or(unseen, err); descends {
			verdict.pvcs = append(verdict.pvcs, pvc)
		}
	}
	switch {
	case len(verdict.pvcs) > 0:
		verdict.Stays = "these PVCs would be deleted with it: " + List(verdict.PVCs())
	case !apierrors.IsForbidden(unseen):
		return Verdict{}, unseen
	case mentionsStorage(live):
		verdict.Stays = "it may own PVCs, which Refit is not allowed to find out: " + unseen.Error()
	}
	return verdict, nil
}

var storageField = regexp.MustCompile(`(?i)storage|persist|volume|pvc|disk`)

// mentionsStorage guesses from the names of a resource's fields.
func mentionsStorage(live *unstructured.Unstructured) (found bool) {
	fields.Leaves(live.Object["spec"], func(field fields.Pointer, _ any) { found = found || storageField.MatchString(field.String()) })
	return found
}

func descendsFrom(ctx context.Context, reader Reader, obj metav1.Object, ancestor types.UID, depth int) (descends bool, unseen error) {
	if isOwnedBy(obj, ancestor) || depth == 0 {
		return isOwnedBy(obj, ancestor), nil
	}
	for _, reference := range slices.DeleteFunc(slices.Clone(obj.GetOwnerReferences()), isPod) {
		owner, err := reader.get(ctx, object.Ref{APIVersion: reference.APIVersion, Kind: reference.Kind, Namespace: obj.GetNamespace(), Name: reference.Name})
		if owner != nil {
			descends, err = descendsFrom(ctx, reader, owner, ancestor, depth-1)
		}
		if unseen = cmp.Or(unseen, err); descends {
			return true, nil
		}
	}
	return false, unseen
}

// isOwnedBy is false for a pod: the PVC of its ephemeral volume is meant to end with it.
func isOwnedBy(obj metav1.Object, owner types.UID) bool {
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(reference metav1.OwnerReference) bool { return reference.UID == owner && !isPod(reference) })
}

func isPod(reference metav1.OwnerReference) bool {
	return reference.APIVersion == "v1" && reference.Kind == object.Pod.Kind
}

func (g *Guard) list(ctx context.Context, reader Reader, namespace string) ([]*corev1.PersistentVolumeClaim, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.listings == nil {
		g.listings = map[string]listing{}
	}
	found, listed := g.listings[namespace]
	if !listed {
		found.pvcs, found.err = reader.PVCs(ctx, namespace)
		g.listings[namespace] = found
	}
	return slices.Clone(found.pvcs), found.err
}

// List joins the names of PVCs for a message.
func List(pvcs []string) string { return fault.List(pvcs, ", ", 10) }
