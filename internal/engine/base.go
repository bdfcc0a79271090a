package engine

import (
	"context"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
)

// base is what runs now, and so what a new rendering is compared with: the
// current revision, one found after a restore, or a Helm release. It is zero for an install.
type base struct {
	number             int
	upgrade            bool
	chartName, version string
	// finished is true if it ran to its end, hooks included.
	finished bool

	// At most one of these is set. record's content is loaded only when it is needed.
	record   *v1alpha1.Revision
	restored *revision.Revision
	helm     *helmstorage.Release
}

func (p *pass) findBase(ctx context.Context) (base, error) {
	if record := p.current(); record != nil {
		return base{
			number: int(record.Number), upgrade: record.Operation != v1alpha1.OperationInstall, record: record,
			chartName: record.ChartName, version: record.Chart.Version, finished: record.Phase == v1alpha1.PhaseDeployed,
		}, nil
	}
	if p.adopts() {
		release, err := p.findHelms(ctx)
		if err != nil {
			return base{}, err
		}
		if p.helms = release; release != nil {
			return base{
				number: release.Revision, upgrade: release.Revision > 1, helm: release,
				chartName: release.Chart.Metadata.Name, version: release.Chart.Metadata.Version, finished: release.Deployed(),
			}, nil
		}
	}
	found, err := p.store.Newest(ctx, 0)
	// This very resource's first revision, without a status, is from an install that had barely begun.
	if found == nil || (!found.Inherited && found.Number == 1) {
		return base{}, err
	}
	return base{
		number: found.Number, upgrade: found.Upgrade, restored: found.Revision,
		chartName: found.ChartName, version: found.Chart.Version, finished: true,
	}, nil
}

// installed returns the version of a chart that runs, or "".
func (b base) installed(chartName string) string {
	if b.chartName != chartName {
		return ""
	}
	return b.version
}

// strays returns the objects of a base that no inventory lists yet.
func (b base) strays() (refs []object.Ref) {
	if b.helm != nil {
		return b.helm.Objects()
	}
	if b.restored != nil {
		for _, obj := range b.restored.Objects {
			refs = append(refs, obj.Ref)
		}
	}
	return refs
}

// helmHasValues reports whether Helm deployed the release with just these values.
func (b base) helmHasValues(values map[string]any) bool {
	return b.helm != nil && b.finished && b.helm.HasValues(values)
}
