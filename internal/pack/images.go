package pack

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/internal/watches"
)

const (
	// homeDir has what the operator's image adds to its base.
	homeDir   = "operator"
	imagesDir = "images"
)

// addHome adds the charts, the watches file, and a Dockerfile for those who prefer one.
func (r *release) addHome(out *tree) error {
	for _, chart := range r.charts {
		out.add(homeDir+"/"+archivePath(chart), chart.Archive())
	}
	watch := watches.Entry{Group: r.API.Group, Version: r.API.Version, Kind: r.API.Kind, Chart: chartsDir, OverrideValues: r.OverrideValues, PinnedImages: r.pins}
	if len(r.charts) == 1 {
		watch.Chart = archivePath(r.charts[0])
	}
	content, err := yaml.Marshal([]watches.Entry{watch})
	out.add(homeDir+"/"+watches.FileName, content)
	out.add("Dockerfile", fmt.Appendf(nil, "ARG BASE%s\nFROM $BASE\nCOPY %s %s\nENV %s\n", r.defaultBase(), homeDir, artifact.Home, strings.Join(r.identity(), " ")))
	return err
}

// defaultBase is empty for a layout, whose path means nothing on another machine.
func (r *release) defaultBase() string {
	if strings.HasPrefix(r.Base, artifact.LayoutPrefix) {
		return ""
	}
	return "=" + r.Base
}

// identity is the environment that makes the operator write the vendor's name and version to reconciledBy and reconciledVersion.
func (r *release) identity() []string {
	return []string{watches.EnvOperatorName + "=" + r.Name, watches.EnvOperatorVersion + "=" + r.Version}
}

func (r *release) describeImage(out *tree) (*artifact.Image, error) {
	if out.err != nil {
		return nil, out.err
	}
	files, err := artifact.ReadTree(os.DirFS(out.path(homeDir)), strings.TrimPrefix(artifact.Home, "/"))
	image := &artifact.Image{Base: r.Base, Files: files, Architectures: map[string]artifact.Files{}, Configure: func(config *v1.Config) {
		config.Env = slices.Concat(config.Env, r.identity())
		// The base's labels describe Refit, not this operator.
		delete(config.Labels, "org.opencontainers.image.source")
		delete(config.Labels, "org.opencontainers.image.licenses")
		config.Labels["org.opencontainers.image.title"], config.Labels["org.opencontainers.image.version"] = r.Name, r.Version
	}}
	for _, arch := range r.Architectures {
		image.Architectures[arch] = nil
	}
	return image, err
}

func (r *release) imageName(suffix, tag string) string {
	return r.Registry + "/" + r.Name + suffix + ":" + tag
}

// imageSet builds a release's images, and stores them only once all else has succeeded.
type imageSet struct {
	options Options
	report  *Report
	built   []builtImage
}

type builtImage struct {
	*artifact.Built
	role, name string
}

func (i *imageSet) wanted() bool { return i.options.Push || i.options.Layout }

// add returns the reference by which the release names the image.
func (i *imageSet) add(ctx context.Context, role, name string, image *artifact.Image) (string, error) {
	if !i.wanted() {
		return name, nil
	}
	built, err := image.Build(ctx)
	if err != nil {
		return "", fmt.Errorf("the %s image: %w", role, err)
	}
	i.built = append(i.built, builtImage{Built: built, role: role, name: name})
	pinned := name + "@" + built.Digest.String()
	i.report.Images = append(i.report.Images, pinned)
	if i.options.Pin {
		return pinned, nil
	}
	return name, nil
}

// store pushes the catalog last, so that it never names an image that is missing.
func (i *imageSet) store(ctx context.Context, out *tree) error {
	for _, image := range i.built {
		var destinations []string
		if i.options.Layout {
			destinations = append(destinations, artifact.LayoutPrefix+out.path(imagesDir+"/"+image.role))
		}
		if i.options.Push {
			destinations = append(destinations, image.name)
		}
		for _, destination := range destinations {
			if err := image.Store(ctx, destination); err != nil {
				return err
			}
		}
	}
	return nil
}
