package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// requestsAre requires the operator to have made just these requests about objects, by verb and resource.
func requestsAre(c *harness.Case, since time.Time, want map[string]int) {
	c.T.Helper()
	check := func() error {
		got := map[string]int{}
		for _, request := range c.Requests(since) {
			// Discovery, first lists and reviews of permissions do not grow with the fleet.
			if request.Resource != "" && request.Verb != "list" && request.Group != "authorization.k8s.io" {
				got[strings.TrimSuffix(request.Verb+" "+request.Resource+"/"+request.Subresource, "/")]++
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	}
	c.Eventually("the requests", check)
	c.Throughout(2*time.Second, "no more follow", check)
}

func TestRequestCounts(t *testing.T) {
	c := begin(t)
	const size = 5
	catalog := charts(settings("1.0.0"))
	for i := range size {
		c.Release(fmt.Sprint("app-", i), "chart: {name: settings}")
	}

	began := time.Now()
	running := c.Start(harness.Setup{Charts: catalog})
	requestsAre(c, began, map[string]int{
		"get configmaps": size, "patch configmaps": size, "create secrets": size,
		"patch chartreleases": size, "patch chartreleases/status": 2 * size, "create events": size,
	})
	running.Stop()

	began = time.Now()
	running = c.Start(harness.Setup{Charts: catalog})
	c.Edit("test", "app-0", &v1alpha1.ChartRelease{}, "spec: {timeout: 5m}") // Its reconciledVersion shows that the operator is up.
	c.ReconciledBy("app-0", "0.1.0")
	requestsAre(c, began, map[string]int{"get secrets": 1, "patch chartreleases/status": 1})
	running.Stop()

	began = time.Now()
	running = c.Start(harness.Setup{Version: "0.2.0", Charts: catalog})
	requestsAre(c, began, map[string]int{"get secrets": size, "patch chartreleases/status": size})

	began = time.Now()
	c.Edit("test", "app-1", &corev1.ConfigMap{}, "data: {version: edited}")
	requestsAre(c, began, map[string]int{"get configmaps": 1, "patch configmaps": 1, "create events": 1})
	running.Stop()

	// A new leader's cache may trail the last one's writes, so it reads each release once. The event is the election's.
	began = time.Now()
	c.Start(harness.Setup{Version: "0.2.0", Charts: catalog, Tune: func(o *operator.Options) { o.LeaderElect = true }})
	requestsAre(c, began, map[string]int{"get chartreleases": size, "create events": 1})
}

// A reconcile that follows a write, while the watch may still trail it, must not read the object again.
func TestAnUpgradeReadsAWorkloadOnce(t *testing.T) {
	c := begin(t)
	const size = 10
	installFleet(c, size, "chart: {name: app}, management: Automatic")
	began := time.Now()
	c.Start(harness.Setup{Version: "0.2.0", Charts: charts(fleetChart("1.1.0", false))})
	awaitFleet(c, "to be upgraded", size, func(r v1alpha1.ChartRelease) bool { return r.Status.ReconciledVersion == "0.2.0-1" })
	reads := slices.DeleteFunc(c.Requests(began), func(request cluster.AuditEvent) bool {
		return request.Verb != "get" || request.Resource != "deployments"
	})
	if len(reads) != size {
		t.Errorf("%d Deployments were read %d times", size, len(reads))
	}
}

func TestRequestCountsOfAReleaseOfManyObjects(t *testing.T) {
	c := begin(t)
	const size = 30
	c.Release("app", "chart: {name: many}, values: {value: a}")
	began := time.Now()
	c.Run(harness.Chart("many", "1.0.0", fmt.Sprint("{{ range until ", size, ` }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: map-{{ . }} }, data: {value: {{ if eq . 0 }}{{ $.Values.value }}{{ else }}same{{ end }} }}
{{ end }}`)))
	requestsAre(c, began, map[string]int{
		"patch configmaps": size, "create secrets": 1, "patch chartreleases": 1, "patch chartreleases/status": 2, "create events": 1,
	})

	began = time.Now()
	c.Deploy("app", "chart: {name: many}, values: {value: b}")
	requestsAre(c, began, map[string]int{
		"get configmaps": 1, "patch configmaps": 2, "create secrets": 1, "patch secrets": 1, "patch chartreleases/status": 2, "create events": 2,
	})
}
