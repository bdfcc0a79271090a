package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestBadInputLeavesChildrenAlone(t *testing.T) {
	catalog := charts(
		harness.Chart("hello", "2.0.0", "# fine\n{{ .Values.missing.key }}"),
		harness.Chart("hello", "3.0.0", "kind: ConfigMap\n  apiVersion: : v1"),
	)
	for name, test := range map[string]struct {
		spec, reason string
		message      []string
	}{
		"chart":    {"chart: {name: helo}", v1alpha1.ReasonChartNotFound, []string{"helo", "hello"}},
		"version":  {"chart: {name: hello}, version: 1.0.7", v1alpha1.ReasonVersionNotFound, []string{"1.0.7", "1.0.0", "1.0.1", "1.1.0"}},
		"template": {"chart: {name: hello}, version: 2.0.0", v1alpha1.ReasonRenderFailed, []string{"templates/all.yaml:2"}},
		"YAML":     {"chart: {name: hello}, version: 3.0.0", v1alpha1.ReasonRenderFailed, []string{"templates/all.yaml", "line 2"}},
		"schema":   {"chart: {name: hello}, values: {replicaCount: many}", v1alpha1.ReasonInvalidValues, []string{"replicaCount", "integer"}},
		// The ConfigMap is valid and the selector differs too: neither may be written.
		"object": {
			"chart: {name: hello}, version: 1.0.1, values: {message: changed, podAnnotations: {'not a key': x}}",
			v1alpha1.ReasonObjectRefused,
			[]string{"Deployment", "not a key"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			c.Run(catalog...)
			good := "chart: {name: hello}, version: 1.0.0, values: {replicaCount: 0}"
			c.Deploy("web", good)

			edited := time.Now()
			c.Release("web", test.spec)
			if release := c.Stalled("web", test.reason, test.message...); release.Status.ReconciledVersion != "0.1.0-1" {
				t.Errorf("a stalled release has the reconciledVersion %s", release.Status.ReconciledVersion)
			}
			c.Event(test.reason)
			stalled := time.Now()
			c.Throughout(4*time.Second, "there is no hot loop", func() error {
				if requests := c.Requests(stalled); len(requests) > 30 {
					return harness.None(requests)
				}
				return nil
			})
			c.Must(harness.None(c.ChildWrites(edited)))

			c.Delete("web", &corev1.Service{})
			c.Eventually("the running revision to be repaired", func() error { return c.Read("web", &corev1.Service{}) })
			if release := c.Deploy("web", good); len(release.Status.History) != 1 {
				t.Errorf("going back to the same spec made a revision: %+v", release.Status.History)
			}
		})
	}
}

func TestAnUndecodableResourceStopsNothingElse(t *testing.T) {
	t.Parallel()
	c := harness.NewEnv(t, cluster.Options{}).Case(t)
	c.Kubectl("patch", "crd", "chartreleases.refit.dev", "--type=json", "--patch",
		`[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/suspend", "value": {"type": "string"}}]`)
	c.Eventually("the looser schema", func() error { return c.TryRelease("odd", "chart: {name: settings}, suspend: perhaps") })
	c.Run(settings("1.0.0"))
	c.Deploy("fine", "chart: {name: settings}")
	c.Eventually("a condition", func() error {
		if c.Kubectl("get", "chartrelease", "odd", `--output=jsonpath={.status.conditions[?(@.type=="Stalled")].reason}`) != v1alpha1.ReasonInvalidSpec {
			return errors.New("it has not stalled")
		}
		return nil
	})
	c.Contains(c.Kubectl("get", "chartrelease", "odd", "--output=wide"), "suspend")
	for command, want := range map[string]string{"status": "2 releases: 1 ready, 1 stalled", "plan": "2 releases: 0 to change (0 in waves), 1 refused"} {
		var out strings.Builder
		cli.Run(t.Context(), []string{"refit", command, "--all-namespaces", "--kubeconfig", c.Kubeconfig}, cli.Streams{Out: &out, Err: &out})
		c.Contains(out.String(), want, v1alpha1.ReasonInvalidSpec)
	}
	c.Deploy("odd", "chart: {name: settings}")
}

func TestAWarningLastsAsLongAsItsCause(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", sharedName+"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: odd}{{ if not .Values.fixed }}, bogus: 1{{ end }} }"))
	c.Deploy("app", "chart: {name: app}")
	c.Contains(strings.Join(c.Deploy("app", "chart: {name: app}, values: {edit: 1}").Status.Warnings, ""), "bogus")
	if warnings := c.Deploy("app", "chart: {name: app}, values: {fixed: true}").Status.Warnings; len(warnings) > 0 {
		t.Errorf("after the fix: %q", warnings)
	}
}
