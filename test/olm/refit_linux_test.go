package olm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/refit-operator/refit/internal/pack/artifact"
	checkout "github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const (
	first, second = harness.FirstVersion, "0.99.0"
	// newChart is a version of hello that only the second build has. It changes the selector.
	newChart = "1.99.0"
)

func testRefit(t *testing.T) {
	t.Parallel()
	system, shop := begin(t, "refit-system"), begin(t, "shop")
	system.Kubectl("label", "namespace", system.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	_, err := registry.PushRefit(t.Context(), second, "-overlay="+overlayWithNewChart(system))
	system.Must(err)
	catalog := artifact.Catalog(t.TempDir())
	addInline(system, catalog, bundleOf(system, first), "stable", "fast")
	addInline(system, catalog, bundleOf(system, second), "fast")

	t.Log("A Subscription installs the first build")
	operator := registry.Follow(system, system.Namespace, "refit")
	subscribe(system, catalog, "refit")
	awaitInstalled(system, "refit.v"+first)
	shop.Deploy("automatic", "chart: {name: hello}, management: Automatic")
	shop.Deploy("manual", "chart: {name: hello}, version: 1.0.0")
	system.Deploy("trusted", "chart: {name: hello}")
	system.Eventually("Upgradeable", func() error { return upgradeable(system, first, "True") })
	keptAutomatic, keptManual := shop.KeepsEndpoints("automatic", 2, 2), shop.KeepsEndpoints("manual", 2, 2)
	oldDeployment, trustedPods := harness.Get[appsv1.Deployment](shop, "automatic"), system.Kubectl("get", "pods", "-l=app.kubernetes.io/instance=trusted", "-o=name")

	t.Log("OLM waits while a handover runs")
	shop.Release("manual", fmt.Sprintf("chart: {name: hello}, version: 1.0.1, values: {podAnnotations: {%s: %s}}", cluster.BehaviourAnnotation, cluster.NeverReady))
	system.Eventually("a block", func() error { return upgradeable(system, first, "False", "shop/manual") })
	switchChannel(system, "refit", "fast")
	waits := func() error {
		return shows(system, "csv/refit.v"+second, "{.status.phase} {.status.reason}: {.status.message}", "Pending OperatorConditionNotUpgradeable", "shop/manual")
	}
	system.Eventually("OLM to wait", waits)
	system.Throughout(5*time.Second, "OLM waits", func() error {
		return errors.Join(waits(), shows(system, "deployment/refit", "{..image}", "/refit:"+first))
	})

	t.Log("The handover ends, and OLM upgrades")
	shop.Eventually("the handover to end", func() error {
		_, err := env.Kubectl(t.Context(), "", "annotate", "--namespace", shop.Namespace, "pods", "--all", cluster.BehaviourAnnotation+"-")
		return errors.Join(err, shows(shop, "chartrelease/manual", "{.status.observedState.version}", "1.0.1"))
	})
	awaitInstalled(system, "refit.v"+second)
	for name, want := range map[string]string{"automatic": newChart, "manual": "1.0.1"} {
		if got := shop.ReconciledBy(name, second).Status.ObservedState.Version; got != want {
			t.Errorf("%s runs version %s of its chart, want %s", name, got, want)
		}
	}
	system.ReconciledBy("trusted", second)
	keptAutomatic()
	keptManual()
	if harness.Get[appsv1.Deployment](shop, "automatic").UID == oldDeployment.UID {
		t.Error("the automatic release did not cross a selector change")
	}
	if now := system.Kubectl("get", "pods", "-l=app.kubernetes.io/instance=trusted", "-o=name"); now != trustedPods {
		t.Errorf("a release that renders the same had the pods %q, and has %q", trustedPods, now)
	}
	system.Eventually("Upgradeable", func() error { return upgradeable(system, second, "True") })

	t.Log("Removing the operator leaves the releases running")
	pods := shop.Pods()
	system.Kubectl("delete", "subscriptions.operators.coreos.com", "refit")
	system.Kubectl("delete", "csv", "-l", "operators.coreos.com/refit.refit-system")
	system.Eventually("the operator to end", func() error {
		if image := operator.Image(); image != "" {
			return fmt.Errorf("%s runs", image)
		}
		return nil
	})
	shop.Throughout(5*time.Second, "the releases run on", func() error {
		if now := shop.Pods(); !maps.Equal(pods, now) {
			return fmt.Errorf("the pods were %v, and are %v", pods, now)
		}
		return nil
	})
	shop.Ready("automatic")
	keptAutomatic()
	keptManual()
}

// upgradeable reads the status, to which OLM copies what the operator says.
func upgradeable(c *harness.Case, version string, parts ...string) error {
	return shows(c, "operatorcondition/refit.v"+version, `{.status.conditions[?(@.type=="Upgradeable")]['status','message']}`, parts...)
}

// bundleOf copies the checkout's bundle, and gives it a version and the image in the test's registry.
func bundleOf(c *harness.Case, version string) string {
	dir := c.T.TempDir()
	c.Must(os.CopyFS(dir, os.DirFS(harness.Root("bundle"))))
	path := filepath.Join(dir, "manifests", "refit.clusterserviceversion.yaml")
	csv, err := os.ReadFile(path)
	c.Must(err)
	edited := strings.NewReplacer("ghcr.io/refit-operator/refit:"+checkout.Version, registry.Host+"/refit:"+version, checkout.Version, version).Replace(string(csv))
	c.Must(os.WriteFile(path, []byte(edited), 0o600))
	return dir
}

// overlayWithNewChart returns a file for go build -overlay that adds newChart to the built-in catalog.
func overlayWithNewChart(c *harness.Case) string {
	files, err := artifact.ReadTree(os.DirFS(harness.Root("manifests", "charts", "hello", "1.1.0")), "")
	c.Must(err)
	edit := strings.NewReplacer("version: 1.1.0", "version: "+newChart, "app.kubernetes.io/name: hello", "app.kubernetes.io/name: greeter")
	dir, replace := c.T.TempDir(), map[string]string{}
	for name, file := range files {
		content := filepath.Join(dir, fmt.Sprint(len(replace)))
		c.Must(os.WriteFile(content, []byte(edit.Replace(string(file.Data))), 0o600))
		replace[harness.Root("manifests", "charts", "hello", newChart, name)] = content
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	c.Must(err)
	path := filepath.Join(dir, "overlay.json")
	c.Must(os.WriteFile(path, overlay, 0o600))
	return path
}
