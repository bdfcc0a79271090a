package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/transport"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// duringEachPlan calls write whenever the operator has a dry run of the ConfigMap app answered.
func duringEachPlan(write func()) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/configmaps/app") && request.URL.Query().Has("dryRun") {
				defer write()
			}
			return next.RoundTrip(request)
		})
	}
}

func TestAWriterThatIsFasterThanThePlanDelaysNoUpgrade(t *testing.T) {
	for name, test := range map[string]struct{ kind, field string }{
		"annotating the release": {"apiVersion: refit.dev/v1alpha1, kind: ChartRelease", "annotations"},
		"labelling the release":  {"apiVersion: refit.dev/v1alpha1, kind: ChartRelease", "labels"},
		"annotating its object":  {"apiVersion: v1, kind: ConfigMap", "annotations"},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			var plans atomic.Int64
			c.Start(harness.Setup{Charts: charts(settings("1.0.0"), settings("1.1.0")), Wrap: duringEachPlan(func() {
				write := fmt.Sprintf("{%s, metadata: {name: app, %s: {example.com/seen: '%d'}}}", test.kind, test.field, plans.Add(1))
				if err := c.TryApply("their-tool", write); err != nil && t.Context().Err() == nil {
					t.Error(err)
				}
			})})
			c.Deploy("app", "chart: {name: settings}, version: 1.0.0")
			c.Release("app", "chart: {name: settings}, version: 1.1.0")
			c.Await("app", "to be upgraded", func(release *v1alpha1.ChartRelease) error {
				if count := plans.Load(); count > 1 {
					t.Fatalf("the upgrade was planned %d times", count)
				}
				if version := release.Status.ObservedState.Version; version != "1.1.0" {
					return fmt.Errorf("it runs %s", version)
				}
				return nil
			})
			c.Contains(c.Kubectl("get", "chartrelease/app", "configmap/app", "-o", "yaml"), `example.com/seen: "1"`)
		})
	}
}

func TestAChangeThatMattersVoidsThePlan(t *testing.T) {
	for name, patch := range map[string]string{
		"a suspension":  `{"spec": {"suspend": true}}`,
		"another shard": `{"metadata": {"labels": {"shard": "other"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			ours, err := labels.Parse("!shard")
			c.Must(err)
			var changed atomic.Bool
			c.Start(harness.Setup{
				Charts: charts(settings("1.0.0"), settings("1.1.0")),
				Tune:   func(o *operator.Options) { o.Workers, o.Shard = 1, ours },
				Wrap: duringEachPlan(func() {
					if _, err := c.Env.Kubectl(t.Context(), "", "-n", c.Namespace, "patch", "chartrelease/app", "--type=merge", "-p", patch); err != nil {
						t.Error(err)
					}
					changed.Store(true)
				}),
			})
			c.Deploy("app", "chart: {name: settings}, version: 1.0.0")
			c.Release("app", "chart: {name: settings}, version: 1.1.0")
			c.Eventually("the plan", func() error {
				if !changed.Load() {
					return errors.New("there was no dry run")
				}
				return nil
			})
			c.Deploy("later", "chart: {name: settings}") // The only worker is done with the first release.
			history, version := harness.Get[v1alpha1.ChartRelease](c, "app").Status.History, harness.Get[corev1.ConfigMap](c, "app").Data["version"]
			if len(history) != 1 || version != "1.0.0" {
				t.Errorf("%s runs, and the history is %+v", version, history)
			}
		})
	}
}

func TestOthersAnnotationsCallForNoWork(t *testing.T) {
	c := begin(t)
	c.Start(harness.Setup{Charts: charts(settings("1.0.0")), Tune: oneWorker})
	// While drift is reported, each reconcile reads the object.
	c.Deploy("app", "chart: {name: settings}, drift: {policy: Report}")
	c.Edit("tuner", "app", &corev1.ConfigMap{}, "data: {version: tuned}")
	c.Condition("app", v1alpha1.ConditionDrifted, v1alpha1.ReasonDriftDetected)
	readsAfter := func(annotation, later string) []cluster.AuditEvent {
		since := time.Now()
		c.Edit("their-tool", "app", &v1alpha1.ChartRelease{}, "metadata: {annotations: {"+annotation+": now}}")
		c.Deploy(later, "chart: {name: settings}") // It comes by the same watch, to the same worker.
		return slices.DeleteFunc(c.Requests(since), func(request cluster.AuditEvent) bool { return request.Name != "app" })
	}
	if len(readsAfter(v1alpha1.AnnotationResumeRollout, "first")) == 0 {
		t.Error("an annotation of Refit's own led to no reconcile")
	}
	c.Must(harness.None(readsAfter("example.com/seen", "second")))
}

func TestAnotherWritersKeysVoidNoPlan(t *testing.T) {
	c := begin(t)
	var plans atomic.Int64
	c.Start(harness.Setup{Charts: charts(settings("1.0.0"), settings("1.1.0")), Wrap: duringEachPlan(func() {
		_ = c.TryApply("their-tool", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {theirs: '%d'}}", plans.Add(1)))
	})})
	c.Deploy("app", "chart: {name: settings}, version: 1.0.0")
	c.Deploy("app", "chart: {name: settings}, version: 1.1.0")
	if data := harness.Get[corev1.ConfigMap](c, "app").Data; data["version"] != "1.1.0" || data["theirs"] == "" {
		t.Errorf("the ConfigMap has %v", data)
	}
}

func TestAConflictThatLastsIsReported(t *testing.T) {
	c := begin(t)
	var plans atomic.Int64
	c.Start(harness.Setup{Charts: charts(settings("1.0.0"), settings("1.1.0")), Wrap: duringEachPlan(func() {
		_ = c.TryApply("their-tool", fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app, annotations: {helm.sh/theirs: '%d'}}}", plans.Add(1)))
	})})
	c.Deploy("app", "chart: {name: settings}, version: 1.0.0")
	c.Release("app", "chart: {name: settings}, version: 1.1.0, timeout: 3s")
	c.Stalled("app", v1alpha1.ReasonTimedOut)
}

func TestARevisionThatTimedOutSpacesOutItsRepairs(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", `{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {a: ours}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {nodeSelector: {not: here}, containers: [{name: c, image: c}]}}}}`))
	c.Release("app", "chart: {name: app}, timeout: 2s")
	c.Stalled("app", v1alpha1.ReasonTimedOut)
	c.Eventually("the release to tell of the other writer", func() error {
		c.Edit("their-tool", "app", &corev1.ConfigMap{}, "data: {a: theirs}")
		if !meta.IsStatusConditionTrue(harness.Get[v1alpha1.ChartRelease](c, "app").Status.Conditions, v1alpha1.ConditionDrifted) {
			return errors.New("it is not Drifted")
		}
		return nil
	})
	c.Condition("app", v1alpha1.ConditionDrifted, v1alpha1.ReasonFieldConflict)
}
