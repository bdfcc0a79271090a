package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func TestGap(t *testing.T) {
	for _, test := range []struct {
		kind, live, next string
		down             bool
	}{
		{"Deployment", "", "replicas: 1", false},
		{"Deployment", "", "replicas: 3, strategy: {type: Recreate}", true},
		{"Deployment", "", "replicas: 0, strategy: {type: Recreate}", false},
		{"Deployment", "", "replicas: 1, strategy: {rollingUpdate: {maxUnavailable: 1}}", true},
		{"Deployment", "", "replicas: 2, strategy: {rollingUpdate: {maxUnavailable: 1}}", false},
		{"Deployment", "", "replicas: 1, strategy: {rollingUpdate: {maxSurge: 0}}", true},
		{"Deployment", "", "replicas: 3, strategy: {rollingUpdate: {maxUnavailable: 100%}}", true},
		{"StatefulSet", "spec: {replicas: 1}", "", true},
		{"StatefulSet", "spec: {replicas: 3}", "", false},
		{"StatefulSet", "", "replicas: 1, updateStrategy: {type: OnDelete}", false},
		{"DaemonSet", "status: {desiredNumberScheduled: 3}", "", false},
		{"DaemonSet", "status: {desiredNumberScheduled: 1}", "", true},
		{"DaemonSet", "status: {desiredNumberScheduled: 1}", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}", false},
		{"DaemonSet", "status: {desiredNumberScheduled: 3}", "updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}", true},
	} {
		next := parse(t, "apiVersion: apps/v1, kind: "+test.kind+", spec: {"+test.next+"}")
		if gap := gapOf(parse(t, test.live), next); (gap != "") != test.down {
			t.Errorf("%+v: the gap is %q", test, gap)
		}
	}
}

// parse reads YAML in flow style, without the braces.
func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := utilyaml.Unmarshal([]byte("{"+text+"}"), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}
