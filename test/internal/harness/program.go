package harness

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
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
