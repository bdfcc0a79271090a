package helm

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/helmlib"
)

// TestAdoptRealCharts adopts the first archive of some of the charts under CHARTS:
// those that can share a cluster. If HELM names a helm binary, that installs them.
func TestAdoptRealCharts(t *testing.T) {
	if os.Getenv("CHARTS") == "" || os.Getenv("REFIT_LONG") == "" {
		t.Skip("set CHARTS to a directory of real charts, and REFIT_LONG=1")
	}
	t.Parallel()
	for _, name := range []string{"alertmanager", "coredns", "etcd", "grafana", "mariadb", "nats", "podinfo", "postgresql", "redis"} {
		t.Run(name, func(t *testing.T) {
			c, dir := begin(t), filepath.Join(os.Getenv("CHARTS"), name)
			values, err := os.ReadFile(filepath.Join(dir, "values.yaml"))
			if !os.IsNotExist(err) {
				c.Must(err)
			}
			installArchive(c, dir, values)
			before := running(c)

			c.Must(c.Client.Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: "values"}, Data: map[string]string{"values.yaml": string(values)},
			}))
			o := run(c, os.DirFS(dir))
			release := c.Deploy("app", "chart: {name: "+name+"}, adopt: HelmRelease, valuesFrom: [{kind: ConfigMap, name: values}]")
			equal(c, "the operation", release.Status.History[0].Operation, v1alpha1.OperationAdopt)
			o.upgradeWritesNothing()
			after := running(c)
			for key := range before {
				equal(c, key, after[key], before[key])
			}
		})
	}
}

func installArchive(c *harness.Case, dir string, values []byte) {
	c.T.Helper()
	archives, err := filepath.Glob(filepath.Join(dir, "*.tgz"))
	if len(archives) == 0 {
		c.T.Fatalf("%s has no archive: %v", dir, err)
	}
	if binary := os.Getenv("HELM"); binary != "" {
		command := exec.CommandContext(c.T.Context(), binary, "install", "app", archives[0], "--kubeconfig", c.Kubeconfig, "--namespace", c.Namespace, "--values", "-")
		command.Stdin = bytes.NewReader(values)
		if output, err := command.CombinedOutput(); err != nil {
			c.T.Fatalf("%v: %s", err, output)
		}
		return
	}
	loaded, err := loader.Load(archives[0])
	c.Must(err)
	parsed, err := render.ParseValues(values)
	c.Must(err)
	helmlib.New(c, c, false).InstallLoaded(loaded, parsed)
}

// running returns, as JSON, what an adoption must not change: pod templates and the charts' Secrets.
func running(c *harness.Case) map[string]string {
	c.T.Helper()
	found := map[string]string{}
	add := func(key string, value any) {
		encoded, err := json.Marshal(value)
		c.Must(err)
		found[key] = string(encoded)
	}
	var (
		deployments appsv1.DeploymentList
		sets        appsv1.StatefulSetList
		secrets     corev1.SecretList
	)
	c.List(&deployments)
	for _, deployment := range deployments.Items {
		add("Deployment "+deployment.Name, deployment.Spec.Template)
	}
	c.List(&sets)
	for _, set := range sets.Items {
		add("StatefulSet "+set.Name, set.Spec.Template)
	}
	c.List(&secrets)
	for _, secret := range secrets.Items {
		if secret.Labels["owner"] != "helm" {
			add("Secret "+secret.Name, secret.Data)
		}
	}
	if len(deployments.Items)+len(sets.Items) == 0 {
		c.T.Fatal("the chart has no workload")
	}
	return found
}
