package execute

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Helm's delete policies. The third, before-hook-creation, is what run always does.
const (
	onSuccess = "hook-succeeded"
	onFailure = "hook-failed"
)

const (
	// annotationRun says which event of which revision a hook's object was made for.
	annotationRun = "refit.dev/hook-run"
	// annotationEarly marks one that was made before the revision's objects were ready.
	annotationEarly = "refit.dev/hook-early"
)

// A Job gets its TTL only once its result is recorded, or it could vanish unseen and run twice.
var ttl = fields.Pointer{"spec", "ttlSecondsAfterFinished"}

// hookRunner runs the hooks of one event without holding a worker: each call starts a hook, or sees how far it is.
type hookRunner struct {
	*plan.Observer
	env *Env
	// event is Helm's name for it, such as pre-upgrade.
	event string
	// id differs for each revision and event.
	id string
	// early is the revision's.
	early v1alpha1.EarlyHooks
}

// run starts a hook if it has not been started. It returns no error once the hook
// has succeeded, and the hook's object as far as it exists.
func (r hookRunner) run(ctx context.Context, hook manifest.Hook) (*unstructured.Unstructured, error) {
	live, err := r.read(ctx, hook.Ref)
	if err == nil && (!r.started(live) || r.failedEarly(live)) {
		live, err = r.start(ctx, hook, live)
	}
	if err != nil {
		return nil, fault.Rejected(hook.Ref, err)
	}
	return live, r.outcome(hook, live)
}

// outcome waits for Jobs and Pods to finish and for CRDs to be established. Any other object is done once it exists.
func (r hookRunner) outcome(hook manifest.Hook, live *unstructured.Unstructured) error {
	switch state := health.Of(live); {
	case !plan.IsRun(hook.Ref) && hook.Ref.GroupKind() != object.CRD:
		return nil
	case state.Failed:
		return fault.Stalled(v1alpha1.ReasonHookFailed, "the %s hook %s of %s: %s", r.event, hook.Ref, hook.Template, state.Awaited)
	case !state.Ready() || (plan.IsRun(hook.Ref) && !state.Finished):
		return fault.Waiting("the %s hook %s to finish", r.event, hook.Ref)
	default:
		return nil
	}
}

// cleanUp deletes a finished hook's object if it has the policy, or else lets its TTL run.
func (r hookRunner) cleanUp(ctx context.Context, hook manifest.Hook, policy string) (deleted bool, err error) {
	intent, err := r.intent(hook)
	if err != nil {
		return false, err
	}
	_, expires := ttl.Get(intent.Object)
	deletes := slices.Contains(hook.DeletePolicies, policy) && hook.Ref.GroupKind() != object.CRD
	if !deletes && !expires {
		return false, nil
	}
	live, err := r.Target.Client.Get(ctx, hook.Ref)
	switch {
	case err != nil || !r.started(live):
	case deletes:
		deletes, err = r.remove(ctx, hook, live)
	default:
		if _, given := ttl.Get(live.Object); !given {
			_, err = ssa.Write(ctx, r.Target.Client, intent, live)
		}
	}
	return deletes && err == nil, fault.Rejected(hook.Ref, err)
}

// remove deletes a hook's object, unless that holds data.
func (r hookRunner) remove(ctx context.Context, hook manifest.Hook, live *unstructured.Unstructured) (deleted bool, err error) {
	verdict, err := r.env.judge(ctx, live)
	if err != nil {
		return false, err
	}
	if verdict.Stays != "" {
		r.env.Status.WarnAbout(hook.Object, "it is left in place because "+verdict.Stays)
	}
	return verdict.Stays == "", verdict.Delete(ctx, r.Target.Client, live, r.Owner, metav1.DeletePropagationBackground)
}

func (r hookRunner) read(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	// The watch must run before the read, or the hook could finish between them.
	if _, err := r.Target.View.Child(ctx, ref); err != nil {
		return nil, err
	}
	return r.Target.Client.Get(ctx, ref)
}

func (r hookRunner) started(live *unstructured.Unstructured) bool {
	return live != nil && object.OwnerOf(live) == r.Owner && live.GetAnnotations()[annotationRun] == r.id
}

func (r hookRunner) failedEarly(live *unstructured.Unstructured) bool {
	return r.early == v1alpha1.EarlyHooksFailed && live.GetAnnotations()[annotationEarly] != "" && (health.Of(live).Failed || live.GetDeletionTimestamp() != nil)
}

// start makes the hook's object. What an earlier run left is deleted if it is a
// Job or Pod, and otherwise updated in place as long as the server lets it be.
func (r hookRunner) start(ctx context.Context, hook manifest.Hook, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	intent, err := r.intent(hook)
	if err != nil {
		return nil, err
	}
	left, err := r.ScreenHook(ctx, hook.Object, intent, live)
	if err != nil {
		return nil, err
	}
	if left != "" {
		r.env.Status.WarnAbout(hook.Object, left)
		return live, nil
	}
	ttl.Remove(intent.Object)
	if live == nil || (!plan.IsRun(hook.Ref) && live.GetDeletionTimestamp() == nil) {
		result, err := ssa.Write(ctx, r.Target.Client, intent, live)
		for _, path := range result.Unknown {
			r.env.Status.WarnAbout(hook.Object, "the unknown field "+path+" is left out")
		}
		if live == nil || !apierrors.IsInvalid(err) || immutable.Risk(live) != "" || len(immutable.Suspects(live, intent, err)) == 0 {
			return result.Object, err
		}
	}
	if _, err := r.remove(ctx, hook, live); err != nil {
		return nil, err
	}
	return nil, fault.Polling(deletionPoll, "the last run of the %s hook %s to be deleted", r.event, hook.Ref)
}

func (r hookRunner) intent(hook manifest.Hook) (*unstructured.Unstructured, error) {
	intent, err := r.IntentOf(hook.Object)
	if err != nil {
		return nil, err
	}
	object.SetAnnotation(intent, annotationRun, r.id)
	if r.early == v1alpha1.EarlyHooksStarted {
		object.SetAnnotation(intent, annotationEarly, "true")
	}
	return intent, nil
}
