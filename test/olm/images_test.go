package olm

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/refit-operator/refit/test/internal/harness"
)

// The release that is upgraded from.
const releasedVersion, releasedCommit = "0.1.0", "b4b2d5c493c698484028a60ee6a1114c4cc20a86"

func (s *site) run(dir string, argv ...string) {
	s.olm.T.Helper()
	cmd := exec.CommandContext(s.olm.T.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		s.olm.T.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// build is a version of Refit whose images are published.
type build struct{ binary, image string }

// publish pushes the operator's and the bundle's image of a source tree to where the node looks for the published ones.
func (s *site) publish(source, version string) build {
	registry := s.Node.Registry.Host + "/refit-operator"
	s.run(source, "make", "image", "bundle-image", "REGISTRY="+registry, "ARCHITECTURES="+runtime.GOARCH)
	return build{filepath.Join(source, "bin", "linux-"+runtime.GOARCH, "refit"), registry + "/refit:" + version}
}

func (s *site) publishReleased() build {
	source := s.olm.T.TempDir()
	archive := filepath.Join(s.olm.T.TempDir(), "source.tar")
	s.run(harness.Root(), "git", "archive", "--output", archive, releasedCommit)
	s.run(source, "tar", "-xf", archive)
	return s.publish(source, releasedVersion)
}

func (s *site) publishCatalog() string {
	image := s.Node.Registry.Host + "/refit-catalog:latest"
	s.run(harness.Root(), "make", "catalog-image", "CATALOG_IMG="+image, "OPM_IMG="+s.opm, "ARCHITECTURES="+runtime.GOARCH)
	return image
}

// publishPacked packs two releases of an operator, each with a version of Refit, and returns their catalog's image. The second changes a selector.
func (s *site) publishPacked(first, second build) string {
	dir := s.olm.T.TempDir()
	pack := func(with build, version, chart string, flags ...string) {
		s.olm.Must(os.WriteFile(filepath.Join(dir, "pack.yaml"), fmt.Appendf(nil, `
apiVersion: pack.refit.dev/v1alpha1
name: greeter
version: %s
api: {group: charts.example.com, kind: Greeter}
charts: [%q]
overrideValues: {image: %q}
registry: %s
base: %s
catalogBase: %s
architectures: [%s]
`, version, harness.Root("manifests", "charts", "hello", chart), s.app, s.Node.Registry.Host, with.image, s.opm, runtime.GOARCH), 0o600))
		s.run(dir, append([]string{with.binary, "pack", "pack.yaml", "--push"}, flags...)...)
	}
	pack(first, "1.0.0", "1.0.0")
	pack(second, "1.1.0", "1.0.1", "--previous", "dist/1.0.0", "--pin")
	return s.Node.Registry.Host + "/greeter-catalog:latest"
}
