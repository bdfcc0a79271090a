// Dist writes what a release offers for download: an archive for each platform,
// install.yaml and their checksums. It runs in the repository's root.
package main

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/refit-operator/refit/internal/version"
)

const allPlatforms = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64"

type release struct {
	version, image, dir string
	// quick keeps the Go settings of the environment, and with them its build cache.
	quick bool
	sums  strings.Builder
}

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.version, "version", version.Version, "the version that the binaries report")
	flag.StringVar(&r.image, "image", "", "the operator's image in install.yaml (default: the project's, at that version)")
	flag.StringVar(&r.dir, "dir", "dist", "the directory to write to")
	flag.BoolVar(&r.quick, "quick", false, "for a trial: build for this machine alone, and not reproducibly")
	platforms := flag.String("platforms", "", "GOOS/GOARCH pairs, separated by spaces (default: "+allPlatforms+")")
	flag.Parse()
	if r.quick {
		*platforms = runtime.GOOS + "/" + runtime.GOARCH
	}
	if err := r.write(strings.Fields(cmp.Or(*platforms, allPlatforms))); err != nil {
		log.Fatal(err)
	}
}

func (r *release) write(platforms []string) error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	manifests := exec.Command("go", "run", "./hack/release", "manifests", "-image", cmp.Or(r.image, "ghcr.io/refit-operator/refit:"+r.version))
	manifests.Stderr = os.Stderr
	install, err := manifests.Output()
	if err != nil {
		return fmt.Errorf("making install.yaml: %w", err)
	}
	if err := r.add("install.yaml", install); err != nil {
		return err
	}
	for _, platform := range platforms {
		if err := r.addArchive(platform); err != nil {
			return fmt.Errorf("%s: %w", platform, err)
		}
	}
	return os.WriteFile(filepath.Join(r.dir, "checksums.txt"), []byte(r.sums.String()), 0o644)
}

func (r *release) add(name string, content []byte) error {
	fmt.Fprintf(&r.sums, "%x  %s\n", sha256.Sum256(content), name)
	fmt.Println(filepath.Join(r.dir, name))
	return os.WriteFile(filepath.Join(r.dir, name), content, 0o644)
}

func (r *release) addArchive(platform string) error {
	goos, goarch, _ := strings.Cut(platform, "/")
	binary, err := r.build(goos, goarch)
	if err != nil {
		return err
	}
	license, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	extension, content, err := archive(goos, binary, license)
	if err != nil {
		return err
	}
	return r.add(fmt.Sprintf("refit_%s_%s_%s%s", r.version, goos, goarch, extension), content)
}

func (r *release) build(goos, goarch string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "refit-dist")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	path := filepath.Join(scratch, "refit")
	build := exec.Command("go", "build", "-o", path, "-ldflags", "-s -w -X github.com/refit-operator/refit/internal/version.Version="+r.version)
	if !r.quick {
		build.Args = append(build.Args, "-trimpath")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	}
	build.Args, build.Stderr = append(build.Args, "./cmd/refit"), os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("go build: %w", err)
	}
	return os.ReadFile(path)
}
