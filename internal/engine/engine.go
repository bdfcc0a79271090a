// Package engine carries a release from its spec to the cluster. It knows
// releases, not custom resources: each kind of resource is an adapter to it.
//
// This package is the loop: it asks the lifecycle for the next action, has
// resolve or execute carry that out, and at the end saves the lifecycle's summary.
package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/dependency"
	"github.com/refit-operator/refit/internal/engine/execute"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/engine/status"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Engine is shared by all releases. One release must not be reconciled twice at once.
type Engine struct {
	lifecycle.Operator

	Local        *kube.Cluster
	Remotes      *kube.Remotes
	Repositories *source.Repositories
	// RenderUntrusted renders the charts that come from repositories.
	RenderUntrusted revision.RenderFunc
	Revisions       *revision.Cache
	Fleet           *rollout.Fleet
	Metrics         status.Metrics
	Dependencies    dependency.Graph
	// DefaultWindows are for the releases that have none.
	DefaultWindows []v1alpha1.Window
	// ImageMirrors are the Mirrors of every release's images.
	ImageMirrors map[string]string

	memories sync.Map // object.Owner → *memory
}

// Reconcile returns when to requeue the release if no watch enqueues it sooner, or zero.
// An error is transient, and free of Secret values.
func (e *Engine) Reconcile(ctx context.Context, r *release.Release, resource status.Resource) (time.Duration, error) {
	if err := e.noteKindDeleted(ctx, r); err != nil {
		return 0, err
	}
	rec := e.newReconcile(r, resource)
	defer rec.resolver.Close()
	rec.verdict = rec.memory.backoff.consult(ctx, time.Now())
	ctx, meter := kube.WithMeter(ctx)
	facts, repeated := lifecycle.Start(rec.gather()), false
	if r.Requeued && rec.verdict == leaveAlone {
		facts, repeated = rec.repeat(facts)
	}
	if !repeated {
		facts = rec.run(ctx, facts, operate{rec, execute.NewExecutor(rec.env)})
	}
	summary := lifecycle.Summarize(facts)
	if summary.Gone {
		e.Forget(r.Owner)
		return 0, nil
	}
	if summary.Save {
		summary = rec.save(ctx, facts, summary)
	}
	rec.leave(facts, summary)
	after := rec.memory.backoff.note(rec.refresh(facts), rec.verdict, meter, rec.probe, summary.RequeueAfter)
	if summary.Error != "" {
		return 0, errors.New(summary.Error)
	}
	return after, nil
}

// noteKindDeleted tells a release that is deleted with its CRD from one that somebody asked to uninstall.
func (e *Engine) noteKindDeleted(ctx context.Context, r *release.Release) (err error) {
	if r.Deleting && !lifecycle.Uninstalling(lifecycle.History(r.Status.History).Latest()) {
		r.KindDeleted, err = e.Local.IsDeletedWithCRD(ctx, schema.GroupKind{Group: r.Owner.Group, Kind: r.Owner.Kind}, r.DeletedAt)
	}
	return err
}

// Forget drops all that is kept for a release which is gone, or is no longer this operator's.
func (e *Engine) Forget(owner object.Owner) {
	e.memories.Delete(owner)
	e.Fleet.Withdraw(owner)
	e.unwatch(owner)
}

func (e *Engine) unwatch(owner object.Owner) {
	e.Local.Forget(owner)
	e.Remotes.Forget(owner)
	e.Repositories.Unsubscribe(owner.String())
}
