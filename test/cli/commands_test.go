package cli

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/doctest"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestRender(t *testing.T) {
	t.Parallel()
	file := "{apiVersion: v1, kind: Secret, metadata: {name: values}, stringData: {values.yaml: 'token: a-secret-token'}}\n---\n" +
		release("shop", "chart: {name: shop}, valuesFrom: [{kind: Secret, name: values}]")
	args := []string{"render", "-f", "-", "--charts-dir", shop}
	standalone(t, file, args...).exits(0).omits("a-secret-token").golden("render.yaml")
	standalone(t, file, append(args, "--show-secrets", "--version", "1.0.0")...).exits(0).says("a-secret-token", "example.com/db:1.0.0").omits("***")
	if list := decode[metav1.List](standalone(t, file, append(args, "-o", "json")...).exits(0)); len(list.Items) != 10 {
		t.Errorf("the list has %d items", len(list.Items))
	}
	standalone(t, release("web", "chart: {name: hello}, valuesFrom: [{kind: Secret, name: gone}]"), "render", "-f", "-").exits(2).says("Secret default/gone")
}

// helmRecord returns a Secret as Helm keeps it for a first revision.
func helmRecord(c *harness.Case, name, content string) *corev1.Secret {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	fmt.Fprint(zipper, content)
	c.Must(zipper.Close())
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: c.Namespace, Name: "sh.helm.release.v1." + name + ".v1",
			Labels: map[string]string{"owner": "helm", "name": name, "status": "deployed", "version": "1"},
		},
		Type: "helm.sh/release.v1", Data: map[string][]byte{"release": []byte(base64.StdEncoding.EncodeToString(packed.Bytes()))},
	}
}

func TestAdoptPrintsAReleaseThatTakesOverUnchanged(t *testing.T) {
	t.Parallel()
	c := env.CaseIn(t, "legacy")
	const values = `{"message": "yes: 1.10", "replicaCount": 1}`
	manifest := refit(c, release("web", "chart: {name: hello}, version: 1.0.1, values: "+values), "render", "-f", "-").exits(0).out
	c.ApplyAs("helm", manifest)
	c.Kubectl("annotate", "--field-manager=helm", "deployment/web", "service/web", "configmap/web", "pdb/web",
		"meta.helm.sh/release-name=web", "meta.helm.sh/release-namespace="+c.Namespace)
	c.Must(c.Client.Create(t.Context(), helmRecord(c, "web", fmt.Sprintf(
		`{"version": 1, "info": {"status": "deployed"}, "chart": {"metadata": {"name": "hello", "version": "1.0.1"}}, "config": %s, "manifest": %q}`, values, manifest))))
	c.Kubectl("rollout", "status", "deployment/web")
	pods := c.Pods()

	refit(c, "", "adopt", "other").exits(2).says("no Helm release other")
	refit(c, "", "adopt", "web").exits(0).golden("adopt.yaml")
	printed := refit(c, "", "adopt", "web", "--values-secret", "web-values").exits(0).omits("yes: 1.10").out
	refit(c, printed, "plan", "-f", "-").exits(1).says("adopt hello 1.0.1", "4 to update").omits("spec.")
	c.Run()
	c.Apply(printed)
	if c.Ready("web"); fmt.Sprint(pods) != fmt.Sprint(c.Pods()) {
		t.Error("the takeover restarted pods")
	}
}

// transcript is output that a test reads while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) has(part string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !strings.Contains(t.text.String(), part) {
		return fmt.Errorf("it has:\n%s", t.text.String())
	}
	return nil
}

func TestStatusWatchFollowsAHandover(t *testing.T) {
	c := begin(t)
	c.Run()
	c.Deploy("web", "chart: {name: hello}, version: 1.0.0")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	out, code := &transcript{}, make(chan int, 1)
	go func() {
		code <- cli.Run(ctx, []string{"refit", "status", "web", "--watch", "--kubeconfig", c.Kubeconfig, "-n", c.Namespace}, cli.Streams{Out: out, Err: out})
	}()
	sees := func(part string) { c.Eventually("the watch to show "+part, func() error { return out.has(part) }) }
	sees("hello 1.0.0 is deployed")
	c.Release("web", fmt.Sprintf("chart: {name: hello}, version: 1.0.1, values: {podAnnotations: {%s: %s}}", cluster.BehaviourAnnotation, cluster.NeverReady))
	sees("handover: recreating it for spec.selector: step 3 of 3")
	sees("hello 1.0.0 -> 1.0.1")
	if stop(); <-code != 0 || out.has("\x1b") == nil {
		t.Errorf("the watch did not end well, or has escape sequences: %v", out.has("\x00"))
	}
}

func TestStatusShowsARolloutsProgress(t *testing.T) {
	c := begin(t)
	first := c.Run(harness.Chart("app", "1.0.0", "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }} }}"))
	for _, name := range []string{"a", "b", "c"} {
		c.Deploy(name, "chart: {name: app}, management: Automatic")
	}
	first.Stop()
	c.Run(harness.Chart("app", "1.1.0", fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: {{ .Release.Name }}, annotations: {%s: %s}},
  spec: {containers: [{name: app, image: app}]}}`, cluster.BehaviourAnnotation, cluster.NeverReady)))
	c.Eventually("the canary to hold up the rest", func() error {
		out := refit(c, "", "status").exits(0).out
		if !regexp.MustCompile(`(?s)1.0.0 -> 1.1.0.*Rollout app-1.1.0-\w+: 0 of 3 done, 1 under way, 2 queued, 0 failed`).MatchString(out) {
			return errors.New(out)
		}
		return nil
	})
	refit(c, "", "status", "-A", "-o", "yaml").exits(0).says("queued: 2")
}

// pageOf opens a page whose commands find kubectl, and this binary under each of the command's names.
func pageOf(t *testing.T, path, kubeconfig string) *doctest.Page {
	t.Helper()
	kubectl, err := cluster.Tool(t.Context(), "kubectl")
	if err != nil {
		t.Fatal(err)
	}
	return pageWith(t, path, kubeconfig, kubectl)
}

func pageWith(t *testing.T, path, kubeconfig, kubectl string) *doctest.Page {
	t.Helper()
	page := doctest.Open(t, path)
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for name, binary := range map[string]string{"kubectl": kubectl, "refit": self, "kubectl-refit": self, "kubectl_complete-refit": self, "oc-refit": self} {
		page.Provide(name, binary)
	}
	page.Env = []string{"KUBECONFIG=" + kubeconfig}
	return page
}

func TestItIsAPluginWithCompletion(t *testing.T) {
	c := begin(t)
	c.Release("web", "chart: {name: hello}")
	script := filepath.Join(t.TempDir(), "plugin.md")
	c.Must(os.WriteFile(script, []byte(strings.ReplaceAll("```sh\n"+`
kubectl refit plan --help
oc-refit status --help
kubectl refit status -n $NS
kubectl __complete refit status -n $NS w
refit completion bash | grep -c __complete
`+"```\n", "$NS", c.Namespace)), 0o600))
	c.Contains(pageOf(t, script, c.Kubeconfig).RunRest(),
		"kubectl refit plan (NAME | -f FILE | --all)", "  kubectl refit plan -f release.yaml", "  oc refit status -A", "Pending", "\nweb\n:4")
}

func TestQuickStart(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"kubectl", "oc"} {
		t.Run(tool, func(t *testing.T) { testQuickStart(t, tool) })
	}
}

func testQuickStart(t *testing.T, tool string) {
	t.Parallel()
	binary, err := cluster.Tool(t.Context(), tool)
	if errors.Is(err, cluster.ErrNoMicromamba) {
		t.Skip(err)
	}
	c := env.CaseIn(t, "quick-start-"+tool)
	c.Must(err)
	c.Start(harness.Setup{Untrusted: true})
	kubeconfig, err := c.KubeconfigFor(c.UserConfig("newcomer", "system:masters"))
	c.Must(err)
	_, err = env.Kubectl(t.Context(), "", "config", "--kubeconfig", kubeconfig, "set-context", "--current", "--namespace", c.Namespace)
	c.Must(err)
	path := harness.Root("docs", "quick-start.md")
	// Through a link named kubectl, oc would act as that.
	wrapper := filepath.Join(t.TempDir(), "wrapper")
	c.Must(os.WriteFile(wrapper, fmt.Appendf(nil, "#!/bin/sh\nexec %q \"$@\"\n", binary), 0o700))
	output := strings.ReplaceAll(pageWith(t, path, kubeconfig, wrapper).RunRest(), c.Namespace, "default")
	page, err := os.ReadFile(path)
	c.Must(err)
	// What the page shows as output must be what was printed.
	for _, block := range strings.Split(string(page), "```text\n")[1:] {
		shown, _, _ := strings.Cut(block, "```")
		for part := range strings.SplitSeq(shown, "…\n") {
			c.Contains(output, part)
		}
	}
	c.Gone("web")
}

func TestHelpAndVersion(t *testing.T) {
	t.Parallel()
	standalone(t, "", "plan", "--help").exits(0).golden("plan-help.txt")
	for _, command := range []string{"adopt", "check", "rbac", "render", "run", "status", "version"} {
		standalone(t, "", command, "--help").exits(0).says("Examples:\n  refit " + command)
	}
	version := strings.TrimSpace(standalone(t, "", "version").exits(0).out)
	standalone(t, "", "version", "-o", "json").exits(0).says(`"version": "` + version + `"`)
	standalone(t, "", "plna").exits(2).says("plan")
}
