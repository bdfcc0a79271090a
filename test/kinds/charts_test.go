package kinds

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func TestThirdPartyChartsAreTakenOverUnchanged(t *testing.T) {
	root := os.Getenv("CHARTS")
	if root == "" || os.Getenv("REFIT_LONG") == "" {
		t.Skip("set REFIT_LONG=1, and CHARTS as for test/charts")
	}
	t.Parallel()
	for _, name := range []string{"podinfo", "mariadb", "grafana", "prometheus-node-exporter"} {
		t.Run(name, func(t *testing.T) {
			p := begin(t)
			archives, _ := filepath.Glob(filepath.Join(root, name, "*.tgz")) // The pattern is valid.
			if len(archives) == 0 {
				t.Fatalf("%s has no chart %s", root, name)
			}
			p.Must(chartutil.ExpandFile(p.dir, archives[len(archives)-1]))
			p.write("watches.yaml", "- {group: example.com, version: v1, kind: Web, dryRunOption: server, chart: "+name+"}")
			p.grant("", p.scaffolded(
				rendered("", "services", "serviceaccounts"), rendered("apps", "deployments", "statefulsets", "daemonsets"),
				rendered("policy", "poddisruptionbudgets"), rendered("networking.k8s.io", "networkpolicies"),
				rendered(rbacv1.GroupName, "roles", "rolebindings", "clusterroles", "clusterrolebindings"))...)
			peer := p.helmOperator()
			p.put("name: site", "{}")
			p.await("site", "to be deployed", func(w *web) bool { return w.has("Deployed") })
			peer.stop()
			before := p.running()

			p.refit()
			p.equal("the operation", p.ready("site").Status.History[0].Operation, v1alpha1.OperationAdopt)
			if diff := cmp.Diff(before, p.running()); diff != "" || len(before.Templates) == 0 {
				t.Errorf("of %d workloads, the takeover changed: %s", len(before.Templates), diff)
			}
			p.uninstall("site")
		})
	}
}

// running is what must not change if no pod is to restart and no password to change.
type running struct {
	Templates map[string]corev1.PodTemplateSpec
	Secrets   map[string]map[string][]byte
}

func (p *project) running() running {
	p.T.Helper()
	var (
		deployments  appsv1.DeploymentList
		statefulSets appsv1.StatefulSetList
		daemonSets   appsv1.DaemonSetList
		secrets      corev1.SecretList
	)
	found := running{Templates: map[string]corev1.PodTemplateSpec{}, Secrets: map[string]map[string][]byte{}}
	p.List(&deployments)
	for _, workload := range deployments.Items {
		found.Templates[string(workload.UID)] = workload.Spec.Template
	}
	p.List(&statefulSets)
	for _, workload := range statefulSets.Items {
		found.Templates[string(workload.UID)] = workload.Spec.Template
	}
	p.List(&daemonSets)
	for _, workload := range daemonSets.Items {
		found.Templates[string(workload.UID)] = workload.Spec.Template
	}
	p.List(&secrets)
	for _, secret := range secrets.Items {
		if secret.Type == corev1.SecretTypeOpaque {
			found.Secrets[secret.Name] = secret.Data
		}
	}
	return found
}
