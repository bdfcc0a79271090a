package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/refit-operator/refit/internal/cli"
)

// replicaVariable makes the test binary run as the refit command, so that it can really be killed.
const replicaVariable = "REFIT_SOAK_REPLICA"

// footprint is what a process holds after a collection.
type footprint struct {
	PID        int
	HeapBytes  uint64
	Goroutines int
}

func runAsReplica() int {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go reportFootprints()
	return cli.Main(ctx, os.Args)
}

// reportFootprints answers each byte of input, and ends the process when the test is gone.
func reportFootprints() {
	for question := make([]byte, 1); ; {
		if _, err := os.Stdin.Read(question); err != nil {
			os.Exit(1)
		}
		runtime.GC()
		runtime.GC() // The first only empties the pools.
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		_ = json.NewEncoder(os.Stdout).Encode(footprint{os.Getpid(), memory.HeapAlloc, runtime.NumGoroutine()})
	}
}

// replica keeps an operator process running, as a kubelet would.
type replica struct {
	name, logFile string
	// held keeps it from being started again.
	held atomic.Bool

	mu      sync.Mutex
	current *process
}

type process struct {
	*os.Process
	questions io.Writer
	answers   *json.Decoder
	exited    chan struct{}
	// logStart is where its part of the log begins.
	logStart int
}

func startReplica(t *testing.T, name, logs string, args ...string) *replica {
	t.Helper()
	logFile := filepath.Join(logs, name+".log")
	log, err := os.Create(logFile)
	if err != nil {
		t.Fatal(err)
	}
	r, done := &replica{name: name, logFile: logFile}, make(chan struct{})
	go func() {
		defer close(done)
		defer log.Close()
		// It cannot start while the API server is down, hence the pause.
		for ; t.Context().Err() == nil; time.Sleep(200 * time.Millisecond) {
			if r.held.Load() {
				continue
			}
			if err := r.runOnce(t.Context(), log, args); err != nil && t.Context().Err() == nil {
				t.Errorf("starting the operator: %v", err)
				return
			}
		}
	}()
	t.Cleanup(func() { <-done })
	return r
}

func (r *replica) runOnce(ctx context.Context, log *os.File, args []string) error {
	cmd := exec.CommandContext(ctx, os.Args[0], args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), replicaVariable+"=1", "OPERATOR_NAMESPACE="+operatorNamespace, "WATCH_NAMESPACE="), log
	questions, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	logStart := len(r.log())
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return err
	}
	started := &process{Process: cmd.Process, questions: questions, answers: json.NewDecoder(answers), exited: make(chan struct{}), logStart: logStart}
	defer close(started.exited)
	r.mu.Lock()
	r.current = started
	r.mu.Unlock()
	fmt.Fprintln(log, "the process ended:", cmd.Wait())
	return nil
}

func (r *replica) log() string {
	content, _ := os.ReadFile(r.logFile) // What cannot be read shows no leader, and the test fails on that.
	return string(content)
}

// leading returns the replica's process if that holds the lease.
func (r *replica) leading() *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == nil {
		return nil
	}
	select {
	case <-r.current.exited:
	default:
		if strings.Contains(r.log()[r.current.logStart:], "Starting workers") {
			return r.current
		}
	}
	return nil
}

func (p *process) footprint() (measured footprint, err error) {
	if _, err := p.questions.Write([]byte{0}); err != nil {
		return measured, err
	}
	err = p.answers.Decode(&measured)
	return measured, err
}

// standsBy returns an error until the replica's process asks for the lease, which it does once its cache is filled.
func (r *replica) standsBy() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == nil || !strings.Contains(r.log()[r.current.logStart:], "Attempting to acquire leader lease") {
		return errors.New("it is starting")
	}
	return nil
}
