package cli

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/plan"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/internal/watches"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestPlanShowsAnUpgradeAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := env.CaseIn(t, "store")
	c.Run(shopCharts())
	const user, first, second = "planner", "first-token-value", "second-token-value"
	kubeconfig, err := c.KubeconfigFor(c.UserConfig(user, "system:masters"))
	c.Must(err)
	plan := func(stdin string, args ...string) result {
		t.Helper()
		return refit(c, stdin, append([]string{"plan", "--kubeconfig", kubeconfig, "--charts-dir", shop}, args...)...)
	}
	values := func(token string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: values}\nstringData: {values.yaml: 'token: %s'}\n---\n", token)
	}
	const spec = "chart: {name: shop}, valuesFrom: [{kind: Secret, name: values}], version: "
	started := time.Now()

	plan(values(first)+release("shop", spec+"1.0.0"), "-f", "-").exits(1).golden("plan-install.txt")
	c.Apply(values(first))
	verify := c.AsPlanned("shop", spec+"1.0.0", shopCharts())
	c.Deploy("shop", spec+"1.0.0")
	verify()
	plan("", "shop").exits(0).says("No changes.")
	plan(values(first)+release("shop", spec+"1.0.0"), "-f", "-").exits(0)

	password := string(harness.Get[corev1.Secret](c, "db").Data["password"])
	secrets := []string{first, second, password, base64.StdEncoding.EncodeToString([]byte(password)), base64.StdEncoding.EncodeToString([]byte("27"))}
	upgrade := values(second) + release("shop", spec+"2.0.0")
	plan(upgrade, "-f", "-").exits(1).omits(secrets...).golden("plan-upgrade.txt")
	plan(upgrade, "-f", "-", "-o", "json").exits(1).omits(secrets...).golden("plan-upgrade.json")
	plan(upgrade, "-f", "-", "-o", "yaml").exits(1).omits(secrets...).says("action: recreate")
	plan(release("shop", spec+"1.0.0, values: {storage: 500Mi}"), "-f", "-").exits(2).golden("plan-refused.txt")

	requests, err := c.Audit(started)
	c.Must(err)
	requests = slices.DeleteFunc(slices.Clone(requests), func(r cluster.AuditEvent) bool { return r.User != user })
	if !slices.ContainsFunc(requests, func(r cluster.AuditEvent) bool { return r.DryRun }) {
		t.Error("the audit log shows no dry run of the plans")
	}
	c.Must(harness.None(slices.DeleteFunc(requests, func(r cluster.AuditEvent) bool {
		return harness.IsRead(r) || r.DryRun || r.Group == "authorization.k8s.io"
	})))

	verify = c.AsPlanned("shop", spec+"2.0.0", shopCharts())
	c.Deploy("shop", spec+"2.0.0")
	verify()
	refit(c, "", "status", "shop").exits(0).omits(secrets...).golden("status-release.txt")
	refit(c, "", "status", "shop", "-o", "json").exits(0).omits(secrets...).golden("status-release.json")
}

func TestPlanNeedsNoMoreThanTheEditRole(t *testing.T) {
	c := begin(t)
	chart := func(version, labels string) string {
		return fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: %[2]s},
  template: {metadata: {labels: %[2]s}, spec: {containers: [{name: agent, image: "agent:%[1]s"}]}}}}`, version, labels)
	}
	old, next := harness.Chart("agent", "1.0.0", chart("1", "{app: a}")), harness.Chart("agent", "2.0.0", chart("2", "{app: b}"))
	c.Start(harness.Setup{Charts: []fs.FS{old, next}, Untrusted: true})
	c.Deploy("agent", "chart: {name: agent}, version: 1.0.0")
	args := []string{"plan", "agent", "--version", "2.0.0", "--charts-dir", folderOf(t, old, next)}
	refit(c, "", args...).exits(1).says("recreate DaemonSet", "stay up").omits("Warning")
	refit(c, "", append(args, "--kubeconfig", userWith(c, "edit"))...).exits(1).says("recreate DaemonSet", "you may not act as refit:"+c.Namespace)
}

func TestPlanPredictsWhatTheReleaseMayNotDo(t *testing.T) {
	c := begin(t)
	refit(c, release("shop", "chart: {name: shop}, version: 1.0.0, serviceAccountName: nobody"), "plan", "-f", "-", "--charts-dir", shop).exits(2).
		says("Refused (PermissionDenied)", "system:serviceaccount:"+c.Namespace+":nobody", "statefulsets.apps")
	refit(c, release("web", "chart: {name: hello}"), "plan", "-f", "-", "--kubeconfig", userWith(c, "view")).exits(2).says("forbidden")
}

func TestPlanShowsDriftThatWouldBeRepaired(t *testing.T) {
	c := begin(t)
	running := c.Run()
	c.Deploy("web", "chart: {name: hello}")
	running.Stop()
	c.Edit("meddler", "web", &corev1.ConfigMap{}, "data: {index.html: defaced}")
	c.Delete("web", &corev1.Service{})
	refit(c, "", "plan", "web").exits(1).says("repair   ConfigMap", "changed by meddler", "- defaced", "create   Service", "drift: deleted")
	refit(c, release("web", "chart: {name: hello}, drift: {policy: Report}"), "plan", "-f", "-").exits(0).says("drift is only reported")
	refit(c, "", "status", "web").exits(0).says("drift: data.index.html changed by meddler", "other managers: meddler", "Missing").omits("defaced")
}

func TestPlanAllPredictsAnOperatorUpgrade(t *testing.T) {
	t.Parallel()
	c := env.CaseIn(t, "fleet")
	chart := func(version, immutable string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }, immutable: %s, data: {version: %s}}", immutable, version)
	}
	old, next := harness.Chart("note", "1.0.0", chart("one", "true")), harness.Chart("note", "1.1.0", chart("two", "true"))
	first := c.Start(harness.Setup{Version: "0.0.9", Charts: []fs.FS{old}})
	specs := map[string]string{"follows": ", management: Automatic", "held": "", "strict": ", management: Automatic, recreate: {policy: Never}"}
	for name, spec := range specs {
		c.Release(name, "chart: {name: note}"+spec)
	}
	for name := range specs {
		c.ReconciledBy(name, "0.0.9")
	}
	refit(c, "", "plan", "--all", "--charts-dir", folderOf(t, old)).exits(0).says("3 releases: 0 to change")
	both := folderOf(t, old, next)
	refit(c, "", "plan", "--all", "--charts-dir", both).exits(2).golden("plan-all.txt")
	report := decode[plan.Report](refit(c, "", "plan", "--all", "--charts-dir", both, "-o", "json"))

	first.Stop()
	c.Start(harness.Setup{Version: version.Version, Charts: []fs.FS{old, next}}) // The plan was made as this version.
	for _, planned := range report.Releases {
		if planned.Refusal != nil {
			c.Stalled(planned.Name, planned.Refusal.Reason, planned.Refusal.Message)
		} else if got := c.ReconciledBy(planned.Name, version.Version).Status; got.ObservedState.Version != planned.To || got.History[0].Rollout != planned.Rollout {
			t.Errorf("%s was planned as %+v, and ended as %+v", planned.Name, planned, got.History[0])
		}
	}
	refit(c, "", "status").exits(0).golden("status-fleet.txt")
	refit(c, "", "status", "strict").exits(0).says(v1alpha1.ReasonRecreateForbidden, "Next: Revert the change")
}

func TestPlanAllCoversTheKindsOfAWatchesFile(t *testing.T) {
	c := begin(t)
	c.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: sites.plan.example.com},
  spec: {group: plan.example.com, scope: Namespaced, names: {kind: Site, plural: sites}, versions: [{name: v1, served: true, storage: true,
    subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	c.Eventually("the kind to be served", func() error {
		return c.TryApply("test", "{apiVersion: plan.example.com/v1, kind: Site, metadata: {name: web}, spec: {replicaCount: 1}}")
	})
	fileFor := func(version string) string {
		path := filepath.Join(t.TempDir(), "watches.yaml")
		c.Must(os.WriteFile(path, fmt.Appendf(nil, "- {group: plan.example.com, version: v1, kind: Site, chart: %q}", hello(version)), 0o600))
		return path
	}
	watched, err := watches.Load(fileFor("1.0.0"))
	c.Must(err)
	c.Start(harness.Setup{Tune: func(options *operator.Options) { options.Watches = watched }})
	c.Kubectl("wait", "--for=condition=Ready", "site/web", "--timeout=2m")
	refit(c, "", "plan", "--all", "--watches-file", fileFor("1.0.0")).exits(0).says("1 release: 0 to change")
	refit(c, "", "plan", "--all", "--watches-file", fileFor("1.0.1")).exits(1).
		says("Site "+c.Namespace+"/web: upgrade hello 1.0.0 -> 1.0.1", "recreate Deployment", "1 in waves")
}

func TestPlanWaitsForARepositoryAndReachesARemoteCluster(t *testing.T) {
	c := begin(t)
	notes := c.Repository(map[string]string{"note": "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}}"})
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/index.yaml" {
			time.Sleep(time.Second) // It is slower than a reconcile waits for.
		}
		notes.ServeHTTP(w, r)
	}))
	defer repository.Close()
	c.Kubectl("create", "secret", "generic", "far", "--from-file=kubeconfig="+c.Kubeconfig)
	spec := fmt.Sprintf("chart: {name: note, repository: %q}, target: {kubeconfigSecretRef: {name: far}}", repository.URL)
	refit(c, release("note", spec), "plan", "-f", "-").exits(1).says("install note 1.0.0", "create   ConfigMap")
	c.Run()
	c.Deploy("note", spec)
	refit(c, "", "plan", "note").exits(0)
	refit(c, "", "status", "note").exits(0).says("ConfigMap note   Ready")
}

func TestPlanExplainsBadInput(t *testing.T) {
	c := begin(t)
	withValues := func(entries string) string {
		return "{apiVersion: v1, kind: Secret, metadata: {name: v}, " + entries + "}\n---\n" + release("web", "chart: {name: hello}, valuesFrom: [{kind: Secret, name: v}]")
	}
	for _, test := range []struct {
		stdin string
		args  []string
		want  string
	}{
		{"", nil, "give either a release's name or -f FILE"},
		{"", []string{"ghost"}, "does not exist"},
		{"", []string{"plan_test.go"}, "pass -f plan_test.go"},
		{release("web", "chart: {name: hello}") + "\n---\n" + release("web", "chart: {name: hello}"), []string{"-f", "-"}, "is given twice"},
		{withValues("data: {values.yaml: 'a: b'}"), []string{"-f", "-"}, `data["values.yaml"] is not base64`},
		{withValues("stringData: {values.yaml: {a: b}}"), []string{"-f", "-"}, `stringData["values.yaml"] is not text`},
		{"", []string{"--all", "web"}, "takes no name"},
		{"", []string{"-f", "-"}, "no ChartRelease is in standard input"},
		{"", []string{"-f", "-", "-o", "xml"}, "json or yaml"},
		{release("web", "chart: {name: hello}, vrsn: 1.0.0"), []string{"-f", "-"}, `unknown field "spec.vrsn"`},
		{release("web", "chart: {name: hello}, version: 1.0"), []string{"-f", "-"}, "put the value in quotes"},
		{release("web", "chart: {name: hello}, version: 1.0.0, management: Automatic"), []string{"-f", "-"}, "version cannot be set when management is Automatic"},
		{release("web", "chart: {name: hello}, version: 9.0.0"), []string{"-f", "-"}, "Refused (VersionNotFound)"},
		{release("web", "chart: {name: nosuch}"), []string{"-f", "-"}, "--charts-dir"},
		{release("web", "chart: {name: hello}, values: {replicaCount: many}"), []string{"-f", "-"}, "Refused (InvalidValues)"},
	} {
		refit(c, test.stdin, append([]string{"plan"}, test.args...)...).exits(2).says(test.want)
	}
	refit(c, release("web", "chart: {name: nosuch}"), "rbac", "-f", "-").exits(2).says("--charts-dir")
	standalone(t, release("web", "chart: {name: hello}"), "plan", "-f", "-").exits(2).says("no cluster is configured")
}
