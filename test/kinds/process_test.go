package kinds

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/refit-operator/refit/test/internal/cluster"
)

// silent keeps an operator from listening: by default both do on every interface.
var silent = []string{"--metrics-bind-address=0", "--health-probe-bind-address=0"}

type process struct {
	p       *project
	cancel  context.CancelFunc
	logFile string
	exited  chan struct{}
}

// refit starts `refit run` in the project's folder, as the image does. Words of the form KEY=value go into its environment.
func (p *project) refit(words ...string) *process {
	p.T.Helper()
	return p.refitListening(slices.Concat(silent, words)...)
}

// refitListening is refit for a test that gives both addresses itself.
func (p *project) refitListening(words ...string) *process {
	p.T.Helper()
	self, err := os.Executable()
	p.Must(err)
	return p.start(self, append(words, asRefit+"=1"))
}

func (p *project) helmOperator(words ...string) *process {
	p.T.Helper()
	program, err := cluster.Tool(p.T.Context(), "helm-operator")
	p.Must(err)
	return p.start(program, slices.Concat(silent, words))
}

func (p *project) start(program string, words []string) *process {
	p.T.Helper()
	kubeconfig, err := p.KubeconfigFor(p.UserConfig(p.user))
	p.Must(err)
	ctx, cancel := context.WithCancel(p.T.Context())
	cmd := exec.CommandContext(ctx, program, "run")
	cmd.Dir, cmd.WaitDelay = p.dir, time.Minute
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Env = []string{"HOME=" + p.dir, "KUBECONFIG=" + kubeconfig, "WATCH_NAMESPACE=" + p.Namespace, "OPERATOR_NAMESPACE=" + p.Namespace}
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			cmd.Args = append(cmd.Args, word)
		} else {
			cmd.Env = append(cmd.Env, word)
		}
	}
	log, err := os.Create(filepath.Join(p.T.TempDir(), "log"))
	p.Must(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	p.Must(cmd.Start())
	running := &process{p: p, cancel: cancel, logFile: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The tests that care read the log.
		close(running.exited)
	}()
	p.T.Cleanup(func() {
		if running.stop(); p.T.Failed() {
			text := running.log()
			p.T.Logf("the log of %s %s:\n%s", filepath.Base(program), cmd.Args[1:], text[max(0, len(text)-4000):])
		}
	})
	return running
}

func (r *process) stop() {
	r.cancel()
	<-r.exited
}

func (r *process) log() string {
	text, _ := os.ReadFile(r.logFile) // A missing log fails whatever looks into it.
	return string(text)
}

// logs waits until the log has text.
func (r *process) logs(text string) {
	r.p.T.Helper()
	r.p.Eventually("the log to have "+text, func() error {
		if !strings.Contains(strings.ToLower(r.log()), strings.ToLower(text)) {
			return fmt.Errorf("it has %s", r.log())
		}
		return nil
	})
}

// refuses waits until the process has ended by itself, with all of parts in its log.
func (r *process) refuses(parts ...string) {
	r.p.T.Helper()
	select {
	case <-r.exited:
		r.p.Contains(r.log(), parts...)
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
