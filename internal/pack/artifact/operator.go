package artifact

import (
	"encoding/pem"
	"fmt"
	"maps"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	roots "golang.org/x/crypto/x509roots/fallback/bundle"
)

// The Dockerfile has the same layout.
const (
	// BinaryPath is where the image has refit.
	BinaryPath = "usr/local/bin/refit"
	// Home is that of helm-operator's image, so that ours can take its place as a base.
	Home      = "/opt/helm"
	rootsPath = "etc/ssl/certs/ca-certificates.crt"
	// certificateDirs are Go's own, and the one where OpenShift's trusted CAs are mounted. Of the bundle files that it knows, Go reads only the first.
	certificateDirs = "/etc/ssl/certs:/etc/pki/tls/certs:/etc/pki/ca-trust/extracted/pem"
)

// OperatorImage holds the refit binary and CA roots, and nothing else. Binaries
// has the path of a statically linked Linux build for each GOARCH.
func OperatorImage(binaries, labels map[string]string) (*Image, error) {
	architectures := map[string]Files{}
	for arch, path := range binaries {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("reading the binary for %s: %w", arch, err)
		}
		architectures[arch] = Files{BinaryPath: {Data: data, Executable: true}}
	}
	return &Image{
		Files:         Files{rootsPath: {Data: caRoots()}},
		Architectures: architectures,
		Configure: func(config *v1.Config) {
			config.Entrypoint = []string{"/" + BinaryPath, "run"}
			config.Env = []string{"HOME=" + Home, "PATH=/usr/local/bin", "SSL_CERT_DIR=" + certificateDirs}
			config.WorkingDir = Home
			// Numeric, or the kubelet cannot verify runAsNonRoot.
			config.User = "65532:65532"
			maps.Copy(config.Labels, labels)
		},
	}, nil
}

// caRoots are Mozilla's, pinned by go.mod, and not those of the machine that builds.
func caRoots() []byte {
	var out []byte
	for root := range roots.Roots() {
		// A PEM file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			out = append(out, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return out
}
