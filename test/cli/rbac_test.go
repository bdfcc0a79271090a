package cli

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// neverDenied requires that the ServiceAccount was denied nothing, and that the operator removed no child in its place.
func neverDenied(c *harness.Case, requests []cluster.AuditEvent) {
	c.T.Helper()
	var denied []cluster.AuditEvent
	for _, r := range requests {
		own := r.Resource == "secrets" || r.Resource == "controllerrevisions"
		if r.Code == http.StatusForbidden && !r.DryRun || (r.Verb == "delete" && r.Impersonated == "" && !own) {
			denied = append(denied, r)
		}
	}
	c.Must(harness.None(denied))
}

func TestWhatRBACPrintsCarriesADeploymentAcrossASelectorChange(t *testing.T) {
	c := begin(t)
	const spec = "chart: {name: hello}, serviceAccountName: installer, version: "
	c.Apply(standalone(t, release("web", spec+"1.0.0"), "rbac", "-f", "-", "-n", c.Namespace).exits(0).out)
	started := time.Now()
	c.Start(harness.Setup{Untrusted: true})
	c.Deploy("web", spec+"1.0.0")
	old := harness.Get[appsv1.Deployment](c, "web")
	keptEndpoints := c.KeepsEndpoints("web", 2, 2)
	c.Deploy("web", spec+"1.0.1")
	keptEndpoints()
	if harness.Get[appsv1.Deployment](c, "web").UID == old.UID {
		t.Error("the Deployment was not recreated")
	}
	c.Uninstall("web")
	c.Must(c.Absent("web", &appsv1.Deployment{}))
	neverDenied(c, c.Requests(started))
}

func TestWhatRBACPrintsCoversRolesHooksLookupsAndPruning(t *testing.T) {
	c := begin(t)
	const spec = "chart: {name: shop}, serviceAccountName: installer, version: "
	grant := func(version string) {
		c.Apply(refit(c, release("shop", spec+version), "rbac", "-f", "-", "--charts-dir", shop).exits(0).out)
	}
	grant("1.0.0")
	started := time.Now()
	c.Start(harness.Setup{Charts: []fs.FS{shopCharts()}, Untrusted: true})
	c.Deploy("shop", spec+"1.0.0")
	grant("2.0.0")
	c.Deploy("shop", spec+"2.0.0, values: {storage: 2Gi}")
	if found := harness.Get[corev1.ConfigMap](c, "site").Data["namespaceFound"]; found != "true" {
		t.Errorf("the lookup gave %s", found)
	}
	account := fmt.Sprintf("system:serviceaccount:%s:installer", c.Namespace)
	for _, permission := range [][]string{{"delete", "clusterroles/admin"}, {"escalate", "clusterroles"}, {"get", "secrets", "-n", "kube-system"}, {"list", "secrets", "-n", c.Namespace}} {
		if answer, err := env.Kubectl(t.Context(), "", append([]string{"auth", "can-i", "--as", account}, permission...)...); answer != "no\n" {
			t.Errorf("asked whether the ServiceAccount may %v, kubectl says %q, %v", permission, answer, err)
		}
	}
	c.Uninstall("shop")
	c.Must(c.Absent(c.Namespace+"-db", &rbacv1.ClusterRole{}))
	neverDenied(c, c.Requests(started))
}

func TestWhatRBACPrintsSufficesWhenARoleLosesRules(t *testing.T) {
	c := begin(t)
	chart := func(version, resource string) fs.FS {
		return harness.Chart("reader", version, `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: [""], resources: [`+resource+`], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader, labels: {version: {{ .Chart.Version }} }},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: default}]}`)
	}
	charts := []fs.FS{chart("1.0.0", "secrets"), chart("2.0.0", "configmaps")}
	c.Start(harness.Setup{Charts: charts, Untrusted: true})
	for _, version := range []string{"1.0.0", "2.0.0"} {
		spec := "chart: {name: reader}, serviceAccountName: installer, version: " + version
		c.Apply(refit(c, release("reader", spec), "rbac", "-f", "-", "--charts-dir", folderOf(t, charts...)).exits(0).out)
		c.Deploy("reader", spec)
	}
}

func TestRBACOutput(t *testing.T) {
	t.Parallel()
	standalone(t, release("shop", "chart: {name: shop}, version: 1.0.0"), "rbac", "-f", "-", "--charts-dir", shop, "--version", "2.0.0").exits(0).golden("rbac.yaml")
}

func TestWhatRBACPrintsSufficesForRealCharts(t *testing.T) {
	if os.Getenv("REFIT_LONG") == "" {
		t.Skip("set REFIT_LONG=1 to run it")
	}
	for _, pair := range chartPairs(t) {
		// These register nothing that would block the other tests of this cluster.
		if !slices.Contains([]string{"argo-rollouts", "coredns", "grafana", "mariadb", "nats", "prometheus"}, pair.name) {
			continue
		}
		t.Run(pair.name, func(t *testing.T) {
			c := begin(t)
			c.Patience = 5 * time.Minute
			values := ""
			if pair.values != "" {
				c.Kubectl("create", "configmap", "values", "--from-file=values.yaml="+pair.values)
				values = ", valuesFrom: [{kind: ConfigMap, name: values}]"
			}
			c.Start(harness.Setup{Charts: []fs.FS{os.DirFS(pair.dir)}, Untrusted: true})
			started := time.Now()
			for _, version := range pair.versions {
				spec := fmt.Sprintf("chart: {name: %s}, serviceAccountName: installer, version: %s%s", pair.name, version, values)
				c.Apply(refit(c, release("rel", spec), "rbac", "-f", "-", "--charts-dir", pair.dir).exits(0).out)
				verify := c.AsPlanned("rel", spec, os.DirFS(pair.dir))
				c.Deploy("rel", spec)
				verify()
			}
			c.Uninstall("rel")
			neverDenied(c, c.Requests(started))
		})
	}
}
