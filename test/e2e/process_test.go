package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
)

func startReplica(c *harness.Case, binary, chartsDir string) *process.Process {
	probes, err := process.FreeAddress()
	c.Must(err)
	replica, err := process.Command{
		Argv: []string{binary, "run", "--leader-elect", "--health-probe-bind-address", probes, "--charts-dir", chartsDir},
		Env:  []string{"KUBECONFIG=" + c.Kubeconfig, "WATCH_NAMESPACE=" + c.Namespace, "OPERATOR_NAMESPACE=" + c.Namespace},
	}.StartFor(c.T)
	c.Must(err)
	for _, path := range []string{"/healthz", "/readyz"} {
		c.Eventually(path, func() error {
			response, err := http.Get("http://" + probes + path)
			if err != nil {
				return err
			}
			if err := response.Body.Close(); err != nil || response.StatusCode == http.StatusOK {
				return err
			}
			return errors.New(response.Status)
		})
	}
	return replica
}

// stopCleanly requires a clean exit and a log of JSON lines without an error, and returns that log.
func stopCleanly(c *harness.Case, replica *process.Process) string {
	if err := replica.Stop(); err != nil {
		c.T.Errorf("the exit was not clean: %v\n%s", err, replica.Log())
	}
	for line := range strings.Lines(replica.Log()) {
		var entry struct{ Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Msg == "" || entry.Level == "error" {
			c.T.Errorf("the log has: %s", line)
		}
	}
	return replica.Log()
}

func TestTwoReplicasOfTheBinary(t *testing.T) {
	c := begin(t)
	binary, err := harness.Build(t.Context(), t.TempDir(), "0.7.0")
	c.Must(err)
	tree := t.TempDir()
	c.Must(os.CopyFS(tree+"/any/depth", settings("1.0.0")))

	leader := startReplica(c, binary, tree)
	c.Deploy("first", "chart: {name: settings}")
	standby := startReplica(c, binary, tree)
	c.Deploy("second", "chart: {name: hello}, values: {replicaCount: 0}")
	holder := *harness.Get[coordinationv1.Lease](c, "refit").Spec.HolderIdentity
	c.Event("Installed", "hello")
	c.Eventually("the leader to log both releases", func() error {
		if log := leader.Log(); !strings.Contains(log, `"name":"first"`) || !strings.Contains(log, `"name":"second"`) {
			return errors.New(log)
		}
		return nil
	})
	stopCleanly(c, leader)
	if *harness.Get[coordinationv1.Lease](c, "refit").Spec.HolderIdentity == holder {
		t.Error("the leader did not give up its lease")
	}

	c.Release("third", "chart: {name: settings}")
	c.ReconciledBy("third", "0.7.0")
	if log := stopCleanly(c, standby); strings.Contains(log, `"name":"second"`) {
		t.Errorf("the standby worked beside the leader:\n%s", log)
	}
}
