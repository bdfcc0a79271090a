package olm

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/refit-operator/refit/test/internal/harness"
)

// testPacked crosses a selector change with the permissions that OLM grants for one namespace.
func (s *site) testPacked(t *testing.T) {
	system, team := s.begin(t, "greeter-system"), s.begin(t, "team")
	awaitReconciled := func(parts ...string) {
		team.Eventually(fmt.Sprint(parts), func() error {
			return shows(team, "greeter/welcome", `{.status.reconciledVersion} chart {.status.observedState.version} {.status.conditions[?(@.type=="Ready")]['status','message']}`, parts...)
		})
	}
	subscribe(system, "greeter", "1.0.0", team.Namespace)
	team.Eventually("the kind to be served", func() error {
		return team.TryApply("test", "{apiVersion: charts.example.com/v1alpha1, kind: Greeter, metadata: {name: welcome}, spec: {}}")
	})
	awaitReconciled("1.0.0-1", "chart 1.0.0 True")
	before, finish := harness.Get[appsv1.Deployment](team, "welcome"), sendTraffic(team, "welcome")

	approve(system, "greeter.v1.1.0")
	awaitInstalled(system, "greeter.v1.1.0")
	awaitReconciled("1.1.0-1", "chart 1.0.1 True")
	finish()
	if harness.Get[appsv1.Deployment](team, "welcome").UID == before.UID {
		t.Error("the selector changed, but the Deployment is the same")
	}

	account := "--as=system:serviceaccount:" + system.Namespace + ":greeter"
	if answer, _ := s.Kubectl(t.Context(), "", "auth", "can-i", "delete", "deployments", "--namespace=default", account); answer != "no\n" {
		t.Errorf("may the operator delete Deployments in a namespace that it does not serve? %s", answer)
	}
	team.Kubectl("delete", "greeter/welcome", "--timeout=2m")
	team.Must(team.Absent("welcome", &appsv1.Deployment{}))
}
