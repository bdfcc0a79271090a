package resolve

import (
	"context"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// base is what runs now, and so what a new rendering is compared with: the
// current revision, or a Helm release. It is zero for an install.
type base struct {
	number                         int
	upgrade                        bool
	chartName, version, appVersion string
	// finished is true if it ran to its end, hooks included.
	finished bool

	// At most one of these is set. entry's content is loaded only when it is needed.
	entry *v1alpha1.Revision
	helm  *helmstorage.Release
}

func baseInHistory(history lifecycle.History) base {
	entry := history.Current()
	if entry == nil {
		return base{}
	}
	return base{
		number: int(entry.Number), upgrade: entry.Operation != v1alpha1.OperationInstall, entry: entry,
		chartName: entry.ChartName, version: entry.Chart.Version, appVersion: entry.Chart.AppVersion, finished: entry.Phase == v1alpha1.PhaseDeployed,
	}
}

func (r *Resolver) findBase(ctx context.Context) (base, error) {
	if r.history.Current() != nil {
		return baseInHistory(r.history), nil
	}
	helm, err := r.helmRelease(ctx)
	if helm == nil {
		return base{}, err
	}
	found := base{
		number: helm.Revision, upgrade: helm.Revision > 1, helm: helm,
		chartName: helm.Chart.Metadata.Name, version: helm.ChartVersion(), appVersion: helm.Chart.Metadata.AppVersion, finished: helm.Deployed(),
	}
	if r.Release.Packaged != nil {
		return found, checkTakeover(r.Release, helm)
	}
	return found, r.checkRuns(ctx, helm)
}

// helmRelease returns the one that is to be adopted, or nil.
func (r *Resolver) helmRelease(ctx context.Context) (*helmstorage.Release, error) {
	if !r.Release.Adopts() {
		return nil, nil
	}
	return r.Target.HelmRelease(ctx)
}

// checkRuns rejects an adoption that would install a second, empty copy, and delete Helm's record of the first.
func (r *Resolver) checkRuns(ctx context.Context, helm *helmstorage.Release) error {
	refs := helm.Objects()
	for _, ref := range refs {
		ref = r.Target.Place(r.Target.APIs().Current(ref))
		live, err := r.Target.Client.Get(ctx, ref)
		if live != nil || err != nil {
			return fault.Rejected(ref, err)
		}
	}
	if len(refs) == 0 {
		return nil
	}
	return fault.Stalled(v1alpha1.ReasonOwnershipConflict,
		"Helm has a record of the release %s/%s, but none of its %d objects exists, such as %s. "+
			"If it runs in another cluster, create the ChartRelease with that as spec.target. To install it anew, remove spec.adopt",
		helm.StorageNamespace, r.Release.Name(), len(refs), r.Target.Place(refs[0]))
}

// installed returns the version of a chart that runs, or "".
func (b base) installed(chartName string) string {
	if b.chartName != chartName {
		return ""
	}
	return b.version
}

// unlisted returns the objects of a base that no inventory lists yet.
func (b base) unlisted() []object.Ref {
	if b.helm == nil {
		return nil
	}
	return b.helm.Objects()
}

// checkTakeover guards a packaged release, which takes a Helm release over unasked:
// it must leave one alone that only shares its name, and must not reset its values.
func checkTakeover(r *release.Release, helm *helmstorage.Release) error {
	conflict := func(whose string) error {
		return fault.Stalled(v1alpha1.ReasonOwnershipConflict,
			"the Helm release %s/%s exists and %s: uninstall it, or use another name", r.Namespace(), r.Name(), whose)
	}
	switch maker := helm.Controller; {
	case maker == nil && helm.Chart.Metadata.Name != r.Spec.Chart.Name:
		return conflict("is of the chart " + helm.Chart.Metadata.Name)
	case maker != nil && maker.Kind != r.Owner.Kind:
		return conflict("belongs to " + maker.Kind + " " + maker.Name)
	case maker != nil && len(r.Packaged.Values)+len(r.Packaged.Overrides) == 0 && len(helm.Values) > 0:
		// Given no values, Helm upgrades with the last ones.
		return fault.Stalled(v1alpha1.ReasonInvalidSpec,
			"the spec is empty, but the release runs with earlier values that Helm kept: copy them from `helm get values %s -n %s` into the spec, or set any value to give them up",
			r.Name(), r.Namespace())
	default:
		return nil
	}
}

// uneditedSinceHelm reports whether a packaged release asks for no value that Helm did not
// deploy. A value that is gone is not taken for an edit, as it may have been an override.
func (b base) uneditedSinceHelm(packaged *release.Packaged) bool {
	if packaged == nil || b.helm == nil || !b.finished {
		return false
	}
	before := helmstorage.Release{Values: render.MergeValues(b.helm.Values, packaged.Overrides)}
	return before.HasValues(render.MergeValues(render.MergeValues(b.helm.Values, packaged.Values), packaged.Overrides))
}
