package node

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/load"
)

// The two controls show that the load generator reports no loss where there is none, and sees one where there is.

func TestRollingUpdateLosesNothing(t *testing.T) {
	t.Parallel()
	c := begin(t)
	c.Deploy("web", specOf(c, "web", oneDeployment("old")))
	before, pods := harness.Get[appsv1.Deployment](c, "web"), c.Pods()
	requests := sendTraffic(c, "web", "old")

	c.Deploy("web", specOf(c, "web", oneDeployment("new")))
	awaitGone(c, pods)
	requests.finishWithoutLoss("new")
	if harness.Get[appsv1.Deployment](c, "web").UID != before.UID {
		t.Error("the Deployment was recreated, so this was no ordinary update")
	}
}

func TestDeleteAndCreateLosesRequests(t *testing.T) {
	t.Parallel()
	c := begin(t)
	c.Deploy("web", specOf(c, "web", oneDeployment("old")))
	c.Edit("test", "web", &v1alpha1.ChartRelease{}, "spec: {suspend: true}")
	c.Await("web", "to be suspended", func(release *v1alpha1.ChartRelease) error {
		if release.Status.ObservedGeneration != release.Generation {
			return fmt.Errorf("generation %d is observed", release.Status.ObservedGeneration)
		}
		return nil
	})
	old, pods := harness.Get[appsv1.Deployment](c, "web"), c.Pods()
	requests := sendTraffic(c, "web", "old")

	created := &appsv1.Deployment{Spec: old.Spec}
	created.Name, created.Namespace = old.Name, old.Namespace
	created.Spec.Template.Spec.Containers[0].Args = []string{"-text", "new"}
	// With the old selector, it could adopt the old ReplicaSet before that is collected.
	created.Spec.Selector.MatchLabels["track"], created.Spec.Template.Labels["track"] = "new", "new"
	c.Delete("web", &appsv1.Deployment{})
	c.Must(c.Client.Create(t.Context(), created))
	awaitGone(c, pods)
	if results := requests.finish("new"); len(results.Lost()) == 0 || results.LongestGap() < 10*load.Interval {
		t.Errorf("the load generator missed the gap: %s", results)
	}
}
