package compat

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
	"github.com/refit-operator/refit/test/internal/process"
)

// A scenario prepares releases under the released operator, calls takeOver, and checks what the checkout's makes of them.
type scenario struct {
	name string
	run  func(*scene)
}

// takeover is one upgrade of the operator, in a cluster where each scenario has a namespace.
type takeover struct {
	// system is the operators' own namespace.
	system             *harness.Case
	released, checkout string
	proxy              *proxy
	// done is closed once the checkout's operator has started, or has failed to.
	done chan struct{}
	// at is when the released operator had gone. It is zero if the checkout's did not start.
	at time.Time
}

func TestTheCheckoutTakesOver(t *testing.T) {
	forEachRelease(t, func(t *testing.T, r *release) {
		upgrade := &takeover{released: r.binary(t), checkout: checkoutBinary(t), done: make(chan struct{})}
		env := startWithCRDOf(t, r)
		upgrade.system = env.CaseIn(t, "refit-system")
		upgrade.proxy = startProxy(upgrade.system)
		old := upgrade.startOperators(upgrade.released, upgrade.proxy.kubeconfig)

		// The scenarios wait for each other, so they must not be subject to -parallel.
		var prepared, finished sync.WaitGroup
		defer finished.Wait()
		defer close(upgrade.done)
		for _, each := range slices.Concat(lifecycleScenarios, handoverScenarios()) {
			prepared.Add(1)
			arrive := sync.OnceFunc(prepared.Done)
			finished.Go(func() {
				defer arrive()
				t.Run(each.name, func(t *testing.T) { each.run(newScene(t, upgrade, arrive)) })
			})
		}
		prepared.Wait()

		for _, operator := range old {
			operator.Kill()
		}
		upgrade.proxy.close()
		gone := time.Now()
		upgrade.system.Kubectl("apply", "--server-side", "-f", harness.Root(crdFile))
		kubeconfig, err := env.KubeconfigFor(upgrade.system.OperatorConfig())
		must(t, err)
		upgrade.startOperators(upgrade.checkout, kubeconfig)
		upgrade.at = gone
	})
}

// startWithCRDOf starts a cluster that serves a release's ChartRelease, and the vendor's kind.
func startWithCRDOf(t *testing.T, r *release) *harness.Env {
	t.Helper()
	started, err := cluster.Start(t.Context(), cluster.Options{})
	must(t, err)
	t.Cleanup(started.Stop)
	must(t, started.Define(t.Context(), "", filepath.Join(r.source(t), crdFile)))
	must(t, started.Define(t.Context(), "", "testdata/vendor-crd.yaml"))
	client, err := harness.NewClient(started.Config)
	must(t, err)
	return &harness.Env{Cluster: started, Client: client}
}

// startOperators runs a binary twice: for ChartReleases, and for the vendor's kind.
func (u *takeover) startOperators(binary, kubeconfig string) (operators []*process.Process) {
	t := u.system.T
	t.Helper()
	for _, flags := range [][]string{
		{"--charts-dir", writeCatalog(t), "--repository-poll-interval=1s"},
		{"--watches-file", "testdata/watches.yaml"},
	} {
		operator, err := process.Command{
			Argv: append([]string{binary, "run", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, flags...),
			Env:  []string{"KUBECONFIG=" + kubeconfig, "OPERATOR_NAMESPACE=" + u.system.Namespace},
		}.StartFor(t)
		must(t, err)
		operators = append(operators, operator)
	}
	return operators
}
