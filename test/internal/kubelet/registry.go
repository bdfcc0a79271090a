package kubelet

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/registry"
)

// Registry is an image registry on loopback, with the images pulled from it.
type Registry struct {
	*registry.Registry

	dir string

	mu sync.Mutex
	// layers has the paths of the files of each layer that was unpacked.
	layers map[v1.Hash][]string
}

// StartRegistry starts an empty one.
func StartRegistry() (*Registry, error) {
	dir, err := os.MkdirTemp("", "refit-images-")
	if err != nil {
		return nil, err
	}
	served, err := registry.Start()
	return &Registry{Registry: served, dir: dir, layers: map[v1.Hash][]string{}}, err
}

// Stop ends the registry and removes what was pulled.
func (r *Registry) Stop() {
	r.Registry.Stop()
	_ = os.RemoveAll(r.dir)
}

// PushRefit builds the checkout for this machine, since a cross-compile would
// take minutes, and pushes it as refit:VERSION. It returns the binary's path.
func (r *Registry) PushRefit(ctx context.Context, version string) (string, error) {
	binary := filepath.Join(r.dir, "refit-"+version)
	link := "-ldflags=-s -w -X github.com/refit-operator/refit/internal/version.Version=" + version
	build := exec.CommandContext(ctx, "go", "build", link, "-o", binary, "./cmd/refit")
	build.Dir = harness.Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	image, err := artifact.OperatorImage(map[string]string{runtime.GOARCH: binary}, nil)
	if err != nil {
		return "", err
	}
	_, err = image.Publish(ctx, r.Host+"/refit:"+version)
	return binary, err
}

// Pull unpacks an image of this registry into a new directory.
func (r *Registry) Pull(ctx context.Context, reference string) (root string, config v1.Config, err error) {
	ref, err := name.ParseReference(reference)
	if err != nil || !strings.HasPrefix(reference, r.Host+"/") {
		return "", config, errors.Join(err, fmt.Errorf("%s is not an image of the test's registry", reference))
	}
	image, err := remote.Image(ref, remote.WithContext(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return "", config, err
	}
	file, configErr := image.ConfigFile()
	layers, layersErr := image.Layers()
	root, err = os.MkdirTemp(r.dir, "root-")
	if err := errors.Join(configErr, layersErr, err); err != nil {
		return "", config, err
	}
	for _, layer := range layers {
		if err := r.link(layer, root); err != nil {
			return "", config, err
		}
	}
	return root, file.Config, os.MkdirAll(filepath.Join(root, file.Config.WorkingDir), 0o755)
}

// link puts a layer's files below root. Images share the large one that holds the binary.
func (r *Registry) link(layer v1.Layer, root string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	digest, err := layer.Digest()
	if err != nil {
		return err
	}
	dir := filepath.Join(r.dir, digest.Hex)
	if r.layers[digest] == nil {
		if r.layers[digest], err = unpack(layer, dir); err != nil {
			return err
		}
	}
	for _, file := range r.layers[digest] {
		target := filepath.Join(root, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.Link(filepath.Join(dir, file), target)); err != nil {
			return err
		}
	}
	return nil
}

func unpack(layer v1.Layer, dir string) (files []string, _ error) {
	content, err := layer.Uncompressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			continue
		}
		data, err := io.ReadAll(archive)
		path := filepath.Join(dir, header.Name)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, header.FileInfo().Mode())); err != nil {
			return nil, err
		}
		files = append(files, header.Name)
	}
}
