package engine

import (
	"context"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/hook"
	"github.com/refit-operator/refit/internal/revision"
)

// rehearseHooks has the server validate the Jobs and Pods that a revision has yet to
// run. Only a flaw of their own counts: an earlier step may bring whatever else they lack.
func (p *pass) rehearseHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	for _, next := range hooksAhead(record, content) {
		if next.Ref = p.place(next.Ref); !hook.IsRun(next.Ref) {
			continue
		}
		intent, err := next.Intent(p.Owner)
		if err != nil {
			return err
		}
		if _, err := p.client.DryRun().Create(ctx, intent); fault.IsFlaw(err) {
			return fault.Refused(next.Ref, err)
		}
	}
	return nil
}

// admitHooks finds a hook whose name another's object has. The operator
// asks only when the hook's turn has come, as that object may have gone by then.
func (p *pass) admitHooks(ctx context.Context, record *v1alpha1.Revision, content *revision.Revision) error {
	runner, _ := p.hookRunner(record, content, "pre")
	for _, next := range hooksAhead(record, content) {
		next.Ref = p.place(next.Ref)
		live, err := p.client.Get(ctx, next.Ref)
		if err != nil {
			return fault.Refused(next.Ref, err)
		}
		intent, err := next.Intent(p.Owner)
		if err == nil {
			_, err = runner.Admit(ctx, next.Object, intent, live)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
