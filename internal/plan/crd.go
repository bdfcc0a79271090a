package plan

import (
	"context"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// annotationChartVersion, on a CRD, is the version of the chart that last changed
// it. An older chart's schema would make the server drop newer fields.
const annotationChartVersion = "refit.dev/chart-version"

// screenCRD leaves a CRD that is another's or newer, and refuses to drop a stored version.
func (p *Planner) screenCRD(ctx context.Context, step *Step) error {
	if step.Summary.Owner != p.Owner {
		if !p.MayAdopt(ctx, step.Live) {
			owner, _ := describeOwner(step.Live)
			step.leave("it is left as it is, because it belongs to " + owner)
			return nil
		}
	} else if step.Summary.Intent == step.Hash() {
		return nil
	}
	live, err := object.As[apiextensionsv1.CustomResourceDefinition](step.Live)
	if err != nil {
		return err
	}
	next, err := object.As[apiextensionsv1.CustomResourceDefinition](step.Intent)
	if err != nil {
		return fault.Stalled(v1alpha1.ReasonObjectRefused, "%w", err)
	}
	if upgrade.IsCRDDowngrade(live, next) || isOlder(p.ChartVersion, live.Annotations[annotationChartVersion]) {
		step.leave("it is left as it is, because the cluster's is newer than the chart's")
		return nil
	}
	if err := upgrade.CheckStoredVersions(live, next); err != nil {
		return fault.Stalled(v1alpha1.ReasonObjectRefused, "%w", err)
	}
	return nil
}

func (s *Step) leave(why string) {
	s.Action, s.Warnings = Leave, append(s.Warnings, why)
}

func isOlder(version, than string) bool {
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(than)
	return errA == nil && errB == nil && a.LessThan(b)
}
