// Package node tests Refit with real containers and real requests. The operator
// is a pod, from `make image deploy`, and its charts come from a repository.
//
// A test calls begin, deploys a chart of testdata, and wraps an upgrade in
// sendTraffic and finishWithoutLoss: see TestRollingUpdateLosesNothing.
package node

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/workload"
)

var (
	env *harness.Env
	// skipped says why there is no env.
	skipped string

	charts        harness.Repository
	repositoryURL string
	appImage      string

	long = os.Getenv("REFIT_LONG") != ""
)

func TestMain(m *testing.M) {
	harness.Init()
	if err := run(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, m *testing.M) (err error) {
	env, err = harness.StartEnv(ctx, cluster.Options{RealNode: true})
	if errors.Is(err, cluster.ErrNoRealNode) && !cluster.RealNodeRequired() {
		skipped = err.Error()
		fmt.Fprintln(os.Stderr, "The tests on a real node are skipped:", skipped)
		m.Run()
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w\nTo go on without the tests on a real node, set REFIT_REAL_NODE=skip", err)
	}
	defer env.Stop()
	repository := httptest.NewServer(&charts)
	defer repository.Close()
	if err := errors.Join(publishCharts(ctx, repository), deployOperator(ctx)); err != nil {
		return err
	}
	appImage, err = workload.Push(ctx, env.Node.Registry)
	if err != nil {
		return err
	}
	m.Run()
	return nil
}

func publishCharts(ctx context.Context, repository *httptest.Server) error {
	address, err := env.Node.Expose(ctx, repository.Listener.Addr().String())
	repositoryURL = "http://" + address
	for _, name := range []string{"web", "etcd"} {
		err = errors.Join(err, charts.Publish(name, "1.0.0", os.DirFS(filepath.Join("testdata", name))))
	}
	err = errors.Join(err, charts.Publish("verbatim", "1.0.0", harness.Chart("verbatim", "1.0.0", "{{ tpl .Values.manifest . }}")))
	return errors.Join(err, charts.Publish("greedy", "1.0.0", harness.Chart("greedy", "1.0.0", greedyTemplate)))
}

func deployOperator(ctx context.Context) error {
	kubectl, err := cluster.Tool(ctx, "kubectl")
	if err != nil {
		return err
	}
	deploy := exec.CommandContext(ctx, "make", "image", "deploy",
		"IMG="+env.Node.Registry.Host+"/refit:local", "ARCHITECTURES="+runtime.GOARCH, "KUBECTL="+kubectl)
	deploy.Dir, deploy.Env = harness.Root(), append(os.Environ(), "KUBECONFIG="+env.Kubeconfig)
	if out, err := deploy.CombinedOutput(); err != nil {
		return fmt.Errorf("make image deploy: %w\n%s", err, out)
	}
	if _, err := env.Kubectl(ctx, "", "--namespace", operatorNamespace, "rollout", "status", "deployment/refit", "--timeout=5m"); err != nil {
		pods, _ := env.Kubectl(ctx, "", "--namespace", operatorNamespace, "describe", "pods")
		return fmt.Errorf("%w\n%s", err, pods)
	}
	return nil
}

// begin gives a test a namespace whose pods end with it. If it fails, it shows them and the operator's log.
func begin(t *testing.T) *harness.Case {
	t.Helper()
	if env == nil {
		t.Skip(skipped)
	}
	c := env.Case(t)
	c.Patience = 5 * time.Minute
	t.Cleanup(func() {
		kubectl := func(args ...string) string {
			out, err := env.Kubectl(context.Background(), "", args...)
			if err != nil {
				t.Error(err)
			}
			return out
		}
		if t.Failed() {
			t.Log(kubectl("--namespace", c.Namespace, "get", "pods,endpointslices", "--output=wide"))
			t.Log(kubectl("--namespace", c.Namespace, "get", "events", "--output=custom-columns=TIME:lastTimestamp,OBJECT:involvedObject.name,MESSAGE:message"))
			t.Log(kubectl("--namespace", operatorNamespace, "logs", "deployment/refit", "--tail=30"))
		}
		kubectl("delete", "namespace", c.Namespace, "--wait=false")
	})
	return c
}
