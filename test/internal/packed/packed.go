// Package packed makes operators of third-party charts with refit pack, as their vendors would.
package packed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/kubelet"
)

// Product is an operator for a chart in the directory that CHARTS names.
type Product struct {
	Chart, Kind string
	// Refit is the path of the binary, which Registry has as the image of the first version.
	Refit    string
	Registry *kubelet.Registry
}

// Release is what refit pack wrote and printed.
type Release struct {
	Dir, Version, ChartVersion, Report string
}

// Name is that of the operator's package, Deployment and ServiceAccount.
func (p Product) Name() string { return p.Chart + "-operator" }

// Sample is the path of a resource named example.
func (r Release) Sample() string { return filepath.Join(r.Dir, "samples", "example.yaml") }

// PackOldAndNew packs and pushes two releases, each with one of the chart's two versions.
func (p Product) PackOldAndNew(c *harness.Case) (older, newer Release) {
	c.T.Helper()
	if os.Getenv("CHARTS") == "" {
		c.T.Skip("CHARTS is not set: name a directory of third-party charts")
	}
	catalog, err := source.NewCatalog(os.DirFS(filepath.Join(os.Getenv("CHARTS"), p.Chart)))
	c.Must(err)
	versions, err := catalog.Versions(c.T.Context(), p.Chart)
	c.Must(err)
	slices.SortFunc(versions, func(a, b string) int { return semver.MustParse(a).Compare(semver.MustParse(b)) })
	older = p.pack(c, "1.0.0", versions[0])
	return older, p.pack(c, "2.0.0", versions[len(versions)-1], "--previous", older.Dir)
}

func (p Product) pack(c *harness.Case, version, chartVersion string, flags ...string) Release {
	c.T.Helper()
	dir := c.T.TempDir()
	config, output := filepath.Join(dir, "pack.yaml"), filepath.Join(dir, version)
	archive := filepath.Join(os.Getenv("CHARTS"), p.Chart, p.Chart+"-"+chartVersion+".tgz")
	c.Must(os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: pack.refit.dev/v1alpha1
name: %s
version: %s
api: {group: charts.example.com, kind: %s}
charts: [%q]
registry: %s
base: %[5]s/refit:%s
architectures: [%s]
`, p.Name(), version, p.Kind, archive, p.Registry.Host, harness.FirstVersion, runtime.GOARCH), 0o600))
	report, err := exec.CommandContext(c.T.Context(), p.Refit, append([]string{"pack", config, "--push", "--output", output}, flags...)...).CombinedOutput()
	if err != nil {
		c.T.Fatalf("refit pack: %v\n%s", err, report)
	}
	c.T.Logf("%s", report)
	return Release{Dir: output, Version: version, ChartVersion: chartVersion, Report: string(report)}
}

// AwaitDeployed waits until the sample is ready at the release's chart version, and bears the release's reconciledVersion.
func (p Product) AwaitDeployed(c *harness.Case, release Release) {
	c.T.Helper()
	c.Eventually(p.Chart+" "+release.ChartVersion, func() error {
		resource := &unstructured.Unstructured{}
		resource.SetGroupVersionKind(schema.GroupVersionKind{Group: "charts.example.com", Version: "v1alpha1", Kind: p.Kind})
		if err := c.Read("example", resource); err != nil {
			return err
		}
		typed, err := object.As[struct {
			Status v1alpha1.ChartReleaseStatus `json:"status"`
		}](resource)
		if err != nil {
			return err
		}
		status := typed.Status
		if status.ReconciledVersion != release.Version+"-1" || status.ObservedState.Version != release.ChartVersion ||
			!meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady) {
			return fmt.Errorf("its reconciledVersion is %q, and has %+v", status.ReconciledVersion, status.Conditions)
		}
		return nil
	})
}
