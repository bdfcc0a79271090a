package kinds

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/refit-operator/refit/internal/cli"
)

func TestTheCommandsKnowAVendorsKind(t *testing.T) {
	p := begin(t)
	refit := func(args ...string) string {
		var out strings.Builder
		cli.Run(t.Context(), slices.Concat([]string{"refit"}, args, []string{"--kubeconfig", p.Kubeconfig, "-n", p.Namespace}), cli.Streams{Out: &out, Err: &out})
		return out.String()
	}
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
