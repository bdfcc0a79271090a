package kinds

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli"
	"github.com/refit-operator/refit/test/internal/harness"
)

// commandLine returns a function that runs a refit command in the project's namespace, with input as its standard input.
func (p *project) commandLine(input string) func(args ...string) (output string) {
	return func(args ...string) string {
		var out strings.Builder
		args = slices.Concat([]string{"refit"}, args, []string{"--kubeconfig", p.Kubeconfig, "-n", p.Namespace})
		cli.Run(p.T.Context(), args, cli.Streams{In: strings.NewReader(input), Out: &out, Err: &out})
		return out.String()
	}
}

func TestTheCommandsKnowAVendorsKind(t *testing.T) {
	p := begin(t)
	refit := p.commandLine("")
	p.scaffold()
	p.chart("1.0.0", settings(message))
	p.refit()
	for _, text := range []string{"first", "second"} {
		p.put("name: site", "{message: "+text+"}")
		p.comesToSay("site", text)
		p.ready("site")
	}
	p.Contains(refit("status"), "web/site", "1 ready")
	p.Contains(refit("status", "site"), "web 1.0.0 is deployed", "ConfigMap site")
	p.Contains(refit("history", "web/site", "1", "2"), `"first" -> "second"`)

	p.write("site.yaml", "{apiVersion: "+p.group+"/v1, kind: Web, metadata: {name: site}, spec: {message: third}}")
	file := filepath.Join(p.dir, "site.yaml")
	p.Contains(refit("plan", "-f", file), "--watches-file")
	p.Contains(refit("plan", "-f", file, "--watches-file", filepath.Join(p.dir, "watches.yaml")), `"second" -> "third"`)

	p.Contains(refit("rollback", "site", "--wait"), "It is ready")
	p.comesToSay("site", "first")
}

func TestAVendorsKindHasGatesAndPinnedImages(t *testing.T) {
	p := begin(t)
	refit := p.commandLine("y\n")
	p.scaffold(rendered("", "pods"))
	p.watch(`pinnedImages: {"docker.io/library/check:latest": "docker.io/library/check:pinned"}`)
	p.chart("1.0.0", settings(message)+`
---
{apiVersion: v1, kind: Pod, metadata: {name: check, annotations: {helm.sh/hook: test}}, spec: {restartPolicy: Never, containers: [{name: a, image: check}]}}`)
	p.refit()
	const metadata = "name: site, annotations: {refit.dev/options: '{approval: Always, test: {enable: true}}'}"
	p.put(metadata, "{message: first}")
	p.ready("site")
	p.equal("the test's image", harness.Get[corev1.Pod](p.Case, "check").Spec.Containers[0].Image, "docker.io/library/check:pinned")
	p.put(metadata, "{message: second}")
	p.condition("site", v1alpha1.ConditionUpToDate, v1alpha1.ReasonApprovalRequired)
	p.Must(p.says("site", "first")())
	p.Contains(refit("test", "site"), "Passed")
	p.Contains(refit("approve", "site"), "update ConfigMap", "Approved plan")
	p.comesToSay("site", "second")
}
