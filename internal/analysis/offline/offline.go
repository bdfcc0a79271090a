// Package offline renders releases without the operator, and without a cluster
// unless they refer to objects in one.
package offline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/redact"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// Renderer finds the charts and values of releases.
type Renderer struct {
	Catalog      *source.Catalog
	Repositories *source.Repositories
	// RenderUntrusted renders the charts that come from repositories.
	RenderUntrusted revision.RenderFunc
	Capabilities    render.Capabilities
	// Input returns a Secret or ConfigMap that a release refers to, or nil.
	Input func(context.Context, object.Ref) (*unstructured.Unstructured, error)
	// Secrets collects the values that were read from Secrets.
	Secrets redact.Secrets
}

// Namespace returns the namespace that a release's objects go to.
func Namespace(release *v1alpha1.ChartRelease) string {
	if target := release.Spec.Target; target != nil && target.Namespace != "" {
		return target.Namespace
	}
	return release.Namespace
}

// Version returns the version that the operator would choose for a release.
func (r *Renderer) Version(ctx context.Context, release *v1alpha1.ChartRelease) (string, error) {
	spec := release.Spec
	if spec.Version != "" {
		return spec.Version, nil
	}
	charts, err := r.source(ctx, release)
	if err != nil {
		return "", err
	}
	known, err := charts.Versions(ctx, spec.Chart.Name)
	if err != nil {
		return "", err
	}
	return upgrade.ChooseVersion(upgrade.Choice{
		Automatic: spec.Management == v1alpha1.ManagementAutomatic, Range: spec.VersionRange, Installed: release.Status.ObservedState.Version,
	}, known)
}

// Drafter returns what renders a release at a version of its chart.
func (r *Renderer) Drafter(ctx context.Context, release *v1alpha1.ChartRelease, version string) (drafter revision.Drafter, err error) {
	charts, err := r.source(ctx, release)
	if err != nil {
		return drafter, err
	}
	if drafter.Chart, err = charts.Chart(ctx, release.Spec.Chart.Name, version); err != nil {
		return drafter, err
	}
	if drafter.Render = render.Render; release.Spec.Chart.Repository != "" {
		drafter.Render = r.RenderUntrusted
	}
	drafter.Input.Release = render.Release{Name: cmp.Or(release.Spec.ReleaseName, release.Name), Namespace: Namespace(release)}
	drafter.Input.Capabilities = r.Capabilities
	drafter.Input.Values, err = r.Values(ctx, release)
	return drafter, err
}

// Explain names the release in an error, and hides the Secret values that templates may have quoted.
func (r *Renderer) Explain(release *v1alpha1.ChartRelease, err error) error {
	if err == nil {
		return nil
	}
	message := r.Secrets.Clean(err.Error()) + source.CatalogHint(release.Spec.Chart.Repository, err)
	return fmt.Errorf("ChartRelease %s/%s: %s", release.Namespace, release.Name, message)
}

func (r *Renderer) source(ctx context.Context, release *v1alpha1.ChartRelease) (source.Source, error) {
	chart := release.Spec.Chart
	if chart.Repository == "" {
		return r.Catalog, nil
	}
	var credentials source.Credentials
	if chart.SecretRef != nil {
		ref := object.NewRef(object.Secret, release.Namespace, chart.SecretRef.Name)
		input, err := r.Input(ctx, ref)
		if input == nil {
			return nil, cmp.Or(err, missing("spec.chart.secretRef", ref.String()))
		}
		secret, err := object.As[corev1.Secret](input)
		if err != nil {
			return nil, err
		}
		if credentials, err = source.CredentialsFromSecret(secret); err != nil {
			return nil, err
		}
	}
	return r.Repositories.Open(chart.Repository, credentials)
}

func missing(field, what string) error {
	return fmt.Errorf("%s names %s, which was not found: create it, or put it in a file beside the release", field, what)
}

// Values merges what a release refers to with its own values.
func (r *Renderer) Values(ctx context.Context, release *v1alpha1.ChartRelease) (map[string]any, error) {
	merged := map[string]any{}
	for _, reference := range release.Spec.ValuesFrom {
		values, err := r.referenced(ctx, release.Namespace, reference)
		if err != nil {
			return nil, err
		}
		merged = render.MergeValues(merged, values)
	}
	if release.Spec.Values == nil {
		return merged, nil
	}
	values, err := render.ParseValues(release.Spec.Values.Raw)
	if err != nil {
		return nil, fmt.Errorf("spec.values: %w", err)
	}
	return render.MergeValues(merged, values), nil
}

func (r *Renderer) referenced(ctx context.Context, namespace string, reference v1alpha1.ValuesReference) (map[string]any, error) {
	ref, key := object.NewRef(schema.GroupKind{Kind: reference.Kind}, namespace, reference.Name), cmp.Or(reference.Key, "values.yaml")
	input, err := r.Input(ctx, ref)
	if err != nil {
		return nil, err
	}
	files, err := filesOf(input)
	if err != nil {
		return nil, err
	}
	content, found := files[key]
	if !found && !reference.Optional {
		return nil, missing("spec.valuesFrom", fmt.Sprintf("the key %s of %s", key, ref))
	}
	values, err := render.ParseValues(content)
	if err != nil {
		return nil, fmt.Errorf("key %s of %s: %w", key, ref, err)
	}
	if ref.GroupKind() == object.Secret {
		r.Secrets.AddTree(values)
	}
	return values, nil
}

func filesOf(input *unstructured.Unstructured) (map[string][]byte, error) {
	if input == nil {
		return nil, nil
	}
	if input.GetKind() == object.Secret.Kind {
		secret, err := object.As[corev1.Secret](input)
		if err != nil {
			return nil, err
		}
		return secret.Data, nil
	}
	configMap, err := object.As[corev1.ConfigMap](input)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	maps.Copy(files, configMap.BinaryData)
	for key, text := range configMap.Data {
		files[key] = []byte(text)
	}
	return files, nil
}

// LoadChart loads a chart folder or a .tgz file.
func LoadChart(path string) (chart *render.Chart, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("a chart must be a folder or a .tgz file: %w", err)
	}
	if info.IsDir() {
		chart, err = render.LoadFS(os.DirFS(path), ".")
	} else {
		var archive []byte
		if archive, err = os.ReadFile(path); err == nil {
			chart, err = render.LoadArchive(archive)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("chart %s: %w", path, err)
	}
	return chart, nil
}
