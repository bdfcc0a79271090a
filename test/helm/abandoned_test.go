package helm

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// migrate is a pre-upgrade hook, if the values ask for it.
var migrate = when(".Values.migrate", job("migrate", "helm.sh/hook: pre-upgrade", ""))

// failHooksAfterATimeout leaves a release whose applied revision, with the value a: 2,
// has timed out, and whose later attempts have all failed before they changed anything.
func failHooksAfterATimeout(c *harness.Case, attempts int) {
	c.T.Helper()
	install(c, "a: 1", settings, seed, migrate)
	c.Release("app", app("1.0.0", "a: 2, seed: hold", "timeout: 1s"))
	awaitData(c, "settings", "a", "2")
	c.Stalled("app", v1alpha1.ReasonTimedOut)
	for attempt := range attempts {
		c.Release("app", app("1.0.0", fmt.Sprintf("a: %d, migrate: fail", 3+attempt)))
		c.Await("app", "to fail in its hook", func(release *v1alpha1.ChartRelease) error {
			latest := release.Status.History[0]
			if int(latest.Number) != 3+attempt || latest.Failure == nil {
				return fmt.Errorf("its latest revision is %+v", latest)
			}
			return differs(latest.Failure.Reason, v1alpha1.ReasonHookFailed)
		})
	}
}

// repaired deletes the ConfigMap settings, and returns its data once it is back.
func repaired(c *harness.Case) map[string]string {
	c.T.Helper()
	c.Delete("settings", &corev1.ConfigMap{})
	c.Eventually("the deleted ConfigMap to be repaired", func() error { return c.Read("settings", &corev1.ConfigMap{}) })
	return data(c, "settings")
}

func TestAnAbandonedRevisionIsRepairedWhileItRuns(t *testing.T) {
	c := begin(t)
	failHooksAfterATimeout(c, 1)
	equal(c, "the repaired value", repaired(c)["a"], "2")
	c.Stalled("app", v1alpha1.ReasonHookFailed, "migrate")
}

func TestFailedHooksNeverPushTheRunningRevisionOutOfHistory(t *testing.T) {
	c := begin(t)
	failHooksAfterATimeout(c, 5)
	equal(c, "the repaired value", repaired(c)["a"], "2")

	var kept []int32
	for _, revision := range c.Stalled("app", v1alpha1.ReasonHookFailed, "migrate").Status.History {
		kept = append(kept, revision.Number)
	}
	equal(c, "the revisions in history", kept, []int32{7, 6, 5, 2, 1})
}

func TestAFixReplacesAPodThatAnAbandonedRevisionBroke(t *testing.T) {
	c := begin(t)
	database := fmt.Sprintf(`apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {%s: "{{ .Values.db }}"}}
    spec: {containers: [{name: main, image: db}]}`, cluster.BehaviourAnnotation)
	install(c, "db: one", database, migrate)
	c.Release("app", app("1.0.0", "db: "+cluster.NeverReady))
	c.Eventually("the broken pod", func() error {
		var pod corev1.Pod
		if err := c.Read("db-0", &pod); err != nil {
			return err
		}
		return differs(pod.Annotations[cluster.BehaviourAnnotation], cluster.NeverReady)
	})
	c.Release("app", app("1.0.0", "db: two, migrate: fail"))
	c.Stalled("app", v1alpha1.ReasonHookFailed, "migrate")
	c.Deploy("app", app("1.0.0", "db: two"))
}
