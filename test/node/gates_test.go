package node

import (
	"fmt"
	"testing"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func TestAVersionThatIsReadyButServesErrorsIsRolledBack(t *testing.T) {
	t.Parallel()
	c := begin(t)
	// The window is always open. It shows that the operator's image knows time zones.
	const gates = `, test: {enable: true}, onFailure: Rollback, windows: [{schedule: "* * * * *", duration: 1h, timeZone: Europe/Berlin}]`
	values := oneDeployment("ok")
	values.Hooks = map[string]string{"test": "ok"}
	c.Deploy("web", specOf(c, "web", values)+gates)
	c.Condition("web", v1alpha1.ConditionUpToDate, v1alpha1.ReasonCurrent)

	values.Text = "error"
	c.Release("web", specOf(c, "web", values)+gates)
	c.Stalled("web", v1alpha1.ReasonRolledBack, "the test hook Job", `the answer is "error", not "ok"`)
	c.Kubectl("annotate", "chartrelease", "web", v1alpha1.AnnotationTest+"=again")
	c.Await("web", "to pass its test again", func(release *v1alpha1.ChartRelease) error {
		if run := release.Status.TestRequest; run == nil || run.Result != v1alpha1.TestPassed {
			return fmt.Errorf("the run is %+v", run)
		}
		return nil
	})
}

func TestAVersionThatCrashesLaterIsRolledBack(t *testing.T) {
	t.Parallel()
	c := begin(t)
	spec := specOf(c, "web", oneDeployment("ok")) + ", onFailure: Rollback"
	c.Deploy("web", spec+", readiness: {stableFor: 2s}")
	// A new pod is ready after 5 s. All must be before the first one crashes.
	c.Release("web", spec+`, readiness: {stableFor: 2m}, patches: [{target: {kind: Deployment}, patch: "[
  {op: add, path: /spec/template/spec/containers/0/args/-, value: -crash=25s},
  {op: add, path: /spec/strategy, value: {rollingUpdate: {maxSurge: 100%}}}]"}]`)
	c.Stalled("web", v1alpha1.ReasonRolledBack, "did not stay healthy for 2m0s", "exit code 1", "out of luck")
}
