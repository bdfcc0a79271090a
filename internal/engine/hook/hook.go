// Package hook runs a chart's hooks without holding a worker: each call starts
// a hook, or sees how far it is.
package hook

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/health"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Helm's delete policies. The third, before-hook-creation, is what Run always does.
const (
	OnSuccess = "hook-succeeded"
	OnFailure = "hook-failed"
)

const (
	// annotationRun says which event of which revision a hook's object was made for.
	annotationRun = "refit.dev/hook-run"
	goingPoll     = 500 * time.Millisecond
)

// A Job gets its TTL only once its result is recorded, or it could vanish unseen and run twice.
var ttl = fields.Pointer{"spec", "ttlSecondsAfterFinished"}

// Runner runs the hooks of one event.
type Runner struct {
	Client kube.Client
	View   *kube.View
	Owner  object.Owner
	// Event is Helm's name for it, such as pre-upgrade.
	Event string
	// ID differs for each revision and event.
	ID string
	// Admit returns an error unless intent may be written over live, which may be nil, or else why live is left as it is.
	Admit func(ctx context.Context, hook manifest.Object, intent, live *unstructured.Unstructured) (left string, err error)
	// Warn receives what the chart's author should know.
	Warn func(...string)
}

// Run starts a hook if it has not been started. It returns no error once the hook
// has succeeded, and the hook's object as far as it exists.
func (r Runner) Run(ctx context.Context, hook manifest.Hook) (*unstructured.Unstructured, error) {
	live, err := r.read(ctx, hook.Ref)
	if err == nil && !r.started(live) {
		live, err = r.start(ctx, hook, live)
	}
	if err != nil {
		return nil, fault.Rejected(hook.Ref, err)
	}
	return live, r.outcome(hook, live)
}

// outcome waits for Jobs and Pods to finish and for CRDs to be established. Any other object is done once it exists.
func (r Runner) outcome(hook manifest.Hook, live *unstructured.Unstructured) error {
	switch state := health.Of(live); {
	case !IsRun(hook.Ref) && hook.Ref.GroupKind() != object.CRD:
		return nil
	case state.Failed:
		return fault.Stalled(v1alpha1.ReasonHookFailed, "the %s hook %s of %s: %s", r.Event, hook.Ref, hook.Template, state.Awaited)
	case !state.Ready() || (IsRun(hook.Ref) && !state.Finished):
		return fault.Waiting("the %s hook %s to finish", r.Event, hook.Ref)
	default:
		return nil
	}
}

// Clean deletes a finished hook's object if it has the policy, or else lets its TTL run.
func (r Runner) Clean(ctx context.Context, hook manifest.Hook, policy string) (deleted bool, err error) {
	intent, err := r.intent(hook)
	if err != nil {
		return false, err
	}
	_, expires := ttl.Get(intent.Object)
	deletes := slices.Contains(hook.DeletePolicies, policy) && hook.Ref.GroupKind() != object.CRD
	if !deletes && !expires {
		return false, nil
	}
	live, err := r.Client.Get(ctx, hook.Ref)
	switch {
	case err != nil || !r.started(live):
	case deletes:
		err = ssa.Remove(ctx, r.Client, live)
	default:
		if _, given := ttl.Get(live.Object); !given {
			_, err = ssa.Write(ctx, r.Client, intent, live)
		}
	}
	return deletes && err == nil, fault.Rejected(hook.Ref, err)
}

func (r Runner) read(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	// The watch must run before the read, or the hook could finish between them.
	if _, err := r.View.Child(ctx, ref); err != nil {
		return nil, err
	}
	return r.Client.Get(ctx, ref)
}

func (r Runner) started(live *unstructured.Unstructured) bool {
	return live != nil && object.OwnerOf(live) == r.Owner && live.GetAnnotations()[annotationRun] == r.ID
}

// start makes the hook's object. What an earlier run left is deleted if it is a
// Job or Pod, and otherwise updated in place as long as the server lets it be.
func (r Runner) start(ctx context.Context, hook manifest.Hook, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	intent, err := r.intent(hook)
	if err != nil {
		return nil, err
	}
	if left, err := r.Admit(ctx, hook.Object, intent, live); err != nil {
		return nil, err
	} else if left != "" {
		r.warn(hook, left)
		return live, nil
	}
	ttl.Remove(intent.Object)
	if live == nil || (!IsRun(hook.Ref) && live.GetDeletionTimestamp() == nil) {
		result, err := ssa.Write(ctx, r.Client, intent, live)
		for _, path := range result.Unknown {
			r.warn(hook, "the unknown field "+path+" is left out")
		}
		if live == nil || !apierrors.IsInvalid(err) || immutable.Risk(live) != "" || len(immutable.Suspects(live, intent, err)) == 0 {
			return result.Object, err
		}
	}
	if err := ssa.Remove(ctx, r.Client, live); err != nil {
		return nil, err
	}
	return nil, fault.Polling(goingPoll, "the last run of the %s hook %s to go", r.Event, hook.Ref)
}

func (r Runner) warn(hook manifest.Hook, warning string) {
	r.Warn(fmt.Sprintf("%s of %s: %s", hook.Ref, hook.Template, warning))
}

func (r Runner) intent(hook manifest.Hook) (*unstructured.Unstructured, error) {
	intent, err := hook.Intent(r.Owner)
	if err == nil {
		object.SetAnnotation(intent, annotationRun, r.ID)
	}
	return intent, err
}

// IsRun reports whether a hook has finished only once its object has run to its end.
func IsRun(ref object.Ref) bool {
	return ref.GroupKind() == object.Job || ref.GroupKind() == object.Pod
}
