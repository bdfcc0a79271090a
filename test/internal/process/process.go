// Package process runs binaries beside a test, a benchmark or the demo. None outlives its caller.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

const (
	// tethered runs its arguments, and kills their process group when descriptor 3 reaches its end. The kernel
	// closes the other side however the caller dies. The inner shell keeps the reader from being the binary's child.
	tethered = `( (read -r _ <&3; kill -KILL 0) & ); exec "$@" 3<&-`
	grace    = time.Minute
	logTail  = 4000
)

// Command says what to run.
type Command struct {
	Argv []string
	Dir  string
	// Env is the whole environment.
	Env []string
	// Isolated runs it as root of an unprivileged user namespace, and as process 1, with its own
	// network, mounts, host name and IPC. It may be unable to read the caller's files: see ShareWithIsolated.
	Isolated bool
}

// Process is a running Command.
type Process struct {
	// Exited is closed once it has ended.
	Exited <-chan struct{}

	cmd     *exec.Cmd
	tether  *os.File
	logFile string
	err     error
}

// Start runs the command, and appends what it prints to logFile.
func (c Command) Start(logFile string) (_ *Process, err error) {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if c.Isolated {
		if c.Argv, err = isolate(c.Argv, attributes); err != nil {
			return nil, err
		}
	}
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	childEnd, parentEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childEnd.Close()
	cmd := exec.Command("/bin/sh", append([]string{"-c", tethered, "sh"}, c.Argv...)...)
	cmd.Dir, cmd.Env = c.Dir, append([]string{}, c.Env...) // Nil would mean the caller's.
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{childEnd}
	cmd.SysProcAttr = attributes
	if err := cmd.Start(); err != nil {
		_ = parentEnd.Close()
		return nil, fmt.Errorf("starting %s: %w", c.Argv[0], err)
	}
	exited := make(chan struct{})
	p := &Process{Exited: exited, cmd: cmd, tether: parentEnd, logFile: logFile}
	go func() {
		p.err = cmd.Wait()
		close(exited)
	}()
	return p, nil
}

// StartFor runs the command until the test ends. If that fails, it shows the end of the log.
func (c Command) StartFor(t *testing.T) (*Process, error) {
	p, err := c.Start(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if ended := p.Stop(); t.Failed() {
			t.Logf("%q ended with %v, and logged:\n%s", c.Argv, ended, p.LogTail())
		}
	})
	return p, nil
}

// PID returns the process's identifier.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop asks the process to end, and returns how it did. It may be called more than once.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.Exited:
	case <-time.After(grace):
	}
	p.Kill()
	return p.err
}

// Kill ends the process and its children at once.
func (p *Process) Kill() {
	_ = p.tether.Close() // It may be closed already.
	<-p.Exited
}

// Log returns what the process has printed.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// LogTail returns the end of Log.
func (p *Process) LogTail() string {
	log := p.Log()
	return log[max(0, len(log)-logTail):]
}
