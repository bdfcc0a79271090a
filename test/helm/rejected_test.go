package helm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// flawed is an object that the server rejects, if the values ask for it.
var flawed = when(".Values.flawed", configMap("flawed", `"not a key": x`))

// awaitRejections waits until the server has rejected the flawed object that many times.
func awaitRejections(c *harness.Case, count int) {
	c.T.Helper()
	c.Eventually("the operator to try the edit again", func() error {
		tries := slices.DeleteFunc(c.Requests(time.Time{}), func(request cluster.AuditEvent) bool { return request.Name != "flawed" || !request.DryRun })
		if len(tries) < count {
			return fmt.Errorf("it has tried %d times", len(tries))
		}
		return nil
	})
}

// failPlainJob leaves an upgrade whose Job has failed and was deleted.
func failPlainJob(c *harness.Case, more string) {
	c.T.Helper()
	install(c, "a: 1", settings, when(".Values.plain", job("plain", "", "ttlSecondsAfterFinished: 3600")), more)
	c.Release("app", app("1.0.0", "plain: fail"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "plain (failed: ")
	c.Kubectl("delete", "job", "plain", "--cascade=foreground") // As the TTL controller does.
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "plain", "failed and was removed")
}

func TestARejectedEditDoesNotRunAFailedJobAgain(t *testing.T) {
	c := begin(t)
	failPlainJob(c, flawed)
	c.Release("app", app("1.0.0", "plain: fail, flawed: true"))
	c.Stalled("app", v1alpha1.ReasonObjectRefused, "not a key")
	awaitRejections(c, 3)
	equal(c, "the runs while the edit is rejected", len(created(c, "jobs")), 1)

	c.Release("app", app("1.0.0", "plain: fail, a: 2"))
	c.Eventually("an edit that passes to run it again", func() error { return differs(len(created(c, "jobs")), 2) })
}

func runsOf(c *harness.Case, job string) int {
	return len(slices.DeleteFunc(created(c, "jobs"), func(name string) bool { return name != job }))
}

func TestAFailedHookDoesNotRunAFinishedJobAgain(t *testing.T) {
	c := begin(t)
	install(c, "a: 1, plain: one", settings, job("plain", "", "ttlSecondsAfterFinished: 3600"), migrate)
	c.Kubectl("delete", "job", "plain", "--cascade=foreground")

	c.Release("app", app("1.0.0", "a: 2, plain: two, migrate: fail"))
	c.Stalled("app", v1alpha1.ReasonHookFailed, "migrate")
	repaired(c)
	repaired(c) // The second repair shows that the first has written all its tiers.
	equal(c, "the runs", runsOf(c, "plain"), 1)
}

func TestAFailedHookDoesNotRunAFailedJobAgain(t *testing.T) {
	c := begin(t)
	failPlainJob(c, migrate)
	c.Release("app", app("1.0.0", "plain: fixed, migrate: fail"))
	c.Stalled("app", v1alpha1.ReasonHookFailed, "migrate")
	repaired(c)
	repaired(c)
	equal(c, "the runs", runsOf(c, "plain"), 1)
}
