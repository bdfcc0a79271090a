package tenancy

import (
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestUninstallOutlivesWhatItNeeds(t *testing.T) {
	t.Parallel()
	for name, removeFirst := range map[string]func(*harness.Case, *httptest.Server){
		"namespace": func(c *harness.Case, _ *httptest.Server) { c.Delete(c.Namespace, &corev1.Namespace{}) },
		"account":   func(c *harness.Case, _ *httptest.Server) { c.Delete("installer", &corev1.ServiceAccount{}) },
		"binding":   func(c *harness.Case, _ *httptest.Server) { c.Delete(c.Namespace, &rbacv1.ClusterRoleBinding{}) },
		"source":    func(_ *harness.Case, source *httptest.Server) { source.Close() },
		"records": func(c *harness.Case, _ *httptest.Server) {
			c.Delete(records(c)[0].Name, &corev1.Secret{})
			c.Delete(c.Namespace, &rbacv1.ClusterRoleBinding{})
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := begin(t)
			source := httptest.NewServer(c.Repository(map[string]string{"app": configMap("app", "a") + clusterRole + hookJob("pre-delete,post-delete")}))
			defer source.Close()
			grant(c, "configmaps, clusterroles, jobs")
			first := tenant(c)
			c.Deploy("app", "serviceAccountName: installer, chart: {name: app, repository: '"+source.URL+"'}")
			harness.Get[rbacv1.ClusterRole](c, c.Namespace+"-child")

			first.Stop() // Its successor has nothing in memory.
			removeFirst(c, source)
			c.Delete("app", &v1alpha1.ChartRelease{})
			tenant(c)
			c.Gone("app")
			c.Must(c.Absent(c.Namespace+"-child", &rbacv1.ClusterRole{}))
			c.Must(c.Absent("app", &corev1.ConfigMap{}))
			if left := records(c); len(left) > 0 {
				t.Errorf("%s is left", left[0].Name)
			}
		})
	}
}

func TestUninstallOutlivesTheEditBindingInADeletedNamespace(t *testing.T) {
	c := begin(t)
	tenant(c, harness.Chart("app", "1.0.0", workload("Deployment")+hookJob("pre-delete")))
	c.Deploy("app", "chart: {name: app}, values: {track: blue}")
	c.Delete(c.Namespace, &corev1.Namespace{})
	c.Gone("app")
}

func TestBlockedUninstallNamesTheBlockerAndTheWayOut(t *testing.T) {
	c := begin(t)
	tenant(c, harness.Chart("app", "1.0.0", configMap("app", "a")))
	c.Deploy("app", "chart: {name: app}")
	c.Edit("other", "app", &corev1.ConfigMap{}, "metadata: {finalizers: [example.com/hold]}")
	c.Delete("app", &v1alpha1.ChartRelease{})
	c.Stalled("app", v1alpha1.ReasonUninstallBlocked, "ConfigMap "+c.Namespace+"/app", "example.com/hold", "deletionPolicy: Orphan")
	c.Edit("other", "app", &corev1.ConfigMap{}, "metadata: {finalizers: null}")
	c.Gone("app")
}
