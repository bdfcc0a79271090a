package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

const (
	// maxPatience is how long objects must stand still before they are taken to wait for a hook, or to be on a sick node.
	maxPatience = 30 * time.Second
	// unwatchedPoll is for a webhook that is down, and for a scale-down, neither of which changes a child for sure.
	unwatchedPoll = time.Second
)

type awaitedObject struct {
	ref object.Ref
	health.Health
}

func (o awaitedObject) String() string { return o.ref.String() + " (" + o.Awaited + ")" }

// standstill says since when a revision has waited for just the same.
type standstill struct {
	revision int32
	awaited  string
	since    time.Time
}

func awaiting(after time.Duration, objects []awaitedObject) error {
	if len(objects) == 0 {
		return nil
	}
	texts := make([]string, len(objects))
	for i, obj := range objects {
		texts[i] = obj.String()
	}
	return fault.Polling(after, "%s", fault.List(texts, ", ", 5))
}

// healthRules returns the spec's, by kind.
func (e *Env) healthRules() (map[schema.GroupKind]health.Rule, error) {
	if e.rules != nil {
		return e.rules, nil
	}
	rules := map[schema.GroupKind]health.Rule{}
	for _, check := range e.Release.Spec.Readiness.HealthCheckExprs {
		rule, err := health.NewRule(check)
		if err != nil {
			return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "the rule for %s in readiness.healthCheckExprs is not CEL: %w. Correct it", check.Kind, err)
		}
		rules[schema.FromAPIVersionAndKind(check.APIVersion, check.Kind).GroupKind()] = rule
	}
	e.rules = rules
	return rules, nil
}

// healthOf reads a child as the spec says to.
func (e *Env) healthOf(ctx context.Context, ref object.Ref, summary *kube.Summary) (health.Health, error) {
	rules, err := e.healthRules()
	rule := rules[ref.GroupKind()]
	switch {
	case err != nil, !plan.Awaits(&e.Release.Spec, ref):
		return health.Health{}, err
	case rule == nil:
		return summary.Health, nil
	}
	live, err := e.Target.View.Input(ctx, ref) // A summary lacks the fields that a rule reads.
	if live == nil || object.IsNewer(summary.ResourceVersion, live.GetResourceVersion()) {
		return health.Health{Awaited: "it has just been written"}, fault.Rejected(ref, err)
	}
	return rule.Of(live), nil
}

// unready lists what is not ready or not yet written, and says when to look again if no watch will tell.
func (e *Env) unready(ctx context.Context, steps []*plan.Step) (awaited []awaitedObject, after time.Duration, err error) {
	for _, step := range steps {
		var state health.Health
		switch {
		case step.Action == plan.Postpone:
			state.Awaited, after = "it waits for "+step.Postponed.Until, unwatchedPoll
		case step.Interim && step.Action == plan.Keep:
			state.Awaited, after = "it scales down, and keeps its PVCs", unwatchedPoll
		case step.Summary != nil && step.Action != plan.Leave:
			state, err = e.healthOf(ctx, step.Ref, step.Summary)
		}
		if err != nil {
			return nil, 0, err
		}
		if !state.Ready() {
			awaited = append(awaited, awaitedObject{step.Ref, state})
		}
	}
	return awaited, after, nil
}

// awaitReadiness returns a Wait that names the objects which are not ready. stuck is true if they may be waiting for the revision's post hooks.
func (a *applier) awaitReadiness(ctx context.Context, entry *v1alpha1.Revision, steps []*plan.Step) (stuck bool, err error) {
	awaited, after, err := a.unready(ctx, steps)
	if err != nil || len(awaited) == 0 {
		return false, err
	}
	tolerable := !slices.ContainsFunc(awaited, func(obj awaitedObject) bool { return !obj.Tolerable })
	hooksAhead := entry.Phase == v1alpha1.PhaseApplying && entry.EarlyHooks == "" &&
		!slices.ContainsFunc(steps, func(step *plan.Step) bool { return step.Postponed.Blocked })
	switch left := a.patienceLeft(entry, awaited); {
	case tolerable && (left <= 0 || !lifecycle.UnderWay(entry)):
		return false, nil
	case (tolerable || hooksAhead) && left > 0:
		return false, awaiting(cmp.Or(after, left), awaited)
	case hooksAhead:
		stuck, err = a.mayAwaitHooks(ctx, awaited)
		return stuck, fault.Worst(err, awaiting(cmp.Or(after, maxPatience), awaited))
	default:
		return false, awaiting(after, awaited)
	}
}

func (a *applier) patienceLeft(entry *v1alpha1.Revision, awaited []awaitedObject) time.Duration {
	if last, now := &a.Memory.standstill, fmt.Sprint(awaited); last.revision != entry.Number || last.awaited != now {
		*last = standstill{revision: entry.Number, awaited: now, since: time.Now()}
	}
	return min(maxPatience, a.Release.Timeout()/2) - time.Since(a.Memory.standstill.since)
}

// mayAwaitHooks is false if a pod has no node or no image, which no hook will cure.
func (a *applier) mayAwaitHooks(ctx context.Context, awaited []awaitedObject) (bool, error) {
	for _, obj := range awaited {
		if !immutable.IsWorkload(obj.ref.GroupKind()) {
			continue
		}
		live, err := a.Target.Client.Get(ctx, obj.ref)
		if live == nil {
			return false, err
		}
		pods, err := handover.PodsOf(ctx, a.Target.Client, live)
		if (err != nil && !apierrors.IsForbidden(err)) || slices.ContainsFunc(pods, cannotStart) {
			return false, err
		}
	}
	return true, nil
}

// cannotStart is false for a pod that is unschedulable for want of a PVC, which a hook may make.
func cannotStart(pod *corev1.Pod) bool {
	lacksImage := slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(container corev1.ContainerStatus) bool {
		return container.State.Waiting != nil && strings.Contains(container.State.Waiting.Reason, "Image")
	})
	hasPVC := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.PersistentVolumeClaim != nil })
	return lacksImage || (pod.Spec.NodeName == "" && !hasPVC)
}
