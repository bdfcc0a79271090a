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
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/rollout"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/netguard"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

const releasesAtOnce = 4

// Options describe the operator whose work is predicted.
type Options struct {
	Name, Version string
	Catalog       *source.Catalog
	// AllowDowngrade plans releases that a newer version reconciled, which that operator would leave alone.
	AllowDowngrade bool
	// RenderUntrusted renders charts from repositories. The default renders them in this process.
	RenderUntrusted revision.RenderFunc
	// ImageMirrors are those of the operator's --image-mirror.
	ImageMirrors map[string]string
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
		Operator: lifecycle.Operator{Name: options.Name, Version: options.Version, AllowDowngrade: options.AllowDowngrade},
		Local:    local, Remotes: kube.NewRemotes(ctx, &netguard.Guard{}, nil), Repositories: source.NewRepositories(source.Options{}),
		ImageMirrors: options.ImageMirrors, RenderUntrusted: options.RenderUntrusted, Revisions: revision.NewCache(), Fleet: rollout.New(upgrade.Waves{}, func(object.Owner) {}),
	}}, nil
}

// Edits reports what would follow if each of wanted were the whole spec of its release.
func (p *Previewer) Edits(ctx context.Context, wanted ...*v1alpha1.ChartRelease) *Report {
	return each(wanted, func(resource *v1alpha1.ChartRelease) Release { return p.edit(ctx, resource) })
}

// Stored reports what the operator would do to ChartReleases as the cluster has them.
func (p *Previewer) Stored(ctx context.Context, stored ...*release.Release) *Report {
	return each(stored, func(r *release.Release) Release {
		r.Catalog = p.catalog
		return p.plan(ctx, r)
	})
}

func each[T any](all []T, plan func(T) Release) *Report {
	report := &Report{Format: format, Releases: make([]Release, len(all))}
	var group errgroup.Group
	group.SetLimit(releasesAtOnce)
	for i, one := range all {
		group.Go(func() error { report.Releases[i] = plan(one); return nil })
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

func (p *Previewer) releaseOf(resource *v1alpha1.ChartRelease) *release.Release {
	return release.Of(resource, p.catalog)
}

func (p *Previewer) plan(ctx context.Context, r *release.Release) Release {
	if r.Deleting {
		planned := newRelease(r)
		planned.Warnings = []string{"it is being uninstalled, so nothing is planned"}
		return planned
	}
	r.Wording = wordForPlan(r.Wording)
	defer p.engine.Forget(r.Owner)
	preview, err := p.engine.Preview(ctx, r)
	if err != nil {
		return failed(r, "", fmt.Errorf("no plan could be made: %w", err))
	}
	return describe(r, preview)
}

// wordForPlan is word, but for the remedy that is about this binary and not the operator's.
func wordForPlan(word fault.Wording) fault.Wording {
	return func(remedy fault.Remedy) string {
		if remedy.Kind == fault.UseNewerOperator {
			return "Plan with " + remedy.Version + " or later"
		}
		return word(remedy)
	}
}
