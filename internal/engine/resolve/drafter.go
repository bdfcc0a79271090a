package resolve

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// NewDrafter returns what renders a release. It isolates charts from repositories, patches, and
// a tenant's values, which reach tpl and until: none of them can be interrupted in process.
func NewDrafter(r *release.Release, chart *render.Chart, values map[string]any, renderUntrusted revision.RenderFunc) revision.Drafter {
	spec := &r.Spec
	drafter := revision.Drafter{
		Render: renderUntrusted, Chart: chart,
		Input: render.Input{Release: render.Release{Name: r.Name(), Namespace: r.Namespace()}, Values: values, Options: render.Options{
			ValuesFiles: spec.ValuesFiles, IgnoreMissingValuesFiles: spec.IgnoreMissingValuesFiles,
			DisableSchemaValidation: spec.DisableSchemaValidation, Patches: spec.Patches, Images: spec.Images,
		}},
		Adjustments: revision.Adjustments{
			SkipCRDs: spec.CRDs == v1alpha1.CRDsSkip, DisableHooks: spec.DisableHooks, CreateNamespace: r.CreatesNamespace(), Images: r.Images,
		},
	}
	if spec.Chart.Repository == "" && len(spec.Patches)+len(spec.Images) == 0 && (r.Trusted || len(values) == 0) {
		drafter.Render = render.Render
	}
	return drafter
}

// optionsDigest covers what NewDrafter reads of the spec besides the chart and the values. It is "" if that is nothing.
func optionsDigest(r *release.Release) string {
	options := v1alpha1.ChartReleaseSpec{
		ValuesFiles: r.Spec.ValuesFiles, IgnoreMissingValuesFiles: r.Spec.IgnoreMissingValuesFiles, DisableSchemaValidation: r.Spec.DisableSchemaValidation,
		Patches: r.Spec.Patches, Images: r.Spec.Images, DisableHooks: r.Spec.DisableHooks,
	}
	if r.Spec.CRDs == v1alpha1.CRDsSkip {
		options.CRDs = r.Spec.CRDs
	}
	if r.CreatesNamespace() {
		options.Target = &v1alpha1.Target{CreateNamespace: true}
	}
	if equality.Semantic.DeepEqual(options, v1alpha1.ChartReleaseSpec{}) {
		return ""
	}
	encoded, _ := json.Marshal(options) // It was decoded from JSON.
	return object.Hash(encoded)
}
