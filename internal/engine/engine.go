// Package engine carries a release from its spec to the cluster. It knows
// releases, not custom resources: each kind of resource is an adapter to it.
//
// One pass does two things. advance decides whether the inputs call for a new
// revision, and begins it only if its plan passes. converge then drives the
// current revision as far as it can go without waiting. So bad input never
// stops the running revision from being repaired.
package engine

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Release is what the engine needs to know of a custom resource.
type Release struct {
	Owner       object.Owner
	UID         types.UID
	Generation  int64
	Annotations map[string]string
	Deleting    bool
	Spec        v1alpha1.ChartReleaseSpec
	Status      v1alpha1.ChartReleaseStatus
	// Undecodable says why the resource has no usable Spec, if it has none.
	Undecodable error
	// Catalog serves the chart unless the spec names a repository.
	Catalog *source.Catalog
	// Trusted gives a release without an account the operator's own rights.
	Trusted bool
	// Packaged is set if the operator chooses the chart.
	Packaged *Packaged
}

// Record writes to the custom resource. Each write fails with a conflict if the resource changed since it was read.
type Record interface {
	// Hold makes sure that the resource has the finalizer.
	Hold(context.Context) error
	// Release removes the finalizer.
	Release(context.Context) error
	// Save writes the status, if it differs.
	Save(context.Context, *v1alpha1.ChartReleaseStatus) error
	Event(eventType, reason, message string)
	// Refused says that a change is due and cannot begin. The status does not tell that from a repair that fails.
	Refused()
}

// Engine is shared by all releases. One release must not be reconciled twice at once.
type Engine struct {
	// Name and Version identify the operator in the stamp.
	Name, Version string
	// AllowDowngrade lets the operator work on releases that a newer version stamped.
	AllowDowngrade bool

	Local        *kube.Cluster
	Remotes      *kube.Remotes
	Repositories *source.Repositories
	// RenderUntrusted renders the charts that come from repositories.
	RenderUntrusted revision.RenderFunc
	Revisions       *revision.Cache
	Fleet           *rollout.Fleet

	memories sync.Map // object.Owner → *memory
}

// Reconcile runs one pass. It returns when to run the next if no watch calls for
// it sooner, or zero. An error is a passing one, free of Secret values.
func (e *Engine) Reconcile(ctx context.Context, release Release, record Record) (time.Duration, error) {
	p := e.newPass(release, record)
	defer p.close()
	return p.conclude(ctx, p.run(ctx))
}

// Forget drops all that is kept for a release which is gone, or is no longer this operator's.
func (e *Engine) Forget(owner object.Owner) {
	e.memories.Delete(owner)
	e.unwatch(owner)
}

func (e *Engine) unwatch(owner object.Owner) {
	e.Local.Forget(owner)
	e.Remotes.Forget(owner)
	e.Repositories.Unsubscribe(owner.String())
}
