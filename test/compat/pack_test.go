package compat

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/refit-operator/refit/test/internal/harness"
)

func TestPackFollowsAReleasesOutput(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		dir := t.TempDir()
		pack := func(binary, version, chart string, flags ...string) string {
			must(t, os.WriteFile(filepath.Join(dir, "pack.yaml"), fmt.Appendf(nil,
				"{apiVersion: pack.refit.dev/v1alpha1, name: greeter, version: %s, api: {group: example.com, kind: Greeter}, charts: [%q], registry: registry.example/team}",
				version, harness.Root("manifests", "charts", "hello", chart)), 0o600))
			return run(t, dir, binary, append([]string{"pack", "pack.yaml"}, flags...)...)
		}
		pack(r.binary(t), "1.0.0", "1.0.0")
		report := pack(checkoutBinary(t), "1.1.0", "1.0.1", "--previous", "dist/1.0.0")
		entry := filepath.Join("catalog", "greeter", "bundles", "greeter.v1.0.0.yaml")
		before, err := os.ReadFile(filepath.Join(dir, "dist", "1.0.0", entry))
		must(t, err)
		after, err := os.ReadFile(filepath.Join(dir, "dist", "1.1.0", entry))
		must(t, err)
		if !bytes.Equal(before, after) || !strings.Contains(report, "recreates Deployment") {
			t.Errorf("the released entry has changed, or the upgrade is not predicted:\n%s", report)
		}
	})
}
