// Package pack turns the versions of a chart into an operator with a kind of its
// own: a CRD, narrow permissions, manifests, an OLM bundle, a catalog and images.
// Equal inputs give equal bytes.
package pack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/pkg/render"
)

// The parts of a packed release.
const (
	manifestsFile = "install.yaml"
	samplesDir    = "samples"
	crdFile       = bundleDir + "/manifests/crd.yaml"
	catalogDir    = "catalog"
)

// Options says where a release is written.
type Options struct {
	// Output is the directory to write.
	Output string
	// Previous is the Output of the release before, or empty.
	Previous string
	// Push sends the images to the configured registry, and Layout writes them into Output.
	Push, Layout bool
	// Pin names images by digest.
	Pin bool
}

// release is a Config with all that follows from it.
type release struct {
	*Config
	charts   []*render.Chart
	previous *previous // nil for a first release

	trials []*revision.Revision
	// variableNames are those in the trials' roles that follow from the release's name or namespace.
	variableNames sets.Set[string]
	// objects are those of all trials, hooks included.
	objects        []*unstructured.Unstructured
	crd            *definition
	needs, removal needs
	permissions    granted
	operatorImage  string
	// pins maps the images that the charts run to the same with a digest.
	pins    map[string]string
	related []operatorsv1alpha1.RelatedImage
	report  Report
}

// Pack writes a release. One that is rejected changes no file and pushes nothing.
func Pack(ctx context.Context, config *Config, options Options) (*Report, error) {
	options.Output = filepath.Clean(options.Output)
	if err := checkOutput(options.Output, config); err != nil {
		return nil, err
	}
	r := &release{Config: config}
	if err := r.load(ctx, options.Previous); err != nil {
		return nil, err
	}
	if r.previous == nil {
		r.warnOfUnfollowed(filepath.Dir(options.Output))
	}
	r.warnOfListing()
	if err := r.derive(ctx); err != nil {
		return nil, err
	}
	return &r.report, replaceDir(options.Output, func(out *tree) error { return r.write(ctx, out, options) })
}

func (r *release) load(ctx context.Context, previousDir string) (err error) {
	paths := make([]string, len(r.Charts))
	for i, given := range r.Charts {
		paths[i] = given
		if !offline.IsURL(given) {
			paths[i] = r.path(given)
		}
	}
	if r.charts, err = loadCharts(ctx, paths); err != nil {
		return err
	}
	if previousDir != "" {
		r.previous, err = loadPrevious(ctx, previousDir, r.Config)
	}
	return err
}

func (r *release) derive(ctx context.Context) error {
	var released *definition
	if r.previous != nil {
		released = r.previous.crd
	}
	r.crd = newCRD(r.API, r.charts, released)
	if err := errors.Join(r.checkCRD(), r.checkChartVersions()); err != nil {
		return err
	}
	if err := r.tryExamples(ctx); err != nil {
		return err
	}
	if err := r.derivePermissions(); err != nil {
		return err
	}
	return r.forecast(ctx)
}

func (r *release) write(ctx context.Context, out *tree, options Options) error {
	images := &imageSet{options: options, report: &r.report}
	if err := r.relateImages(ctx, options.Pin); err != nil {
		return err
	}
	if err := r.addHome(out); err != nil {
		return err
	}
	operator, err := r.describeImage(out)
	if err != nil {
		return err
	}
	if r.operatorImage, err = images.add(ctx, "operator", r.imageName("", r.Version), operator); err != nil {
		return err
	}
	r.related = slices.Insert(r.related, 0, operatorsv1alpha1.RelatedImage{Name: "operator", Image: r.operatorImage})
	out.addYAML(manifestsFile, r.manifests()...)
	for _, sample := range r.samples() {
		out.addYAML(samplesDir+"/"+sample.GetName()+".yaml", sample)
	}
	out.addYAML(recordFile, record{Format: recordFormat, Name: r.Name, Version: r.Version, Needs: r.needs, Removal: r.removal})
	if err := errors.Join(r.addBundle(out), out.err); err != nil {
		return err
	}
	if err := r.addCatalog(ctx, out, images); err != nil {
		return err
	}
	return images.store(ctx, out)
}

// addCatalog writes the previous release's catalog with the bundle added.
func (r *release) addCatalog(ctx context.Context, out *tree, images *imageSet) error {
	bundle, err := artifact.LoadBundle(os.DirFS(out.path(bundleDir)))
	if err != nil {
		return err
	}
	bundleImage, err := images.add(ctx, "bundle", r.imageName("-bundle", r.Version), bundle.Image())
	if err != nil {
		return err
	}
	if r.previous != nil {
		if err := os.CopyFS(out.path(catalogDir), os.DirFS(filepath.Join(r.previous.dir, catalogDir))); err != nil {
			return fmt.Errorf("copying the previous release's catalog: %w", err)
		}
	}
	catalog := artifact.Catalog(out.path(catalogDir))
	if err := catalog.Add(artifact.Release{Bundle: bundle, Image: bundleImage, Channels: r.Channels}); err != nil {
		return err
	}
	image, err := catalog.Image(r.CatalogBase, r.Architectures)
	if err != nil || !images.wanted() {
		return err
	}
	_, err = images.add(ctx, "catalog", r.imageName("-catalog", "latest"), image)
	return err
}
