package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Build compiles the refit program, as the given version, into dir.
func Build(ctx context.Context, dir, version string) (string, error) {
	path := filepath.Join(dir, "refit-"+version)
	build := exec.CommandContext(ctx, "go", "build", "-o", path,
		"-ldflags=-s -w -X github.com/refit-operator/refit/internal/version.Version="+version, "./cmd/refit")
	build.Dir = Root()
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building refit %s: %w\n%s", version, err, out)
	}
	return path, nil
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Process is a program that runs beside the caller.
type Process struct {
	// Exited is closed once it has ended.
	Exited <-chan struct{}

	cmd     *exec.Cmd
	logPath string
	err     error
}

// StartProcess runs a program in dir, where its log goes too, with env added to the environment.
func StartProcess(dir string, env []string, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	exited := make(chan struct{})
	p := &Process{Exited: exited, cmd: exec.Command(program, args...), logPath: log.Name()}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, append(os.Environ(), env...), log, log
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.cmd.Wait()
		close(exited)
	}()
	return p, nil
}

// PID returns the process's identifier.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Stop asks the process to end, and returns how it did. It may be called more than once.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	<-p.Exited
	return p.err
}

// Log returns what the process has printed.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(content)
}
