package e2e

import (
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/test/internal/harness"
)

func TestHelloThroughItsLife(t *testing.T) {
	c := begin(t)
	c.Kubectl("label", "namespace", c.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	first := c.Start(harness.Setup{Untrusted: true})
	release := c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	if status := release.Status; status.ReconciledVersion != "0.1.0-1" || status.ObservedState.Version != "1.0.0" || status.AvailableVersion != "1.1.0" {
		t.Errorf("status after the install: %+v", status)
	}

	pods := c.Pods()
	first.Stop()
	upgraded := time.Now()
	c.Start(harness.Setup{Version: "0.2.0-rc.1", Untrusted: true})
	c.ReconciledBy("web", "0.2.0-rc.1")
	c.Must(harness.None(c.ChildWrites(upgraded)))
	if !maps.Equal(pods, c.Pods()) {
		t.Error("an operator upgrade that renders the same restarted pods")
	}

	old := harness.Get[appsv1.Deployment](c, "web")
	keptEndpoints := c.KeepsEndpoints("web", 2, 2)
	c.Deploy("web", "chart: {name: hello}, version: 1.0.1")
	keptEndpoints()
	if harness.Get[appsv1.Deployment](c, "web").UID == old.UID {
		t.Error("the selector changed, but the Deployment is the same")
	}
	c.Event("Recreating", "Deployment", "spec.selector")

	c.Uninstall("web")
	c.Must(c.Absent("web", &appsv1.Deployment{}))
	c.Must(c.Absent("web", &corev1.Service{}))
	var secrets corev1.SecretList
	if c.List(&secrets); len(secrets.Items) > 0 {
		t.Errorf("%d Secrets are left", len(secrets.Items))
	}
}
