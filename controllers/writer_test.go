package controllers

import (
	"errors"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/watches"
)

func TestWhichChangesMatter(t *testing.T) {
	const base = `{apiVersion: example.com/v1, kind: Web, status: {observedGeneration: 1, notes: none},
metadata: {uid: a, generation: 1, labels: {shard: a, tier: gold}, finalizers: [refit.dev/uninstall]}}`
	patched := func(patch string) *unstructured.Unstructured {
		original, badBase := yaml.YAMLToJSON([]byte(base))
		change, badPatch := yaml.YAMLToJSON([]byte(patch))
		merged, unmerged := jsonpatch.MergePatch(original, change)
		obj := &unstructured.Unstructured{}
		if err := errors.Join(badBase, badPatch, unmerged, obj.UnmarshalJSON(merged)); err != nil {
			t.Fatal(err)
		}
		return obj
	}
	writer := &resourceWriter{
		r:       &reconciler{shard: labels.SelectorFromSet(labels.Set{"shard": "a"})},
		adapter: &ownKind{watch: watches.Watch{Selector: labels.SelectorFromSet(labels.Set{"tier": "gold"})}},
	}
	// The operator's own write leaves the keys in another order than the server's.
	was := object.WithStatus(patched("{}"), []byte(`{"observedGeneration":1,"notes":"none"}`))
	for _, c := range []struct {
		patch           string
		enqueues, voids bool
	}{
		{"metadata: {resourceVersion: '2', annotations: {example.com/seen: now}}", false, false},
		{"metadata: {labels: {team: blue}}", false, false},
		{"metadata: {labels: {shard: b}}", false, true},
		{"metadata: {labels: {tier: null}}", false, true},
		{"metadata: {finalizers: [refit.dev/uninstall, example.com/hold]}", false, true},
		{"status: {notes: other}", false, true},
		{"metadata: {uid: b}", true, true},
		{"metadata: {generation: 2}", true, true},
		{"metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}", true, true},
		{"metadata: {finalizers: null}", true, true},
		{"metadata: {annotations: {refit.dev/retry: now}}", true, true},
		{"metadata: {annotations: {helm.sdk.operatorframework.io/rollback-force: ''}}", true, true},
	} {
		now := patched(c.patch)
		if enqueues, voids := isEdited(was, now), !writer.stillHolds(was, now); enqueues != c.enqueues || voids != c.voids {
			t.Errorf("%s: it enqueues the release: %t; it voids a write: %t", c.patch, enqueues, voids)
		}
	}
}
