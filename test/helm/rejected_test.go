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

func TestARejectedEditDoesNotRunAFailedJobAgain(t *testing.T) {
	c := begin(t)
	install(c, "a: 1", settings, when(".Values.plain", job("plain", "", "ttlSecondsAfterFinished: 3600")), flawed)
	c.Release("app", app("1.0.0", "plain: fail"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "plain (failed: ")
	c.Kubectl("delete", "job", "plain", "--cascade=foreground") // As the TTL controller does.
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "plain", "failed and was removed")

	c.Release("app", app("1.0.0", "plain: fail, flawed: true"))
	c.Stalled("app", v1alpha1.ReasonObjectRefused, "not a key")
	awaitRejections(c, 3)
	equal(c, "the runs while the edit is rejected", len(created(c, "jobs")), 1)

	c.Release("app", app("1.0.0", "plain: fail, a: 2"))
	c.Eventually("an edit that passes to run it again", func() error { return differs(len(created(c, "jobs")), 2) })
}
