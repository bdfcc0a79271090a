package harness

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/refit-operator/refit/test/internal/cluster"
)

// Build compiles the refit binary, as the given version, into dir.
func Build(ctx context.Context, dir, version string) (string, error) {
	path := filepath.Join(dir, "refit-"+version)
	build := exec.CommandContext(ctx, "go", "build", "-o", path,
		"-ldflags=-s -w -X github.com/refit-operator/refit/internal/version.Version="+version, "./cmd/refit")
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building refit %s: %w\n%s", version, err, out)
	}
	return path, nil
}

// Tool returns a function that runs a tool in a directory, in the case's namespace, and returns its output. It skips the
// test if the tool cannot be installed. The tool has a home of its own, and a proxy that lets nothing leave loopback.
func (c *Case) Tool(name, dir string) func(args ...string) string {
	c.T.Helper()
	binary, err := cluster.Tool(c.T.Context(), name)
	if errors.Is(err, cluster.ErrNoMicromamba) {
		c.T.Skip(err)
	}
	c.Must(err)
	const closedPort = "http://127.0.0.1:1"
	environment := []string{
		"HOME=" + c.T.TempDir(), "KUBECONFIG=" + c.Kubeconfig, "HELM_NAMESPACE=" + c.Namespace, "COSIGN_PASSWORD=",
		"HTTPS_PROXY=" + closedPort, "HTTP_PROXY=" + closedPort,
	}
	return func(args ...string) string {
		c.T.Helper()
		cmd := exec.CommandContext(c.T.Context(), binary, args...)
		cmd.Dir, cmd.Env = dir, environment
		out, err := cmd.CombinedOutput()
		if err != nil {
			c.T.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, out)
		}
		return string(out)
	}
}
