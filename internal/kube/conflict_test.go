package kube

import (
	"errors"
	"slices"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

func TestRetryWhileSame(t *testing.T) {
	conflict, broken := apierrors.NewConflict(schema.GroupResource{}, "web", errors.New("modified")), errors.New("broken")
	for name, c := range map[string]struct {
		// The versions count up from 1, and differ in what matters from changedAt on.
		conflicts, changedAt int
		failure, unread      error
		gone                 bool
		written              []int
		want                 error
	}{
		"no conflict":           {written: []int{1}},
		"harmless changes":      {conflicts: 2, written: []int{1, 2, 3}},
		"a change that matters": {conflicts: 5, changedAt: 3, written: []int{1, 2}, want: conflict},
		"deleted":               {conflicts: 1, gone: true, written: []int{1}, want: conflict},
		"unreadable":            {conflicts: 1, unread: broken, written: []int{1}, want: conflict},
		"another error":         {conflicts: 1, failure: broken, written: []int{1, 2}, want: broken},
		"conflicts without end": {conflicts: 100, written: []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, want: conflict},
	} {
		var written []int
		read := func() (*int, error) {
			if c.gone {
				return nil, nil
			}
			return new(len(written) + 1), c.unread
		}
		err := RetryWhileSame(new(1), read, func(_, now *int) bool { return c.changedAt == 0 || *now < c.changedAt }, func(version *int) error {
			if written = append(written, *version); len(written) <= c.conflicts {
				return conflict
			}
			return c.failure
		})
		if !errors.Is(err, c.want) || !slices.Equal(written, c.written) {
			t.Errorf("%s: wrote %v and returned %v", name, written, err)
		}
	}
}

func TestEquivalent(t *testing.T) {
	const ours = "{manager: refit, operation: Apply, fieldsV1: {f:spec: {f:replicas: {}}}}"
	const base = `{apiVersion: apps/v1, kind: Deployment, spec: {replicas: 1},
metadata: {name: web, uid: a, resourceVersion: "1", annotations: {refit.dev/owner: one}, managedFields: [` + ours + "]}}"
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
	for patch, want := range map[string]bool{
		`metadata: {resourceVersion: "2", generation: 2, annotations: {example.com/seen: now}}`: true,
		"metadata: {labels: {team: blue}}":                                               true,
		"metadata: {managedFields: [" + ours + ", {manager: other, operation: Update}]}": true,
		"status: {replicas: 1}":                                                          true,

		"spec: {replicas: 2}": false,
		"data: {key: value}":  false,
		"metadata: {uid: b}":  false,
		"metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}":                         false,
		"metadata: {finalizers: [example.com/hold]}":                                    false,
		"metadata: {ownerReferences: [{kind: Other, name: other}]}":                     false,
		"metadata: {annotations: {refit.dev/owner: null}}":                              false,
		"metadata: {annotations: {helm.sh/resource-policy: keep}}":                      false,
		"metadata: {annotations: {meta.helm.sh/release-name: other}}":                   false,
		"metadata: {labels: {olm.managed: 'true'}}":                                     false,
		"metadata: {managedFields: [{manager: refit, operation: Apply, fieldsV1: {}}]}": false,
	} {
		if got := Equivalent(patched("{}"), patched(patch)); got != want {
			t.Errorf("%s: got %t", patch, got)
		}
	}
}
