package handover

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "NetworkPolicy": "networking.k8s.io/v1",
}

// parse returns an object named web, with entries in YAML's flow style.
func parse(t *testing.T, kind, entries string) *unstructured.Unstructured {
	t.Helper()
	apiVersion, grouped := apiVersions[kind]
	if !grouped {
		apiVersion = "v1"
	}
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: "+apiVersion+", kind: "+kind+", "+entries+"}"), obj); err != nil {
		t.Fatal(err)
	}
	obj.SetName("web")
	return obj
}

func setOf(t *testing.T, text string) labels.Set {
	t.Helper()
	set, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func podWith(podLabels labels.Set) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: podLabels}}
}
