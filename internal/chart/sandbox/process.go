package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/refit-operator/refit/pkg/render"
)

var errWorkerLost = errors.New("the render worker stopped unexpectedly")

// outOfMemory matches what the Go runtime prints when it runs out of memory.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|stack overflow|failed to allocate`)

// process is the parent's end of a worker.
type process struct {
	pipe
	cmd        *exec.Cmd
	memory     int64
	kill       context.CancelFunc
	exited     chan struct{}
	stderr     firstBytes
	retirement *time.Timer
}

// startProcess starts a worker that lives until ctx ends. Call wait after it.
func startProcess(ctx context.Context, memory int64) (_ *process, err error) {
	if _, isWorker := os.LookupEnv(workerVariable); isWorker {
		return nil, errors.New("this binary does not call sandbox.Main first")
	}
	binary, err := executable()
	if err != nil {
		return nil, err
	}
	p := &process{memory: memory, exited: make(chan struct{})}
	ctx, p.kill = context.WithCancel(ctx)
	defer func() {
		if err != nil {
			p.kill()
		}
	}()
	p.cmd = exec.CommandContext(ctx, binary)
	p.cmd.Args = []string{"refit-render-worker"}
	p.cmd.Env = workerEnvironment(memory)
	p.cmd.Stderr = &p.stderr
	stdin, err := p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.pipe = pipe{in: stdout, out: stdin}
	return p, p.cmd.Start()
}

// workerEnvironment passes on nothing of the parent's but its time zone.
func workerEnvironment(memory int64) []string {
	environment := []string{
		fmt.Sprintf("%s=%d", workerVariable, memory),
		"GOMAXPROCS=2",       // one renders, one watches
		"MALLOC_ARENA_MAX=1", // with cgo, each thread would reserve address space
	}
	if zone, set := os.LookupEnv("TZ"); set {
		environment = append(environment, "TZ="+zone)
	}
	return environment
}

func (p *process) wait() {
	_ = p.cmd.Wait() // causeOfExit reads the outcome
	p.kill()
	close(p.exited)
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// render returns with the worker either ready for another job or exited. It calls heard at each of the worker's replies.
func (p *process) render(ctx context.Context, chart *render.Chart, in render.Input, heard func()) (*render.Result, error) {
	spare := context.AfterFunc(ctx, p.kill)
	done, pipeErr := p.converse(ctx, chart, in, heard)
	if spared := spare(); !spared || pipeErr != nil {
		p.kill()
		<-p.exited
	}
	switch {
	case pipeErr == nil || done.err != nil:
		return done.result, done.err
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	}
	return nil, p.causeOfExit(pipeErr)
}

type outcome struct {
	result *render.Result
	err    error
}

// converse sends a job and answers the worker's questions until it is done. The
// error is that of the pipe.
func (p *process) converse(ctx context.Context, chart *render.Chart, in render.Input, heard func()) (outcome, error) {
	var lookupErr error
	for next := (request{Job: newJob(chart, in)}); ; {
		var answer reply
		err := p.send(next)
		if err == nil {
			err = p.receive(&answer)
			heard()
		}
		switch {
		case lookupErr != nil:
			return outcome{err: lookupErr}, err
		case err != nil:
			return outcome{}, err
		case answer.NeedChart:
			next = request{Archive: chart.Archive()}
		case answer.Lookup != nil:
			next.Job, next.Archive = nil, nil
			next.Found, lookupErr = relayLookup(ctx, in.Lookup, answer.Lookup)
			next.LookupFailed = lookupErr != nil
		case answer.Failure != nil:
			return outcome{err: answer.Failure}, nil
		default:
			return outcome{result: answer.Result}, nil
		}
	}
}

// relayLookup keeps a slow cluster from being blamed on the chart: the time
// limit ends a lookup as context.DeadlineExceeded, and not as render.ErrLimit.
func relayLookup(ctx context.Context, lookup render.LookupFunc, q *question) (map[string]any, error) {
	plain, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	found, err := lookup(plain, q.APIVersion, q.Kind, q.Namespace, q.Name)
	switch cause := context.Cause(ctx); {
	case err == nil:
		return found, nil
	case errors.Is(cause, render.ErrLimit):
		err = fmt.Errorf("%w: %w", context.DeadlineExceeded, err)
	case cause != nil:
		err = cause
	}
	return nil, fmt.Errorf("lookup of %.100s: %w", q.Kind, err)
}

// causeOfExit does not quote the worker's output, which could contain values.
func (p *process) causeOfExit(pipeErr error) error {
	if p.cmd.ProcessState.ExitCode() == exitOutOfMemory || outOfMemory.Match(p.stderr.kept.Bytes()) {
		return fmt.Errorf("%w: rendering needs more than %d MiB of memory; look for a loop or recursion in the chart's templates",
			render.ErrLimit, p.memory>>20)
	}
	return fmt.Errorf("%w (%v): %w", errWorkerLost, p.cmd.ProcessState, pipeErr)
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ kept bytes.Buffer }

func (f *firstBytes) Write(data []byte) (int, error) {
	const limit = 4096
	f.kept.Write(data[:min(len(data), limit-f.kept.Len())])
	return len(data), nil
}
