package packaging

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/packed"
)

func TestPackedChartsNeedOnlyTheirOwnPermissions(t *testing.T) {
	t.Parallel()
	for _, product := range []struct {
		packed.Product
		forecast string
	}{
		{packed.Product{Chart: "podinfo", Kind: "Podinfo"}, "recreates nothing"},
		{packed.Product{Chart: "argo-rollouts", Kind: "ArgoRollouts"}, "recreates Deployment"},
		{packed.Product{Chart: "ingress-nginx", Kind: "IngressNginx"}, "recreates nothing"},
	} {
		t.Run(product.Chart, func(t *testing.T) {
			t.Parallel()
			c := env.CaseIn(t, product.Chart)
			product.Refit, product.Registry = refit(t), registry
			older, newer := product.PackOldAndNew(c)
			c.Contains(newer.Report, product.forecast)
			t.Run("valid", func(t *testing.T) {
				validateBundle(t, filepath.Join(older.Dir, "bundle"))
				validateBundle(t, filepath.Join(newer.Dir, "bundle"))
				runTool(t, "opm", "validate", filepath.Join(newer.Dir, "catalog"))
			})
			installAndUpgrade(c, product.Product, older, newer)
		})
	}
}

func installAndUpgrade(c *harness.Case, product packed.Product, older, newer packed.Release) {
	began, namespace := time.Now(), product.Name()+"-system"
	registry.Follow(c, namespace, product.Name())
	for _, release := range []packed.Release{older, newer} {
		kubectl(c.T, c.Cluster, "apply", "--server-side", "-f", filepath.Join(release.Dir, "install.yaml"))
		c.Eventually("the kind to be served", func() error {
			_, err := c.Env.Kubectl(c.T.Context(), "", "-n", c.Namespace, "apply", "-f", release.Sample())
			return err
		})
		product.AwaitDeployed(c, release)
	}
	kubectl(c.T, c.Cluster, "-n", namespace, "rollout", "status", "deployment", product.Name(), "--timeout=2m")

	c.Kubectl("delete", "-f", newer.Sample(), "--timeout=2m")
	var left appsv1.DeploymentList
	if c.List(&left); len(left.Items) > 0 {
		c.T.Errorf("the uninstall left %s", left.Items[0].Name)
	}
	c.Must(harness.None(slices.DeleteFunc(rejected(c, namespace, product.Name(), began), isOptional)))
	for _, permission := range []authorizationv1.ResourceAttributes{
		{Verb: "escalate", Group: rbacv1.GroupName, Resource: "clusterroles"},
		{Verb: "bind", Group: rbacv1.GroupName, Resource: "clusterroles", Name: "cluster-admin"},
		{Verb: "impersonate", Resource: "users"},
		{Verb: "delete", Resource: "nodes"},
		{Verb: "create", Group: appsv1.GroupName, Resource: "statefulsets"},
	} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:" + namespace + ":" + product.Name(), ResourceAttributes: &permission,
		}}
		if c.Must(c.Client.Create(c.T.Context(), review)); review.Status.Allowed {
			c.T.Errorf("the operator may %s %s", permission.Verb, permission.Resource)
		}
	}
}

// isOptional is true of what the operator reads if it may, and does without otherwise.
func isOptional(event cluster.AuditEvent) bool {
	return (harness.IsRead(event) || event.Verb == "watch") && slices.Contains([]string{"apiservices", "customresourcedefinitions"}, event.Resource)
}

func validateBundle(t *testing.T, dir string) {
	t.Helper()
	runTool(t, "operator-sdk", "bundle", "validate", dir, "--select-optional", "suite=operatorframework")
}
