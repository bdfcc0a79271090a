package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestAnIdleOperatorMakesNoRequest(t *testing.T) {
	t.Parallel()
	c := harness.NewEnv(t, cluster.Options{}).Case(t) // Its own, as others' CRDs would call for discovery.
	c.Start(harness.Setup{Untrusted: true, Tune: func(o *operator.Options) { o.LeaderElect, o.WatchNamespaces = true, nil }})
	c.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: values}, data: {values.yaml: 'message: idle'}}")
	c.Release("a", "chart: {name: hello}, version: 1.0.0")
	c.Release("b", "chart: {name: hello}, management: Automatic")
	c.Release("c", "chart: {name: hello}, version: 1.0.1, valuesFrom: [{kind: ConfigMap, name: values}]")
	for _, name := range []string{"a", "b", "c"} {
		c.Ready(name)
	}
	c.Eventually("the events of the installs", func() error {
		if events := c.Events("Installed"); len(events) < 3 {
			return fmt.Errorf("%d have arrived", len(events))
		}
		return nil
	})
	idle := time.Now()
	c.Throughout(time.Minute, "the operator is idle", func() error { return harness.None(c.Requests(idle)) })
}
