package cli

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
)

// runOperator starts `refit run` as a process, so that its metrics are its own, and returns their address.
func runOperator(c *harness.Case, flags ...string) string {
	address, err := process.FreeAddress()
	c.Must(err)
	self, err := os.Executable()
	c.Must(err)
	dir := c.T.TempDir()
	binary := filepath.Join(dir, "refit")
	c.Must(os.Symlink(self, binary))
	_, err = process.Command{
		Argv: append([]string{binary, "run", "--kubeconfig", c.Kubeconfig, "--metrics-bind-address", address}, flags...),
		Dir:  dir, Env: []string{"WATCH_NAMESPACE=" + c.Namespace, "OPERATOR_NAMESPACE=" + c.Namespace},
	}.StartFor(c.T)
	c.Must(err)
	return address
}

func scrape(address, token string) (code int, body string, err error) {
	request, err := http.NewRequest(http.MethodGet, "https://"+address+"/metrics", nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

// monitoringObjects returns the objects of manifests/monitoring that have one of the API groups.
func monitoringObjects(c *harness.Case, prometheus bool) string {
	documents := strings.Split(c.Kubectl("kustomize", harness.Root("manifests", "monitoring")), "---\n")
	return strings.Join(slices.DeleteFunc(documents, func(document string) bool {
		return strings.HasPrefix(document, "apiVersion: monitoring.coreos.com/") != prometheus
	}), "---\n")
}

var (
	expression = regexp.MustCompile(`(?m)(?:expr: (.*)|"expr": "((?:[^"\\]|\\.)*)")`)
	// In PromQL, a word with an underscore that no parenthesis follows is a metric.
	metricName = regexp.MustCompile(`\b([a-z]+(?:_[a-z]+)+)\b(\(?)`)
	labelUse   = regexp.MustCompile(`by \(([a-z_, ]+)\)|([a-z_]+)(?:=|!=|!~|=~)`)
)

func TestMetricsAreServedToTheScraperAlone(t *testing.T) {
	t.Parallel()
	c := env.CaseIn(t, "refit-system")
	c.Kubectl("apply", "-f", harness.Root("manifests", "rbac", "users.yaml"))
	c.Apply(monitoringObjects(c, false))
	address := runOperator(c)
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	c.Deploy("web", "chart: {name: hello}, version: 1.0.1")
	c.Edit("meddler", "web", &corev1.ConfigMap{}, "data: {index.html: defaced}")
	c.Release("lost", "chart: {name: nosuch}")

	var metrics string
	c.Eventually("the metrics to tell all that", func() (err error) {
		_, metrics, err = scrape(address, string(harness.Get[corev1.Secret](c, "refit-scraper").Data["token"]))
		for _, line := range []string{
			`refit_releases{reason="Deployed"} 1`, `refit_releases{reason="ChartNotFound"} 1`, "refit_releases_stale 0", "refit_releases_busy 0",
			`refit_release_ready{group="refit.dev",kind="ChartRelease",name="lost",namespace="refit-system",reason="ChartNotFound"} 0`,
			`refit_release_ready{group="refit.dev",kind="ChartRelease",name="web",namespace="refit-system",reason="Deployed"} 1`,
			`refit_release_info{available_version="1.1.0",chart="hello",group="refit.dev",kind="ChartRelease",name="web",namespace="refit-system",version="1.0.1"} 1`,
			`refit_release_drifted{group="refit.dev",kind="ChartRelease",name="web",namespace="refit-system"} 0`,
			"refit_recreates_total 1", "refit_drift_repairs_total 1", `refit_revision_duration_seconds_count{operation="Upgrade"} 1`,
		} {
			if err == nil && !strings.Contains(metrics, "\n"+line+"\n") {
				err = fmt.Errorf("%s is missing from %q", line, regexp.MustCompile(`(?m)^refit_.*`).FindAllString(metrics, -1))
			}
		}
		return err
	})
	c.Kubectl("create", "serviceaccount", "stranger")
	for token, want := range map[string]int{"": http.StatusUnauthorized, strings.TrimSpace(c.Kubectl("create", "token", "stranger")): http.StatusForbidden} {
		if code, body, err := scrape(address, token); code != want || strings.Contains(body, "refit_") {
			t.Errorf("the answer is %d, not %d: %v", code, want, err)
		}
	}
	t.Run("each metric and label that is named exists", func(t *testing.T) { checkQueries(t, metrics) })

	address = runOperator(c, "--release-metrics=false")
	c.Eventually("the counts of releases, without a series for each", func() error {
		_, metrics, err := scrape(address, string(harness.Get[corev1.Secret](c, "refit-scraper").Data["token"]))
		if err == nil && (!strings.Contains(metrics, `refit_releases{reason="Deployed"} 1`) || strings.Contains(metrics, "refit_release_")) {
			err = fmt.Errorf("got %q", regexp.MustCompile(`(?m)^refit_.*`).FindAllString(metrics, -1))
		}
		return err
	})
}

func checkQueries(t *testing.T, metrics string) {
	read := func(path ...string) string {
		content, err := os.ReadFile(harness.Root(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		queries := expression.FindAllStringSubmatch(read("manifests", "monitoring", file), -1)
		if len(queries) < 5 {
			t.Errorf("%s has %d queries", file, len(queries))
		}
		for _, match := range queries {
			query, series := match[1]+match[2], ""
			for _, name := range metricName.FindAllStringSubmatch(labelUse.ReplaceAllString(query, ""), -1) {
				if name[2] == "" {
					series += regexp.MustCompile(`(?m)^` + name[1] + `[ {].*`).FindString(metrics)
					if !strings.Contains(series, name[1]) {
						t.Errorf("%s names the metric %s, which is not served", file, name[1])
					}
				}
			}
			for _, use := range labelUse.FindAllStringSubmatch(query, -1) {
				for label := range strings.SplitSeq(use[1]+use[2], ", ") {
					if !strings.Contains(series, label+`="`) {
						t.Errorf("%s: %s has no label %s", file, query, label)
					}
				}
			}
		}
	}
	manual := read("docs", "monitoring.md")
	for _, served := range regexp.MustCompile(`# TYPE (refit_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !strings.Contains(manual, "| `"+served[1]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", served[1])
		}
	}
	for _, named := range regexp.MustCompile(`refit_\w+`).FindAllString(manual, -1) {
		if !strings.Contains(metrics, "\n"+named) {
			t.Errorf("docs/monitoring.md names %s, which is not served", named)
		}
	}
}

func TestThePrometheusOperatorAcceptsTheManifests(t *testing.T) {
	c := begin(t)
	pairs := chartPairs(t)
	stack := pairs[slices.IndexFunc(pairs, func(p *pair) bool { return p.name == "kube-prometheus-stack" })]
	chart, err := offline.LoadChart(fmt.Sprintf("%s/%s-%s.tgz", stack.dir, stack.name, stack.versions[1]))
	c.Must(err)
	rendered, err := render.Render(t.Context(), chart, render.Input{Release: render.Release{Name: "rel", Namespace: c.Namespace}, Capabilities: offline.WithUsualAPIs(render.Capabilities{})})
	c.Must(err)
	for _, obj := range rendered.Objects {
		if name := obj.Content.GetName(); name == "servicemonitors.monitoring.coreos.com" || name == "prometheusrules.monitoring.coreos.com" {
			crd, err := yaml.Marshal(obj.Content)
			c.Must(err)
			c.Apply(string(crd))
		}
	}
	objects := strings.ReplaceAll(monitoringObjects(c, true), "refit-system", c.Namespace)
	c.Eventually("the server to accept them", func() error {
		_, err := env.Kubectl(t.Context(), objects, "apply", "--server-side", "--validate=strict", "-f", "-")
		return err
	})
}

func TestKstatusReadsEachStateOfARelease(t *testing.T) {
	c := begin(t)
	reads := func(want kstatus.Status) {
		t.Helper()
		resource := &unstructured.Unstructured{}
		resource.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.ChartReleaseKind))
		c.Must(c.Read("web", resource))
		if got, err := kstatus.Compute(resource); err != nil || got.Status != want {
			t.Errorf("kstatus reads %+v, not %s: %v", got, want, err)
		}
	}
	c.Release("web", "chart: {name: hello}")
	reads(kstatus.InProgressStatus) // No operator has seen it.
	operator := c.Run()
	c.Ready("web")
	reads(kstatus.CurrentStatus)

	operator.Stop()
	c.Release("web", "chart: {name: hello}, version: 9.0.0")
	reads(kstatus.InProgressStatus) // Ready is true, but of the spec before.
	c.Run()
	c.Stalled("web", v1alpha1.ReasonVersionNotFound)
	reads(kstatus.FailedStatus)

	c.Release("web", fmt.Sprintf("chart: {name: hello}, values: {podAnnotations: {%s: %s}}", cluster.BehaviourAnnotation, cluster.NeverReady))
	c.Condition("web", v1alpha1.ConditionReconciling, v1alpha1.ReasonProgressing)
	reads(kstatus.InProgressStatus)
	c.Deploy("web", "chart: {name: hello}")
	reads(kstatus.CurrentStatus)

	c.Release("web", "chart: {name: hello}, suspend: true")
	c.Condition("web", v1alpha1.ConditionReady, v1alpha1.ReasonSuspended)
	reads(kstatus.InProgressStatus)
}
