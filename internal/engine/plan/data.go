package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// interimIntent begins the intent annotation of an object that has yet to be written as the chart has it.
const interimIntent = object.InterimIntent + "-"

// retainPVCsOnScaleDown has a StatefulSet with whenScaled: Delete retain its PVCs for as long as it has surplus pods.
func retainPVCsOnScaleDown(_ *Goal, plan *Plan) {
	for _, step := range plan.Where((*Step).Writes) {
		step.KeptPVCs, step.Interim = storage.ScaleDown(step.Live, step.Intent, step.pods)
		if step.Interim {
			storage.RetainWhenScaled(step.Intent)
			object.SetAnnotation(step.Intent, object.AnnotationIntent, interimIntent+step.Hash())
		}
	}
}

// ContinuesInterim reports whether the object has been written in its interim form before.
func (s *Step) ContinuesInterim() bool {
	return s.Summary != nil && s.Summary.Intent == interimIntent+s.Hash()
}

// rejectEmptyStarts asks for consent before a workload starts on empty volumes in the place of those with the data.
func rejectEmptyStarts(goal *Goal, plan *Plan) {
	for _, start := range plan.around.Volumes.EmptyStarts() {
		if goal.consents(start.Workload) {
			continue
		}
		for _, step := range plan.Where(func(s *Step) bool { return s.Ref.Key() == start.Workload.Key() && s.Action != Reject }) {
			step.reject(goal.needsConsent(step.Ref, errors.New(describeEmptyStart(start, plan))))
		}
	}
}

func describeEmptyStart(start storage.EmptyStart, plan *Plan) string {
	var ways []string
	if start.Renamed {
		ways = append(ways, "keep the name "+start.Former.Name+" (many charts have the value fullnameOverride)")
	}
	switch {
	case start.SubPath != nil:
		ways = append(ways, fmt.Sprintf("keep the subPath %q, or move the data within the volume before you consent", *start.SubPath))
	case len(start.OldPVCs) == 1:
		ways = append(ways, "have it mount "+start.OldPVCs[0]+" (many charts have the value persistence.existingClaim)")
	case len(start.MissingPVCs) == 0:
		ways = append(ways, "keep its volumeClaimTemplate")
	}
	if len(start.MissingPVCs) > 0 {
		way := "suspend the release, create " + storage.List(start.MissingPVCs) + " with the data (by spec.dataSource or a copy), and resume it"
		if len(plan.Where(func(s *Step) bool {
			return s.Ref.GroupKind() == object.PVC && slices.Contains(start.MissingPVCs, s.Ref.Name)
		})) > 0 {
			way += " with adopt: Unowned"
		}
		ways = append(ways, way)
	}
	return fmt.Sprintf("%s would start without the data of %s, which stays in the PVCs %s. To keep using that, %s",
		start.Workload, start.Former, storage.List(start.OldPVCs), strings.Join(ways, "; or "))
}

// observeVolumes reads what rejectEmptyStarts depends on. That costs no request unless a PVC is no longer mounted.
func (r *Observer) observeVolumes(ctx context.Context, observed []*Observation, around Surroundings) (change storage.Change, err error) {
	for _, o := range observed {
		if r.Chosen && immutable.IsWorkload(o.Ref.GroupKind()) && o.Intent != nil {
			change.Before, change.Written = append(change.Before, r.orPrevious(o.Live, o.Ref)), append(change.Written, o.Intent)
		}
	}
	if len(change.Written) == 0 {
		return change, nil
	}
	for _, child := range r.dropped(observed) {
		if ref := RefOf(child); immutable.IsWorkload(ref.GroupKind()) {
			change.Before = append(change.Before, r.orPrevious(around.find(ref), ref))
		}
	}
	change.After = around.Workloads
	change.PVCs, err = decodeWhere(observed, func(kind schema.GroupKind) bool { return kind == object.PVC })
	if err != nil {
		return change, err
	}
	change.Existing, err = r.existingPVCs(ctx, change.Namespaces())
	return change, err
}

// orPrevious stands in for a workload that is missing, as after a restore. Its PVCs may be there all the same.
func (r *Observer) orPrevious(live *unstructured.Unstructured, ref object.Ref) *unstructured.Unstructured {
	if live != nil {
		return live
	}
	previous := cmp.Or(r.Remembered(), &revision.Revision{}).Object(ref)
	if previous != nil {
		previous.SetNamespace(ref.Namespace)
	}
	return previous
}

func (r *Observer) existingPVCs(ctx context.Context, namespaces []string) (sets.Set[object.Key], error) {
	existing := sets.New[object.Key]()
	for _, namespace := range namespaces {
		pvcs, err := r.Target.Storage().PVCs(ctx, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		for _, pvc := range pvcs {
			existing.Insert(object.NewRef(object.PVC, namespace, pvc.Name).Key())
		}
	}
	return existing, nil
}
