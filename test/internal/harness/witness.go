package harness

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

// That nothing happened means little if the operator never looked. These prove that it did, through the API alone.

// WitnessName names the release that Witness installs, and its objects.
const WitnessName = "witness"

// Witness installs a release without pods. Its labels are YAML in flow style, without the braces.
// The function that it returns waits until the release's operator has seen every change made so far
// to the namespace's ConfigMaps: it deletes the witness's own, which the same watch delivers last, and awaits the repair.
func (c *Case) Witness(labels string) (caughtUp func()) {
	c.T.Helper()
	c.Apply(fmt.Sprintf(`{apiVersion: refit.dev/v1alpha1, kind: ChartRelease, metadata: {name: %s, labels: {%s}},
  spec: {chart: {name: hello}, values: {replicaCount: 0}}}`, WitnessName, labels))
	c.Ready(WitnessName)
	return func() {
		c.T.Helper()
		c.Delete(WitnessName, &corev1.ConfigMap{})
		c.Eventually("the witness to be repaired", func() error { return c.Read(WitnessName, &corev1.ConfigMap{}) })
	}
}

// Reconcile makes the operator reconcile a release, and waits until its status says so. It raises the
// generation by setting spec.timeout and removing it again, so the release must not have a timeout of its own.
func (c *Case) Reconcile(name string) *v1alpha1.ChartRelease {
	c.T.Helper()
	c.Edit("witness", name, &v1alpha1.ChartRelease{}, "spec: {timeout: 1h}")
	c.Edit("witness", name, &v1alpha1.ChartRelease{}, "spec: {timeout: null}")
	return c.Await(name, "to be reconciled", func(release *v1alpha1.ChartRelease) error {
		if release.Status.ObservedGeneration != release.Generation {
			return fmt.Errorf("generation %d is observed, not %d", release.Status.ObservedGeneration, release.Generation)
		}
		return nil
	})
}
