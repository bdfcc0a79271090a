package eject

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

const maxListed = 20

func (x *ejection) content(ctx context.Context) (*revision.Revision, error) {
	reader := revision.Reader{Store: x.store(), Redactor: &x.Renderer.Secrets}
	return reader.Content(ctx, lifecycle.History(x.release.Status.History).Current())
}

// isListed is false for what Helm keeps no record of, and for what is another's.
func (x *ejection) isListed(obj manifest.Object) bool {
	isForeign := slices.ContainsFunc(x.release.Status.Inventory, func(child v1alpha1.Child) bool {
		return child.Role == v1alpha1.ChildForeign && child.Kind == obj.Ref.Kind && child.Name == obj.Ref.Name
	})
	return !isForeign && !manifest.InCRDsDirectory(obj.Template) && obj.Template != manifest.TargetNamespace
}

// record returns Helm's record of the revision that runs, and warns of what Helm will do otherwise than Refit.
func (x *ejection) record(ctx context.Context, content *revision.Revision) (*unstructured.Unstructured, error) {
	values, err := x.valuesOf(ctx, content)
	if err != nil {
		return nil, err
	}
	deployment := helmstorage.Deployment{
		Name: x.release.Name(), Namespace: x.release.Namespace(), StorageNamespace: x.storageNamespace(), EjectedFrom: x.release.UID,
		Revision: int(lifecycle.History(x.release.Status.History).Latest().Number), Values: values, Notes: content.Notes,
		Objects: slices.DeleteFunc(slices.Clone(content.Objects), func(obj manifest.Object) bool { return !x.isListed(obj) }),
		Hooks:   slices.Concat(content.Hooks, content.Tests),
	}
	deployment.Chart, err = x.compareWithHelm(ctx, content, values)
	if err != nil {
		x.Warn(x.Renderer.Explain(x.resource, err).Error() + ". Without the chart, it is not known which generated values Helm would change, and --reuse-values must not be used")
		deployment.Chart = &helmchart.Chart{Metadata: &helmchart.Metadata{
			APIVersion: helmchart.APIVersionV2, Name: content.ChartName, Version: content.Chart.Version, AppVersion: content.Chart.AppVersion,
		}}
	}
	if lost := settingsHelmLacks(&x.release.Spec); len(lost) > 0 {
		x.Warn("Helm's record cannot hold all of the spec. To keep the same objects, give each helm upgrade " + strings.Join(lost, "; "))
	}
	if len(x.release.Spec.Drift.Ignore) > 0 {
		x.Warn("helm upgrade sets the fields of drift.ignore as the chart has them")
	}
	if !x.runsSpec() {
		x.Warn("the spec asks for something that is not deployed, and Helm gets what runs: to keep the spec, save the ChartRelease first")
	}
	return deployment.Record(time.Now())
}

func (x *ejection) runsSpec() bool {
	status := x.release.Status
	reconciled, _ := upgrade.ParseStamp(status.ReconciledVersion) // Without one, no generation is finished.
	latest := lifecycle.History(status.History).Latest()
	return latest.Failure == nil && latest.Hold == nil && (reconciled.Generation == x.release.Generation || x.release.Spec.Suspend)
}

// valuesOf takes those of the spec for a revision of 0.1.0, which stored none.
func (x *ejection) valuesOf(ctx context.Context, content *revision.Revision) (map[string]any, error) {
	if content.Values != "" {
		return render.ParseValues([]byte(content.Values))
	}
	request, err := resolve.ReadRequest(ctx, x.release, x.Renderer.Input, &x.Renderer.Secrets)
	if err != nil {
		return nil, err
	}
	if latest := lifecycle.History(x.release.Status.History).Latest(); latest.Inputs.Request != request.Digest || latest.Failure != nil {
		x.Warn("the values that run were not stored, so Helm gets those of the spec, which have not been deployed")
	}
	return request.Values()
}

func settingsHelmLacks(spec *v1alpha1.ChartReleaseSpec) (flags []string) {
	for flag, isSet := range map[string]bool{
		"a post-renderer for the patches and images": len(spec.Patches)+len(spec.Images) > 0,
		"the valuesFiles with -f":                    len(spec.ValuesFiles) > 0,
		"--no-hooks":                                 spec.DisableHooks,
		"--skip-schema-validation":                   spec.DisableSchemaValidation,
	} {
		if isSet {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

// compareWithHelm renders the chart as Helm's next upgrade would, with and without the generated values, and warns of each field that differs.
func (x *ejection) compareWithHelm(ctx context.Context, content *revision.Revision, values map[string]any) (*helmchart.Chart, error) {
	x.Renderer.Capabilities = offline.WithAPIsOf(x.target.Cluster().APIs(), render.Capabilities{})
	running := x.resource.DeepCopy()
	running.Spec.Chart.Name, running.Spec.Values, running.Spec.ValuesFrom = content.ChartName, nil, nil
	drafter, err := x.Renderer.Drafter(ctx, running, content.Chart.Version)
	if err != nil {
		return nil, err
	}
	drafter.Input.Values, drafter.Input.Lookup = values, resolve.LookupWith(x.target)
	drafter.Input.Release.Revision, drafter.Input.Release.Upgrade = content.Number, true
	kept, err := drafter.Draft(ctx, content.Seed)
	if err != nil {
		return nil, err
	}
	fresh, err := drafter.Draft(ctx, revision.Seed{})
	if err != nil {
		return nil, err
	}
	if changed := changedFields(kept, fresh, func(string) bool { return true }); len(changed) > 0 {
		x.Warn("each helm upgrade would generate these values anew, unless you set them in the chart's values: " + x.Renderer.Secrets.CleanName(fault.List(changed, "; ", maxListed)))
	}
	if changed := changedFields(content, kept, func(key string) bool { return key == "image" }); len(changed) > 0 {
		x.Warn("helm upgrade would undo the operator's --image-mirror, unless you set these in the chart's values: " + x.Renderer.Secrets.CleanName(fault.List(changed, "; ", maxListed)))
	}
	return loader.LoadArchive(bytes.NewReader(drafter.Chart.Archive()))
}

// changedFields names, without their values, those whose last key matches and that differ between two renderings.
func changedFields(before, after *revision.Revision, matches func(key string) bool) (changed []string) {
	for _, obj := range before.ObjectsAndHooks() {
		was, will := before.Object(obj.Ref), after.Object(obj.Ref)
		if was == nil || will == nil {
			continue
		}
		var paths []string
		fields.Leaves(was.Object, func(field fields.Pointer, value any) {
			if next, _ := field.Get(will.Object); matches(field[len(field)-1]) && !reflect.DeepEqual(value, next) {
				paths = append(paths, strings.Join(field, "."))
			}
		})
		if len(paths) > 0 {
			slices.Sort(paths)
			changed = append(changed, fmt.Sprintf("%s of %s", strings.Join(paths, ", "), obj.Ref))
		}
	}
	return changed
}
