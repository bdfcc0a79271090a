// Package offline renders releases without the operator, and without a cluster
// unless they refer to objects in one.
package offline

import (
	"context"
	"fmt"
	"os"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/pkg/render"
)

// Renderer finds the charts and values of releases, as the operator does.
type Renderer struct {
	Catalog      *source.Catalog
	Repositories *source.Repositories
	// RenderUntrusted renders the charts that come from repositories.
	RenderUntrusted revision.RenderFunc
	Capabilities    render.Capabilities
	Input           release.InputFunc
	// ImageMirrors are those of the operator's --image-mirror.
	ImageMirrors map[string]string
	// Secrets collects the values that were read from Secrets.
	Secrets revision.Redactor
	// Warnings collects those about the versions that were chosen.
	Warnings []string
}

// Namespace returns the namespace that a release's objects go to.
func Namespace(resource *v1alpha1.ChartRelease) string { return release.Of(resource, nil).Namespace() }

// Version returns the version that the operator would choose for a release.
func (r *Renderer) Version(ctx context.Context, resource *v1alpha1.ChartRelease) (string, error) {
	asked := release.Of(resource, r.Catalog)
	charts, _, err := resolve.OpenSource(ctx, asked, r.Input, r.Repositories)
	if err != nil {
		return "", err
	}
	choice, err := resolve.ChooseVersion(ctx, asked, charts, resolve.InstalledVersion(asked))
	if err != nil {
		return "", err
	}
	r.Warnings = append(r.Warnings, choice.Warnings()...)
	return choice.Version, nil
}

// Drafter returns what renders a release at a version of its chart.
func (r *Renderer) Drafter(ctx context.Context, resource *v1alpha1.ChartRelease, version string) (revision.Drafter, error) {
	asked := release.Of(resource, r.Catalog)
	asked.Trusted = true // The user who runs the command can stop a chart of the catalog.
	charts, _, err := resolve.OpenSource(ctx, asked, r.Input, r.Repositories)
	if err != nil {
		return revision.Drafter{}, err
	}
	chart, err := charts.Chart(ctx, asked.Spec.Chart.Name, version)
	if err != nil {
		return revision.Drafter{}, err
	}
	request, err := resolve.ReadRequest(ctx, asked, r.Input, &r.Secrets)
	if err != nil {
		return revision.Drafter{}, err
	}
	values, err := request.Values()
	asked.Images.Mirrors = r.ImageMirrors
	drafter := resolve.NewDrafter(asked, chart, values, r.RenderUntrusted)
	drafter.Input.Capabilities = r.Capabilities
	return drafter, err
}

// Explain names the release in an error, and hides the Secret values that templates may have quoted.
func (r *Renderer) Explain(resource *v1alpha1.ChartRelease, err error) error {
	if err == nil {
		return nil
	}
	word := func(remedy fault.Remedy) string {
		advice := release.Of(resource, nil).Wording(remedy)
		if remedy.Kind == fault.ProvideValues || remedy.Kind == fault.ProvideSecret {
			advice += ". This command also finds it in a file beside the release"
		}
		return advice
	}
	message := r.Secrets.Clean(fault.Explain(err, word)) + source.CatalogHint(resource.Spec.Chart.Repository, err)
	return fmt.Errorf("ChartRelease %s/%s: %s", resource.Namespace, resource.Name, message)
}

// LoadChart loads a chart directory or a .tgz file.
func LoadChart(path string) (chart *render.Chart, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("a chart must be a directory or a .tgz file: %w", err)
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
