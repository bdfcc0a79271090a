package plan

import (
	"context"
	"strings"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// annotationChart, on a CRD, is NAME/VERSION of the chart that last changed it.
// An older chart's schema would make the server drop newer fields.
const annotationChart = "refit.dev/chart"

func (p *Planner) signCRD(crd manifest.Object, intent *unstructured.Unstructured) {
	chart, _, _ := strings.Cut(crd.Template, "/")
	object.SetAnnotation(intent, annotationChart, chart+"/"+p.ChartVersion)
}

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
	if upgrade.IsCRDDowngrade(live, next) || isOlder(next.Annotations[annotationChart], live.Annotations[annotationChart]) {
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

// isOlder compares two values of annotationChart. The versions of different charts have no order.
func isOlder(chart, than string) bool {
	name, version, _ := strings.Cut(chart, "/")
	otherName, otherVersion, _ := strings.Cut(than, "/")
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(otherVersion)
	return name == otherName && errA == nil && errB == nil && a.LessThan(b)
}
