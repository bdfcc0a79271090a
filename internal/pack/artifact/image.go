// Package artifact builds what OLM needs of an operator: its image, its bundle's
// image, and its entry in a file-based catalog. It needs no container engine,
// and equal inputs give equal bytes.
package artifact

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Image describes a Linux container image.
type Image struct {
	// Base is the image to build on, in a registry or as oci:DIR. Empty means none.
	Base string
	// Files are the same on every architecture.
	Files Files
	// Architectures has each GOARCH to build for, with any files of its own.
	// More than one makes an image index.
	Architectures map[string]Files
	// Configure changes the base's configuration.
	Configure func(*v1.Config)
}

// Files are keyed by their path from the image's root, with no leading slash.
type Files map[string]File

// File belongs to root, and anyone may read it.
type File struct {
	Data       []byte
	Executable bool
}

// ReadTree returns the files of tree, placed in the directory under.
func ReadTree(tree fs.FS, under string) (Files, error) {
	files := Files{}
	return files, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(tree, name)
		files[path.Join(under, name)] = File{Data: data}
		return err
	})
}

// artifact is a v1.Image or a v1.ImageIndex.
type artifact interface {
	mutate.Appendable
	remote.Taggable
}

func (i *Image) build(ctx context.Context) (artifact, error) {
	var images []mutate.IndexAddendum
	for _, arch := range slices.Sorted(maps.Keys(i.Architectures)) {
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := i.buildFor(ctx, platform)
		if err != nil {
			return nil, fmt.Errorf("building the image for %s: %w", platform, err)
		}
		if len(i.Architectures) == 1 {
			return image, nil
		}
		images = append(images, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if len(images) == 0 {
		return nil, errors.New("the image has no architecture")
	}
	return mutate.AppendManifests(empty.Index, images...), nil
}

func (i *Image) buildFor(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	image, err := i.base(ctx, platform)
	if err != nil {
		return nil, err
	}
	for _, files := range []Files{i.Files, i.Architectures[platform.Architecture]} {
		if image, err = addLayer(image, files); err != nil {
			return nil, err
		}
	}
	config, err := image.ConfigFile()
	if err != nil {
		return nil, err
	}
	config = config.DeepCopy()
	if config.Architecture != "" && config.Architecture != platform.Architecture {
		return nil, fmt.Errorf("the base %s is for %s only", i.Base, config.Architecture)
	}
	config.OS, config.Architecture = platform.OS, platform.Architecture
	if config.Config.Labels == nil {
		config.Config.Labels = map[string]string{}
	}
	i.Configure(&config.Config)
	return mutate.ConfigFile(image, config)
}

func (i *Image) base(ctx context.Context, platform v1.Platform) (v1.Image, error) {
	if i.Base == "" {
		return mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), nil
	}
	if dir, ok := strings.CutPrefix(i.Base, LayoutPrefix); ok {
		return readLayout(dir, platform)
	}
	ref, err := name.ParseReference(i.Base)
	if err != nil {
		return nil, err
	}
	return remote.Image(ref, append(registryOptions(ctx), remote.WithPlatform(platform))...)
}

func addLayer(image v1.Image, files Files) (v1.Image, error) {
	if len(files) == 0 {
		return image, nil
	}
	archive, err := files.archive()
	if err != nil {
		return nil, err
	}
	// Registries reject a manifest that mixes Docker's media types with OCI's.
	manifestType, err := image.MediaType()
	if err != nil {
		return nil, err
	}
	layerType := types.OCILayer
	if manifestType == types.DockerManifestSchema2 {
		layerType = types.DockerLayer
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(layerType), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// archive is a tar file in a fixed order, with fixed times.
func (files Files) archive() ([]byte, error) {
	entries := maps.Clone(files)
	for name := range files {
		if !fs.ValidPath(name) {
			return nil, fmt.Errorf("%q is not a clean relative path", name)
		}
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			entries[dir+"/"] = File{Executable: true}
		}
	}
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		file := entries[name]
		header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(file.Data)), Mode: 0o644, ModTime: time.Unix(0, 0)}
		if file.Executable {
			header.Mode = 0o755
		}
		if strings.HasSuffix(name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
