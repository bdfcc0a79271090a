package pack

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

// Publish builds the image, stores it and returns its digest. The destination
// is a reference in a registry, or oci:FOLDER for an OCI image layout. Registry
// credentials are those of docker login or podman login.
func (i *Image) Publish(ctx context.Context, destination string) (v1.Hash, error) {
	built, err := i.build(ctx)
	if err != nil {
		return v1.Hash{}, err
	}
	if dir, ok := strings.CutPrefix(destination, "oci:"); ok {
		err = writeLayout(dir, built)
	} else {
		err = push(ctx, destination, built)
	}
	if err != nil {
		return v1.Hash{}, fmt.Errorf("publishing %s: %w", destination, err)
	}
	return built.Digest()
}

func push(ctx context.Context, destination string, built artifact) error {
	// Strictly, so that a slip such as "refit" does not publish to Docker Hub.
	ref, err := name.ParseReference(destination, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("%w: name the registry, the repository and a tag", err)
	}
	return remote.Push(ref, built, registryOptions(ctx)...)
}

// writeLayout makes built the layout's one image.
func writeLayout(dir string, built artifact) error {
	folder, err := layout.FromPath(dir)
	if errors.Is(err, fs.ErrNotExist) {
		folder, err = layout.Write(dir, empty.Index)
	}
	if err != nil {
		return err
	}
	var all match.Matcher = func(v1.Descriptor) bool { return true }
	switch built := built.(type) {
	case v1.Image:
		return folder.ReplaceImage(built, all)
	case v1.ImageIndex:
		return folder.ReplaceIndex(built, all)
	default:
		return fmt.Errorf("%T is neither an image nor an index", built)
	}
}

func registryOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}
