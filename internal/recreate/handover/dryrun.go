package handover

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// DryRun has the server validate the writes that follow a workload's deletion.
// An admission policy that rejected them then would strand its pods.
func DryRun(ctx context.Context, client kube.Client, live, next *unstructured.Unstructured) error {
	m := &mover{Move: &Move{Ref: object.RefOf(live), Old: live}, next: next}
	if !immutable.IsWorkload(m.Ref.GroupKind()) {
		return nil
	}
	h := &Handover{Client: client.DryRun()}
	err := fault.Rejected(m.Ref, h.read(ctx, m))
	if err == nil {
		err = fault.Worst(h.dryRunRelabel(ctx, m), h.dryRunStandIn(ctx, m))
	}
	// Missing permissions are listed together, by Permissions.
	if err == nil || fault.ReasonOf(err) == v1alpha1.ReasonPermissionDenied {
		return nil
	}
	return fmt.Errorf("the pods of %s cannot be handed over: %w", m.Ref, err)
}

func (h *Handover) dryRunRelabel(ctx context.Context, m *mover) error {
	i := slices.IndexFunc(m.pods, isReady)
	if i < 0 {
		return nil
	}
	ref, changes := m.ref(object.Pod, m.pods[i].Name), m.changesFor(m.pods[i])
	changes[LabelHandover] = new(m.mark())
	_, err := patchDependent(ctx, h.Client, ref, m.pods[i], kube.Patch{Metadata: kube.PatchMetadata{Labels: changes}})
	return fault.Rejected(ref, err)
}

func (h *Handover) dryRunStandIn(ctx context.Context, m *mover) error {
	i := slices.IndexFunc(m.replicaSets, func(set *appsv1.ReplicaSet) bool { return *set.Spec.Replicas > 0 })
	if i < 0 {
		return nil
	}
	if err := h.createReplicaSet(ctx, m, m.standInFor(recordFor(m.replicaSets[i]))); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
