package execute

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// routingLag is how long proxies are given to stop sending requests to a terminating pod.
const routingLag = 10 * time.Second

// awaitOldPods returns a Wait while a pod that a revision has replaced may answer in its place. A workload is ready before that ends.
func (e *Env) awaitOldPods(ctx context.Context, entry *v1alpha1.Revision) error {
	for _, child := range childrenWhere(e.Status.Next.Inventory, immutable.IsWorkload) {
		if child.Role != "" {
			continue
		}
		pods, err := e.podsOf(ctx, child)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, pod := range pods {
			if mayStillAnswer(pod, entry.StartedAt.Time, time.Now()) {
				return fault.Polling(time.Second, "the old pod %s to get no more requests, before the tests", pod.Name)
			}
		}
	}
	return nil
}

func (e *Env) podsOf(ctx context.Context, workload v1alpha1.Child) ([]*corev1.Pod, error) {
	live, err := e.Target.Client.Get(ctx, plan.RefOf(workload))
	if live == nil {
		return nil, err
	}
	return handover.PodsOf(ctx, e.Target.Client, live)
}

// mayStillAnswer is true for a pod from before a revision began that has only just been deleted.
func mayStillAnswer(pod *corev1.Pod, began, now time.Time) bool {
	if pod.DeletionTimestamp == nil || pod.CreationTimestamp.After(began) {
		return false
	}
	grace := time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second
	return now.Before(pod.DeletionTimestamp.Add(routingLag - grace))
}
