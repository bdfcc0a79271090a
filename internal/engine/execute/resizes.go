package execute

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/handover"
)

// noteResizes warns of the chart's PVCs that are smaller than they ask to be, and brings earlier such warnings up to date.
func noteResizes(ctx context.Context, env *Env, steps []*plan.Step) error {
	for _, step := range steps {
		if step.Ref.GroupKind() != object.PVC || step.Live == nil {
			continue
		}
		pvc, err := object.As[corev1.PersistentVolumeClaim](step.Live)
		if err != nil {
			return err
		}
		env.Status.WarnOfResize(step.Ref, *pvc.Spec.Resources.Requests.Storage(), storage.ResizeState(pvc))
	}
	return followResizes(ctx, env)
}

// noteGrowth warns of a StatefulSet's PVC that has not reached its template's size.
func noteGrowth(env *Env, growth handover.Growth) {
	pvc, size, rejection := growth.PVC, growth.Size, growth.Rejection
	ref, state := object.NewRef(object.PVC, pvc.Namespace, pvc.Name), storage.ResizeState(pvc)
	if rejection != nil {
		state = fmt.Sprintf("it stays at %s until you set its spec.resources.requests.storage to %s, which was rejected: %v",
			pvc.Spec.Resources.Requests.Storage(), &size, rejection)
	}
	env.Status.WarnOfResize(ref, size, state)
}

// followResizes watches the PVCs that the warnings are about, until each has its size.
func followResizes(ctx context.Context, env *Env) error {
	for _, resize := range env.Status.Resizes() {
		live, err := env.Target.View.Input(ctx, resize.PVC)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		if live == nil {
			env.Status.WarnOfResize(resize.PVC, resize.Size, "")
			continue
		}
		pvc, err := object.As[corev1.PersistentVolumeClaim](live)
		if err != nil {
			return err
		}
		if asked := pvc.Spec.Resources.Requests.Storage().Cmp(resize.Size) >= 0; asked {
			env.Status.WarnOfResize(resize.PVC, resize.Size, storage.ResizeState(pvc))
		}
	}
	return nil
}
