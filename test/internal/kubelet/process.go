package kubelet

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

const (
	// tethered runs its arguments, and ends them when descriptor 3 reaches its end. The kernel closes the other side however the test dies.
	tethered = `(read -r _ <&3; kill -TERM $$) >/dev/null 2>&1 & exec "$@" 3<&-`
	grace    = 30 * time.Second
	logTail  = 8000
)

// Process is a program that ends with its test, which on failure shows the end of its log.
type Process struct {
	cmd    *exec.Cmd
	tether *os.File
	exited chan struct{}
}

// StartProcess runs argv in dir, with env as its whole environment.
func StartProcess(t *testing.T, dir string, env []string, argv ...string) (*Process, error) {
	log, err := os.CreateTemp(t.TempDir(), "log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	childEnd, parentEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	p := &Process{cmd: exec.Command("/bin/sh", append([]string{"-c", tethered, "sh"}, argv...)...), tether: parentEnd, exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = dir, append([]string{}, env...), log, log, []*os.File{childEnd}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // The log says why it ended.
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.Stop(); t.Failed() {
			text, _ := os.ReadFile(log.Name())
			t.Logf("%s (%s) logged:\n%s", argv[0], p.cmd.ProcessState, text[max(0, len(text)-logTail):])
		}
	})
	return p, nil
}

// Stop asks the process to end, and waits for that.
func (p *Process) Stop() {
	_ = p.tether.Close()
	select {
	case <-p.exited:
	case <-time.After(grace):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}
