// Package plan shows what the operator would do to a release. It runs the
// operator's own engine over a connection that cannot write.
package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

const releasesAtOnce = 4

// Options describe the operator whose work is foreseen.
type Options struct {
	Name, Version string
	Catalog       *source.Catalog
	// AllowDowngrade plans releases that a newer version reconciled, which that operator would refuse.
	AllowDowngrade bool
	// RenderUntrusted renders charts from repositories. The default renders them in this process.
	RenderUntrusted revision.RenderFunc
	// Inputs are Secrets and ConfigMaps that stand in for the cluster's.
	Inputs map[object.Key]*unstructured.Unstructured
}

// Previewer makes reports for the releases of one cluster.
type Previewer struct {
	engine   *engine.Engine
	releases releases.Client
	catalog  *source.Catalog
}

// New connects to the cluster. Connections to remote clusters end with ctx.
func New(ctx context.Context, config *rest.Config, options Options) (*Previewer, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Wrap(readOnly)
	config.Wrap(standIn(options.Inputs))
	client, err := releases.NewClient(config)
	if err != nil {
		return nil, err
	}
	local, err := kube.NewCluster(ctx, config, kube.Options{})
	if err != nil {
		return nil, err
	}
	if err := local.Discover(0); err != nil {
		return nil, err
	}
	if options.RenderUntrusted == nil {
		options.RenderUntrusted = render.Render
	}
	return &Previewer{releases: client, catalog: options.Catalog, engine: &engine.Engine{
		Name: options.Name, Version: options.Version, AllowDowngrade: options.AllowDowngrade,
		Local: local, Remotes: kube.NewRemotes(ctx, &netguard.Guard{}, nil), Repositories: source.NewRepositories(source.Options{}),
		RenderUntrusted: options.RenderUntrusted, Revisions: revision.NewCache(), Fleet: rollout.New(upgrade.Waves{}, func(object.Owner) {}),
	}}, nil
}

// Edits reports what would follow if each of wanted were the whole spec of its release.
func (p *Previewer) Edits(ctx context.Context, wanted ...*v1alpha1.ChartRelease) *Report {
	return each(wanted, func(release *v1alpha1.ChartRelease) Release { return p.edit(ctx, release) })
}

// Stored reports what the operator would do to releases as the cluster has them.
func (p *Previewer) Stored(ctx context.Context, stored ...*v1alpha1.ChartRelease) *Report {
	return each(stored, func(release *v1alpha1.ChartRelease) Release { return p.plan(ctx, p.releaseOf(release)) })
}

func each[T any](all []T, plan func(T) Release) *Report {
	report := &Report{Format: format, Releases: make([]Release, len(all))}
	var group errgroup.Group
	group.SetLimit(releasesAtOnce)
	for i, release := range all {
		group.Go(func() error { report.Releases[i] = plan(release); return nil })
	}
	_ = group.Wait() // Each release reports its own error.
	return report
}

func (p *Previewer) edit(ctx context.Context, wanted *v1alpha1.ChartRelease) Release {
	live, err := p.releases.Get(ctx, wanted.Namespace, wanted.Name)
	if err != nil && !errors.Is(err, releases.ErrNotFound) {
		return failed(p.releaseOf(wanted), "", err)
	}
	edited := overlay(wanted, live)
	switch accepted, err := p.releases.Try(ctx, edited); {
	case err == nil:
		return p.plan(ctx, p.releaseOf(accepted))
	case apierrors.IsConflict(err): // The operator wrote the status in between.
		return p.edit(ctx, wanted)
	case apierrors.IsNotFound(err), apierrors.IsForbidden(err):
		edited.Generation++
		planned := p.plan(ctx, p.releaseOf(edited))
		planned.Warnings = append(planned.Warnings, "the API server could not validate the ChartRelease itself: "+err.Error())
		return planned
	case apierrors.IsInvalid(err):
		return failed(p.releaseOf(wanted), v1alpha1.ReasonInvalidSpec, err)
	default:
		return failed(p.releaseOf(wanted), "", err)
	}
}

// overlay returns live, which may be nil, with the spec and annotations of wanted.
func overlay(wanted, live *v1alpha1.ChartRelease) *v1alpha1.ChartRelease {
	edited := &v1alpha1.ChartRelease{ObjectMeta: metav1.ObjectMeta{Name: wanted.Name, Namespace: wanted.Namespace, Labels: wanted.Labels}}
	annotations := map[string]string{}
	if live != nil {
		edited = live.DeepCopy()
		maps.Copy(annotations, live.Annotations)
	}
	maps.Copy(annotations, wanted.Annotations)
	edited.Spec, edited.Annotations = wanted.Spec, annotations
	return edited
}

func (p *Previewer) releaseOf(resource *v1alpha1.ChartRelease) engine.Release {
	return engine.Release{
		Owner: releases.Owner(resource), UID: resource.UID, Generation: resource.Generation, Annotations: resource.Annotations,
		Deleting: resource.DeletionTimestamp != nil, Spec: resource.Spec, Status: resource.Status, Catalog: p.catalog,
	}
}

func (p *Previewer) plan(ctx context.Context, release engine.Release) Release {
	if release.Deleting {
		planned := newRelease(release)
		planned.Warnings = []string{"it is being uninstalled, so nothing is planned"}
		return planned
	}
	defer p.engine.Forget(release.Owner)
	preview, err := p.engine.Preview(ctx, release)
	if err != nil {
		return failed(release, "", fmt.Errorf("no plan could be made: %w", err))
	}
	return describe(release, preview)
}
