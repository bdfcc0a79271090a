package plan

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
)

// DryRunHooks has the server validate the Jobs and Pods that are yet to run. Only
// a flaw of their own counts: an earlier step may bring whatever else they lack.
func (r *Observer) DryRunHooks(ctx context.Context) error {
	for _, hook := range r.Hooks {
		if !IsRun(hook.Ref) {
			continue
		}
		intent, err := r.IntentOf(hook.Object)
		if err != nil {
			return err
		}
		if _, err := r.Target.Client.DryRun().Create(ctx, intent); fault.IsFlaw(err) {
			return fault.Rejected(hook.Ref, err)
		}
	}
	return nil
}

// ScreenHooks finds a hook whose name another's object has. The operator
// asks only when the hook's turn has come, as that object may be gone by then.
func (r *Observer) ScreenHooks(ctx context.Context) error {
	for _, hook := range r.Hooks {
		live, err := r.Target.Client.Get(ctx, hook.Ref)
		if err != nil {
			return fault.Rejected(hook.Ref, err)
		}
		intent, err := r.IntentOf(hook.Object)
		if err != nil {
			return err
		}
		if _, err := r.ScreenHook(ctx, hook.Object, intent, live); err != nil {
			return err
		}
	}
	return nil
}

// ScreenHook judges a hook's object as a plan does the others. It returns why live, which may be nil, is left as it is, or "".
func (r *Observer) ScreenHook(ctx context.Context, hook manifest.Object, intent, live *unstructured.Unstructured) (left string, rejection error) {
	if live == nil {
		return "", nil
	}
	o := &Observation{Object: hook}
	r.note(ctx, o, intent, live)
	return r.screen(o)
}
