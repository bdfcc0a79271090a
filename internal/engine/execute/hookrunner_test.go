package execute

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

func runnerOf(release, id string) hookRunner {
	owner := object.Owner{Group: "refit.dev", Kind: "ChartRelease", Namespace: "team", Name: release}
	return hookRunner{Observer: &plan.Observer{Goal: &plan.Goal{Owner: owner}}, event: "pre-upgrade", id: id}
}

var runner = runnerOf("app", "one")

func parse(t *testing.T, content string) (manifest.Hook, *unstructured.Unstructured) {
	t.Helper()
	live := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{metadata: {name: task}, "+content+"}"), &live.Object); err != nil {
		t.Fatal(err)
	}
	encoded, err := manifest.Encode("app/templates/hook.yaml", live)
	if err != nil {
		t.Fatal(err)
	}
	return manifest.Hook{Object: encoded}, live
}

func TestOutcome(t *testing.T) {
	const (
		job     = "apiVersion: batch/v1, kind: Job, status: "
		pod     = "apiVersion: v1, kind: Pod, status: "
		crd     = "apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, status: "
		waiting = "waiting"
	)
	for content, want := range map[string]string{
		job + "{}": waiting,
		job + "{conditions: [{type: Suspended, status: 'True'}]}":                waiting,
		job + "{conditions: [{type: Complete, status: 'True'}]}":                 "",
		job + "{conditions: [{type: Failed, status: 'True', reason: Deadline}]}": v1alpha1.ReasonHookFailed,
		pod + "{phase: Running, conditions: [{type: Ready, status: 'True'}]}":    waiting,
		pod + "{phase: Succeeded}":                                               "",
		pod + "{phase: Failed}":                                                  v1alpha1.ReasonHookFailed,
		crd + "{}":                                                               waiting,
		crd + "{conditions: [{type: Established, status: 'True'}]}":              "",
		"apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1}, status: {}": "",
	} {
		err := runner.outcome(parse(t, content))
		got := fault.ReasonOf(err)
		if fault.IsWait(err) {
			got = waiting
		}
		if got != want || (err != nil && (!strings.Contains(err.Error(), "pre-upgrade hook") || !strings.Contains(err.Error(), " task"))) {
			t.Errorf("%s: got %v, want %q", content, err, want)
		}
	}
}

func TestOnlyItsOwnRunCountsAsStarted(t *testing.T) {
	hook, unmarked := parse(t, "apiVersion: batch/v1, kind: Job")
	made, err := runner.intent(hook)
	if err != nil {
		t.Fatal(err)
	}
	later, other := runnerOf("app", "two"), runnerOf("other", "one")
	if !runner.started(made) || later.started(made) || other.started(made) || runner.started(unmarked) || runner.started(nil) {
		t.Error("a hook has started only if this release made its object for this revision and event")
	}
}
