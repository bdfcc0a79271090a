package health

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func parse(t *testing.T, apiVersion, kind, entries string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+", metadata: {name: a, generation: 2}, "+entries+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

func TestWorkloadsAndPods(t *testing.T) {
	daemonSet := func(maxUnavailable, updated, available string) *unstructured.Unstructured {
		return parse(t, "apps/v1", "DaemonSet", "spec: {updateStrategy: {rollingUpdate: {maxUnavailable: "+maxUnavailable+"}}}, status: {observedGeneration: 2, "+
			"desiredNumberScheduled: 10, currentNumberScheduled: 10, updatedNumberScheduled: "+updated+", numberAvailable: "+available+", numberReady: "+available+"}")
	}
	type want struct{ ready, tolerable, failed bool }
	for name, c := range map[string]struct {
		obj  *unstructured.Unstructured
		want want
	}{
		"a whole DaemonSet":          {daemonSet("1", "10", "10"), want{ready: true}},
		"one sick node":              {daemonSet("1", "10", "9"), want{tolerable: true}},
		"two":                        {daemonSet("1", "10", "8"), want{}},
		"two within a percentage":    {daemonSet("20%", "10", "8"), want{tolerable: true}},
		"an update that is stuck":    {daemonSet("1", "1", "9"), want{}},
		"no pod at all":              {daemonSet("100%", "10", "0"), want{}},
		"a paused Deployment":        {parse(t, "apps/v1", "Deployment", "spec: {paused: true}, status: {observedGeneration: 2}"), want{ready: true}},
		"before it is seen to be":    {parse(t, "apps/v1", "Deployment", "spec: {paused: true}, status: {observedGeneration: 1}"), want{}},
		"a pod that has no node":     {parse(t, "v1", "Pod", "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}"), want{}},
		"a pod that failed for good": {parse(t, "v1", "Pod", "status: {phase: Failed}"), want{failed: true}},
	} {
		if state := Of(c.obj); (want{state.Ready(), state.Tolerable, state.Failed}) != c.want {
			t.Errorf("%s: got %+v, want %+v", name, state, c.want)
		}
	}
}

func TestRule(t *testing.T) {
	rule, err := NewRule(v1alpha1.HealthCheck{InProgress: "has(status.busy)", Failed: "status.phase == 'Lost'", Current: "status.up"})
	if err != nil {
		t.Fatal(err)
	}
	for entries, awaited := range map[string]string{
		"status: {phase: Up, up: true}":                        "",
		"status: {phase: Up, up: false}":                       "current does not hold",
		"status: {phase: Up, up: true, busy: true}":            "inProgress",
		"status: {phase: Lost, up: true}":                      "failed",
		"status: {phase: Up, up: true, observedGeneration: 1}": "latest spec",
		"status: {phase: Up, up: very}":                        "must give true or false",
		"spec: {}":                                             "cannot be evaluated",
	} {
		if state := rule.Of(parse(t, "example.com/v1", "DB", entries)); state.Ready() != (awaited == "") || !strings.Contains(state.Awaited, awaited) {
			t.Errorf("%s: got %+v, want %q", entries, state, awaited)
		}
	}
	if _, err := NewRule(v1alpha1.HealthCheck{Current: "true", Failed: "status.("}); err == nil || !strings.HasPrefix(err.Error(), "failed:") {
		t.Errorf("a rule that is not CEL gives %v", err)
	}
}
