package artifact

import (
	"archive/tar"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func TestOperatorImageHasABinaryForEachArchitecture(t *testing.T) {
	ref := startRegistry(t) + "/refit:1"
	publish(t, standInOperator(t), ref)
	for _, arch := range []string{"amd64", "arm64"} {
		config, files := pull(t, ref, arch)
		if binary := files[BinaryPath]; string(binary.Data) != arch || !binary.Executable || config.Architecture != arch {
			t.Errorf("%s: got the binary %+v in an image for %s", arch, binary, config.Architecture)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files[rootsPath].Data) {
			t.Errorf("%s: no CA roots", arch)
		}
		if c := config.Config; c.User != "65532:65532" || c.Labels["label"] != "value" {
			t.Errorf("%s: the configuration is %+v", arch, c)
		}
	}
}

func TestLayoutHoldsTheSameImageAsARegistry(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	publish(t, testBundle(t, "1.0.0", "string").Image(), "oci:"+dir)
	publish(t, standInOperator(t), "oci:"+dir)
	pushed := publish(t, standInOperator(t), startRegistry(t)+"/refit:1")

	index := must(must(layout.ImageIndexFromPath(dir)).IndexManifest())
	if len(index.Manifests) != 1 || index.Manifests[0].Digest != pushed {
		t.Errorf("the layout holds %+v, want only %s", index.Manifests, pushed)
	}
}

func TestBundleImage(t *testing.T) {
	ref := startRegistry(t) + "/bundle:1"
	publish(t, testBundle(t, "1.0.0", "string").Image(), ref)
	config, files := pull(t, ref, "amd64")
	if config.Config.Labels[packageAnnotation] != "demo" || len(files["manifests/csv.yaml"].Data) == 0 || len(files[annotationsFile].Data) == 0 {
		t.Errorf("got the labels %v and %d files", config.Config.Labels, len(files))
	}
}

func TestCatalogImage(t *testing.T) {
	host, catalog := startRegistry(t), Catalog(t.TempDir())
	add(t, catalog, "1.0.0", "stable")
	base := host + "/opm:1"
	publish(t, standInOperator(t), base)

	for base, entrypoint := range map[string][]string{"": nil, base: {"/bin/opm"}} {
		publish(t, must(catalog.Image(base, []string{"amd64", "arm64"})), host+"/catalog:1")
		config, files := pull(t, host+"/catalog:1", "arm64")
		dir := config.Config.Labels["operators.operatorframework.io.index.configs.v1"]
		if _, ok := files[strings.TrimPrefix(dir, "/")+"/demo/package.yaml"]; !ok || !slices.Equal(config.Config.Entrypoint, entrypoint) {
			t.Errorf("on %q: package found: %t, configuration %+v", base, ok, config.Config)
		}
		if base != "" && string(files[BinaryPath].Data) != "arm64" {
			t.Error("the base's files for arm64 are missing")
		}
	}
}

func TestBaseOfAnotherArchitectureIsRejected(t *testing.T) {
	host := startRegistry(t)
	publish(t, testBundle(t, "1.0.0", "string").Image(), host+"/base:1")
	_, err := must(Catalog(t.TempDir()).Image(host+"/base:1", []string{"arm64"})).Publish(t.Context(), host+"/catalog:1")
	wantError(t, err, "for amd64 only")
}

func standInOperator(t *testing.T) *Image {
	binaries := map[string]string{}
	for _, arch := range []string{"amd64", "arm64"} {
		binaries[arch] = filepath.Join(t.TempDir(), arch)
		if err := os.WriteFile(binaries[arch], []byte(arch), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return must(OperatorImage(binaries, map[string]string{"label": "value"}))
}

func startRegistry(t *testing.T) (host string) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func publish(t *testing.T, image *Image, destination string) v1.Hash {
	t.Helper()
	digest, err := image.Publish(t.Context(), destination)
	if err != nil {
		t.Fatal(err)
	}
	return digest
}

func pull(t *testing.T, ref, arch string) (*v1.ConfigFile, Files) {
	t.Helper()
	image, err := remote.Image(must(name.ParseReference(ref)), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
	if err != nil {
		t.Fatal(err)
	}
	flat := mutate.Extract(image)
	defer flat.Close()
	files := Files{}
	for archive := tar.NewReader(flat); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return must(image.ConfigFile()), files
		} else if err != nil {
			t.Fatal(err)
		}
		files[header.Name] = File{Data: must(io.ReadAll(archive)), Executable: header.Mode&0o001 != 0}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}
