package check

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
)

func revisionOf(t *testing.T, objects []string) *revision.Revision {
	t.Helper()
	content := &revision.Revision{}
	for _, text := range objects {
		obj := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
			t.Fatal(err)
		}
		encoded, err := manifest.Encode("all.yaml", obj)
		if err != nil {
			t.Fatal(err)
		}
		content.Objects = append(content.Objects, encoded)
	}
	return content
}

func TestRenamesAndChangesOfKind(t *testing.T) {
	workload := func(kind, name, container string) string {
		return fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {template: {spec: {containers: [{%s}]}}}}", kind, name, container)
	}
	service := func(name string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {ports: [{port: 80}]}}"
	}
	web := workload("Deployment", "web", "image: web, ports: [{hostPort: 1}]")
	for name, c := range map[string]struct {
		from, to []string
		want     string
	}{
		"nothing":         {[]string{web}, []string{web}, ""},
		"only dropped":    {[]string{web, service("web")}, []string{web}, ""},
		"unlike":          {[]string{web}, []string{workload("Deployment", "db", "image: db")}, ""},
		"the most alike":  {[]string{web}, []string{workload("Deployment", "db", "image: db"), workload("Deployment", "site", "image: web")}, "Deployment web > Deployment site: "},
		"another kind":    {[]string{web}, []string{workload("DaemonSet", "web", "ports: [{hostPort: 1}]")}, "Deployment web > DaemonSet web: the old pods may have to give way"},
		"another address": {[]string{service("web")}, []string{service("front")}, "Service web > Service front: clients"},
	} {
		found, err := successions(revisionOf(t, c.from), revisionOf(t, c.to))
		var got string
		for _, succession := range found {
			got += fmt.Sprintf("%s > %s: %s", succession.From, succession.To, succession.Note)
		}
		if err != nil || len(found) > 1 || (got == "") != (c.want == "") || !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
