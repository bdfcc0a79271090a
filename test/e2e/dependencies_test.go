package e2e

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestReleasesWaitForTheirDependenciesAndAreUninstalledInReverse(t *testing.T) {
	c := begin(t)
	c.Run(harness.Chart("app", "1.0.0", worker))
	const web = "chart: {name: app}, dependsOn: [{name: db}]"
	c.Contains(fmt.Sprint(c.Plan("web", web, harness.Chart("app", "1.0.0", worker)).Warnings), "would wait for its dependency", "does not exist")
	c.Release("web", web)
	c.Condition("web", v1alpha1.ConditionReady, v1alpha1.ReasonDependencyNotReady, c.Namespace+"/db, which does not exist")

	c.Release("db", "chart: {name: app}, dependsOn: [{name: web}]")
	c.Stalled("web", v1alpha1.ReasonDependencyCycle, fmt.Sprintf("%[1]s/web -> %[1]s/db -> %[1]s/web", c.Namespace))

	c.Release("db", "chart: {name: app}, values: {behaviour: never-ready}")
	c.Condition("web", v1alpha1.ConditionReady, v1alpha1.ReasonDependencyNotReady, "is not ready (Progressing)")
	c.Must(c.Absent("web", &appsv1.Deployment{}))
	c.Deploy("db", "chart: {name: app}")
	c.Ready("web")

	c.Edit("test", "web", &appsv1.Deployment{}, "metadata: {finalizers: [example.com/hold]}")
	c.Delete("db", &v1alpha1.ChartRelease{})
	c.Delete("web", &v1alpha1.ChartRelease{})
	c.Condition("db", v1alpha1.ConditionReady, v1alpha1.ReasonUninstalling, c.Namespace+"/web, which depends on it")
	if harness.Get[appsv1.Deployment](c, "db").DeletionTimestamp != nil {
		t.Fatal("the dependency is uninstalled first")
	}
	c.Edit("test", "web", &appsv1.Deployment{}, "metadata: {finalizers: null}")
	c.Gone("db")
}

func TestADependencyInAnotherNamespaceIsAsSecretAsItsResource(t *testing.T) {
	c := begin(t)
	platform := env.CaseIn(t, c.Namespace+"-platform")
	platform.Run()
	platform.Deploy("db", "chart: {name: hello}")
	c.Start(harness.Setup{Untrusted: true})
	messages := sets.New[string]()
	for _, dependency := range []string{"absent", "db"} {
		c.Release("web", "chart: {name: hello}, dependsOn: [{name: "+dependency+", namespace: "+platform.Namespace+"}]")
		release := c.Stalled("web", v1alpha1.ReasonPermissionDenied, "get chartreleases.refit.dev in "+platform.Namespace)
		messages.Insert(meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionStalled).Message)
	}
	if messages.Len() != 1 {
		t.Errorf("the messages tell which release exists: %v", messages)
	}
	platform.Kubectl("create", "role", "db", "--verb=get", "--resource=chartreleases", "--resource-name=db")
	platform.Kubectl("create", "rolebinding", "db", "--role=db", "--user=refit:"+c.Namespace)
	c.Ready("web")
}
