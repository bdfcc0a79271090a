package plan

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/hook"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// RehearseHooks has the server validate the Jobs and Pods that are yet to run. Only
// a flaw of their own counts: an earlier step may bring whatever else they lack.
func (p *Planner) RehearseHooks(ctx context.Context) error {
	for _, next := range p.Hooks {
		if !hook.IsRun(next.Ref) {
			continue
		}
		intent, err := next.Intent(p.Owner)
		if err != nil {
			return err
		}
		if _, err := p.Client.DryRun().Create(ctx, intent); fault.IsFlaw(err) {
			return fault.Rejected(next.Ref, err)
		}
	}
	return nil
}

// AdmitHooks finds a hook whose name another's object has. The operator
// asks only when the hook's turn has come, as that object may have gone by then.
func (p *Planner) AdmitHooks(ctx context.Context) error {
	for _, next := range p.Hooks {
		live, err := p.Client.Get(ctx, next.Ref)
		if err != nil {
			return fault.Rejected(next.Ref, err)
		}
		intent, err := next.Intent(p.Owner)
		if err == nil {
			_, err = p.AdmitHook(ctx, next.Object, intent, live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// AdmitHook screens a hook's object as a plan does the others, and may add to
// its intent. It returns why the object is to be left as it is, or "".
func (p *Planner) AdmitHook(ctx context.Context, hook manifest.Object, intent, live *unstructured.Unstructured) (left string, err error) {
	isCRD := hook.Ref.GroupKind() == object.CRD
	if isCRD {
		p.signCRD(hook, intent)
	}
	switch {
	case live == nil:
	case isCRD:
		step := &Step{Object: hook, Live: live, Intent: intent, Summary: kube.Summarize(live)}
		err = p.screenCRD(ctx, step)
		left = strings.Join(step.Warnings, "; ")
	case object.OwnerOf(live) != p.Owner:
		err = p.Claim(ctx, live)
	}
	return left, err
}
