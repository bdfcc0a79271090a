package artifact

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/match"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// LayoutPrefix marks the directory of an OCI image layout, where an image reference could stand.
const LayoutPrefix = "oci:"

// Built is an image that is ready to be stored.
type Built struct {
	Digest   v1.Hash
	artifact artifact
}

// Build reads the base, if there is one, and stores nothing.
func (i *Image) Build(ctx context.Context) (*Built, error) {
	built, err := i.build(ctx)
	if err != nil {
		return nil, err
	}
	digest, err := built.Digest()
	return &Built{Digest: digest, artifact: built}, err
}

// Publish builds the image, stores it and returns its digest.
func (i *Image) Publish(ctx context.Context, destination string) (v1.Hash, error) {
	built, err := i.Build(ctx)
	if err != nil {
		return v1.Hash{}, err
	}
	return built.Digest, built.Store(ctx, destination)
}

// Store takes a reference in a registry, or oci:DIR. Registry credentials
// are those of docker login or podman login.
func (b *Built) Store(ctx context.Context, destination string) (err error) {
	if dir, ok := strings.CutPrefix(destination, LayoutPrefix); ok {
		err = writeLayout(dir, b.artifact)
	} else {
		err = push(ctx, destination, b.artifact)
	}
	if err != nil {
		return fmt.Errorf("publishing %s: %w", destination, err)
	}
	return nil
}

// Pin adds to a reference the digest that its registry has for it, unless it has one.
func Pin(ctx context.Context, image string) (string, error) {
	ref, err := name.ParseReference(image)
	if _, pinned := ref.(name.Digest); pinned || err != nil {
		return image, err
	}
	found, err := remote.Get(ref, registryOptions(ctx)...)
	if err != nil {
		return "", fmt.Errorf("finding the digest of %s: %w", image, err)
	}
	return image + "@" + found.Digest.String(), nil
}

// readLayout returns a layout's image for a platform, or its only one.
func readLayout(dir string, platform v1.Platform) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, fmt.Errorf("reading the OCI layout %s: %w", dir, err)
	}
	return imageFor(index, platform)
}

func imageFor(index v1.ImageIndex, platform v1.Platform) (v1.Image, error) {
	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	for _, entry := range listed.Manifests {
		if entry.MediaType.IsIndex() {
			if index, err = index.ImageIndex(entry.Digest); err != nil {
				return nil, err
			}
			return imageFor(index, platform)
		}
		if entry.Platform == nil || entry.Platform.Satisfies(platform) {
			return index.Image(entry.Digest)
		}
	}
	return nil, fmt.Errorf("the base has no image for %s", platform)
}

func push(ctx context.Context, destination string, built artifact) error {
	// Strictly, so that a typo such as "refit" does not publish to Docker Hub.
	ref, err := name.ParseReference(destination, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%w: name the registry, the repository and a tag", err)
	}
	return remote.Push(ref, built, registryOptions(ctx)...)
}

// writeLayout makes built the layout's one image.
func writeLayout(dir string, built artifact) error {
	directory, err := layout.FromPath(dir)
	if errors.Is(err, fs.ErrNotExist) {
		directory, err = layout.Write(dir, empty.Index)
	}
	if err != nil {
		return err
	}
	var all match.Matcher = func(v1.Descriptor) bool { return true }
	switch built := built.(type) {
	case v1.Image:
		return directory.ReplaceImage(built, all)
	case v1.ImageIndex:
		return directory.ReplaceIndex(built, all)
	default:
		return fmt.Errorf("%T is neither an image nor an index", built)
	}
}

func registryOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}
