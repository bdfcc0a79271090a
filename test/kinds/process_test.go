package kinds

import (
	"os"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/process"
)

// silent keeps an operator from listening: by default both do on every interface.
var silent = []string{"--metrics-bind-address=0", "--health-probe-bind-address=0"}

// instance is a running Refit or helm-operator.
type instance struct {
	*process.Process
	p *project
}

// refit starts `refit run` in the project's directory, as the image does. Words of the form KEY=value go into its environment.
func (p *project) refit(words ...string) *instance {
	p.T.Helper()
	return p.refitListening(slices.Concat(silent, words)...)
}

// refitListening is refit for a test that gives both addresses itself.
func (p *project) refitListening(words ...string) *instance {
	p.T.Helper()
	self, err := os.Executable()
	p.Must(err)
	return p.start(self, append(words, asRefit+"=1"))
}

func (p *project) helmOperator(words ...string) *instance {
	p.T.Helper()
	binary, err := cluster.Tool(p.T.Context(), "helm-operator")
	p.Must(err)
	return p.start(binary, slices.Concat(silent, words))
}

func (p *project) start(binary string, words []string) *instance {
	p.T.Helper()
	kubeconfig, err := p.KubeconfigFor(p.UserConfig(p.user))
	p.Must(err)
	command := process.Command{
		Argv: []string{binary, "run"}, Dir: p.dir,
		Env: []string{"HOME=" + p.dir, "KUBECONFIG=" + kubeconfig, "WATCH_NAMESPACE=" + p.Namespace, "OPERATOR_NAMESPACE=" + p.Namespace},
	}
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			command.Argv = append(command.Argv, word)
		} else {
			command.Env = append(command.Env, word)
		}
	}
	started, err := command.StartFor(p.T)
	p.Must(err)
	return &instance{started, p}
}

func (r *instance) stop() { _ = r.Stop() } // The tests that care read the log.

// rejects waits until the process has ended by itself, with all of parts in its log.
func (r *instance) rejects(parts ...string) {
	r.p.T.Helper()
	select {
	case <-r.Exited:
		r.p.Contains(r.Log(), parts...)
	case <-time.After(r.p.Patience):
		r.p.T.Fatalf("it runs, but should have said %q", parts)
	}
}

// leases returns the holder of each lease of the namespace.
func (p *project) leases() map[string]string {
	p.T.Helper()
	var leases coordinationv1.LeaseList
	p.List(&leases)
	holders := map[string]string{}
	for _, lease := range leases.Items {
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" {
			holders[lease.Name] = *holder
		}
	}
	return holders
}
