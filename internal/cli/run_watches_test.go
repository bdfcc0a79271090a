package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spf13/pflag"
)

func TestAWatchesFileBringsHelmOperatorsDefaults(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("OPERATOR_NAME", "")
	err := os.CopyFS(".", fstest.MapFS{
		"watches.yaml":   {Data: []byte("- {group: example.com, version: v1, kind: Web, chart: web}")},
		"web/Chart.yaml": {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
	})
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"":                    "probes :8081, metrics :8080, secure false, open true, lease web.example.com",
		"--leader-elect true": "probes :8081, metrics :8080, secure false, open true, lease web.example.com",
		"--metrics-addr=:9 --metrics-secure --metrics-require-rbac --leader-election-id=x": "probes :8081, metrics :9, secure true, open false, lease x",
		"--watches-file=":       "probes 0, metrics 0, secure true, open false, lease refit",
		"--watches-file= stray": `run takes flags only, and "stray" is none`,
	} {
		var f runFlags
		set := pflag.NewFlagSet("run", pflag.ContinueOnError)
		f.bind(set)
		if err := set.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		err := f.completeOwnKinds(set)
		got := fmt.Sprintf("probes %s, metrics %s, secure %t, open %t, lease %s", f.ProbeAddress, f.MetricsAddress, f.MetricsSecure, f.MetricsOpen, f.LeaderElectionID)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}
