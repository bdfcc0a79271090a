// Package registry serves container images on loopback, and builds small ones from local files.
package registry

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/refit-operator/refit/internal/pack/artifact"
)

// Registry keeps its images in memory.
type Registry struct {
	// Host is the registry's part of an image reference.
	Host string

	server *httptest.Server
	dir    string
}

// Start also hides the user's registry credentials from the process.
func Start() (*Registry, error) {
	dir, err := os.MkdirTemp("", "refit-registry-")
	if err != nil {
		return nil, err
	}
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	return &Registry{Host: server.Listener.Addr().String(), server: server, dir: dir}, os.Setenv("DOCKER_CONFIG", dir)
}

// Stop ends the registry.
func (r *Registry) Stop() {
	r.server.Close()
	_ = os.RemoveAll(r.dir)
}

// Build compiles a main package of this module into dir, linked statically, and returns the binary's path.
func Build(ctx context.Context, dir, importPath string) (string, error) {
	binary := filepath.Join(dir, path.Base(importPath))
	// These are the settings of `make image`, so that both use one build cache.
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary, importPath)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", importPath, err, out)
	}
	return binary, nil
}

// PushPackage is Build, then PushBinary.
func (r *Registry) PushPackage(ctx context.Context, importPath string) (string, error) {
	binary, err := Build(ctx, r.dir, importPath)
	if err != nil {
		return "", err
	}
	return r.PushBinary(ctx, binary)
}

// PushBinary makes an image of one of this machine's binaries and its shared libraries, and returns the
// reference. The binary is the entry point, args are its default arguments, and its user is not root.
func (r *Registry) PushBinary(ctx context.Context, binary string, args ...string) (string, error) {
	name := filepath.Base(binary)
	return r.push(ctx, name, map[string]string{name: binary}, func(config *v1.Config) {
		config.Entrypoint, config.Cmd, config.User = []string{"/" + name}, args, "65532:65532"
	})
}

// PushTools makes an image that has some of this machine's binaries in /bin, and runs as root.
func (r *Registry) PushTools(ctx context.Context, name string, binaries ...string) (string, error) {
	sources := map[string]string{"tmp/.keep": os.DevNull}
	for _, binary := range binaries {
		sources["bin/"+filepath.Base(binary)] = binary
	}
	return r.push(ctx, name, sources, func(config *v1.Config) { config.Env = []string{"PATH=/bin"} })
}

// push takes the paths on this machine by those in the image.
func (r *Registry) push(ctx context.Context, name string, sources map[string]string, configure func(*v1.Config)) (string, error) {
	for _, binary := range slices.Collect(maps.Values(sources)) {
		for _, library := range sharedLibraries(ctx, binary) {
			sources[library[1:]] = library
		}
	}
	files := artifact.Files{}
	for target, source := range sources {
		data, err := os.ReadFile(source)
		if err != nil {
			return "", err
		}
		files[target] = artifact.File{Data: data, Executable: true}
	}
	image := artifact.Image{Architectures: map[string]artifact.Files{runtime.GOARCH: files}, Configure: configure}
	reference := r.Host + "/" + name + ":local"
	_, err := image.Publish(ctx, reference)
	return reference, err
}

var absolutePath = regexp.MustCompile(`/\S+`)

func sharedLibraries(ctx context.Context, binary string) []string {
	listed, _ := exec.CommandContext(ctx, "ldd", binary).Output() // It fails for a static binary, which needs none.
	return absolutePath.FindAllString(string(listed), -1)
}
