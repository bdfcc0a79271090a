package node

import (
	"maps"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func TestHookJobsSucceedAndFail(t *testing.T) {
	t.Parallel()
	c := begin(t)
	c.Deploy("web", specOf(c, "web", oneDeployment("old")))
	pods := c.Pods()
	requests := sendTraffic(c, "web", "old")

	upgrade := oneDeployment("new")
	upgrade.Hooks = map[string]string{"pre-upgrade": "something else"}
	c.Release("web", specOf(c, "web", upgrade))
	c.Stalled("web", v1alpha1.ReasonHookFailed, "pre-upgrade")
	c.Contains(c.Kubectl("logs", "job/pre-upgrade"), `the answer is "old", not "something else"`)
	serving := c.Pods()
	maps.DeleteFunc(serving, func(name string, _ types.UID) bool { return strings.HasPrefix(name, "pre-upgrade-") })
	if !maps.Equal(serving, pods) {
		t.Errorf("after a failed hook the pods are %v, not %v", serving, pods)
	}

	upgrade.Hooks = map[string]string{"pre-upgrade": "old", "post-upgrade": "new"}
	c.Deploy("web", specOf(c, "web", upgrade))
	c.Contains(c.Kubectl("logs", "job/pre-upgrade"), `the answer is "old"`+"\n")
	c.Contains(c.Kubectl("logs", "job/post-upgrade"), `the answer is "new"`+"\n")
	awaitGone(c, pods)
	requests.finishWithoutLoss("new")
}
