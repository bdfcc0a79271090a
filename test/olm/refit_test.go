package olm

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/test/internal/harness"
)

func (s *site) testRefit(t *testing.T) {
	system, shop := s.begin(t, "refit-system"), s.begin(t, "shop")
	system.Kubectl("label", "namespace", system.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	hello := func(spec, image string) string {
		return fmt.Sprintf("chart: {name: hello}, %s, values: {image: %q}", spec, image)
	}

	t.Log("A Subscription installs the released version")
	subscribe(system, "refit", releasedVersion)
	shop.Release("automatic", hello("management: Automatic", s.app))
	shop.Release("manual", hello("version: 1.0.0", s.app))
	system.Deploy("trusted", hello("version: 1.0.0", s.app))
	shop.Ready("automatic")
	shop.Ready("manual")
	system.Eventually("Upgradeable", func() error { return upgradeable(system, releasedVersion, "True") })
	traffic := []func(){sendTraffic(shop, "automatic"), sendTraffic(shop, "manual"), sendTraffic(system, "trusted")}
	untouched := func() string {
		return shop.Kubectl("get", "pods", "--all-namespaces", "-l=app.kubernetes.io/instance in (automatic,trusted)", "-o=jsonpath={.items[*].metadata.uid}")
	}
	before := untouched()

	t.Log("OLM waits while a handover runs")
	shop.Release("manual", hello("version: 1.0.1", s.Node.Registry.Host+"/missing"))
	system.Eventually("a block", func() error { return upgradeable(system, releasedVersion, "False", "shop/manual") })
	approve(system, "refit.v"+version.Version)
	waits := func() error {
		return shows(system, "csv/refit.v"+version.Version, "{.status.phase} {.status.reason}: {.status.message}", "Pending OperatorConditionNotUpgradeable", "shop/manual")
	}
	system.Eventually("OLM to wait", waits)
	system.Throughout(5*time.Second, "OLM waits", func() error {
		return errors.Join(waits(), shows(system, "deployment/refit", "{..image}", "/refit:"+releasedVersion))
	})

	t.Log("The handover ends, and OLM upgrades")
	shop.Release("manual", hello("version: 1.0.1", s.app))
	awaitInstalled(system, "refit.v"+version.Version)
	shop.ReconciledBy("automatic", version.Version)
	system.ReconciledBy("trusted", version.Version)
	if got := shop.ReconciledBy("manual", version.Version).Status.ObservedState.Version; got != "1.0.1" {
		t.Errorf("the handover ended at version %s", got)
	}
	system.Eventually("Upgradeable", func() error { return upgradeable(system, version.Version, "True") })

	t.Log("Removing the operator leaves the releases running")
	system.Kubectl("delete", "subscriptions.operators.coreos.com", "refit")
	system.Kubectl("delete", "csv", "-l", "operators.coreos.com/refit.refit-system")
	system.Kubectl("wait", "pods", "--for=delete", "-l=app.kubernetes.io/name=refit", "--timeout=2m")
	for _, finish := range traffic {
		finish()
	}
	if now := untouched(); now != before || now == "" {
		t.Errorf("the releases that render the same had the pods %q, and have %q", before, now)
	}
}

// upgradeable reads the status, to which OLM copies what the operator says.
func upgradeable(c *harness.Case, version string, parts ...string) error {
	return shows(c, "operatorcondition/refit.v"+version, `{.status.conditions[?(@.type=="Upgradeable")]['status','message']}`, parts...)
}
