package dependency

import (
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/kube/object"
)

func TestDependentsLeaveOutACycle(t *testing.T) {
	releaseOf := func(name string, needs ...string) *release.Release {
		resource := &v1alpha1.ChartRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
		for _, other := range needs {
			resource.Spec.DependsOn = append(resource.Spec.DependsOn, v1alpha1.Dependency{Name: other})
		}
		return release.Of(resource, nil)
	}
	var graph Graph
	db, web := releaseOf("db", "cache"), releaseOf("web", "db")
	for _, r := range []*release.Release{db, web, releaseOf("cache", "queue"), releaseOf("queue", "db")} {
		graph.Observe(r)
	}
	if got := graph.DependentsOf(db.Owner); !maps.Equal(got, map[object.Owner]string{web.Owner: "refit:shop"}) {
		t.Errorf("the dependents are %v", got)
	}
	if freed := graph.Observe(releaseOf("web")); !slices.Equal(freed, []object.Owner{db.Owner}) || len(graph.DependentsOf(db.Owner)) > 0 {
		t.Errorf("dropping the dependency frees %v", freed)
	}
}
