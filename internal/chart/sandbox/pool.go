// Package sandbox renders charts in child processes of the running binary. A Go
// template cannot be interrupted, but a process can be killed, so a chart that
// loops or allocates without end costs only its own render.
//
// It limits time and memory. It is no barrier against a flaw in the template
// engine: a worker runs as the same user as its parent.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/pkg/render"
)

var (
	errClosed  = errors.New("the render pool is closed")
	errTooSlow = fault.Postponed(time.Second, "its turn among the charts that are slow to render")
)

const maxKnownSlow = 4096

type limits struct {
	time   time.Duration
	memory int64
	// slowAfter is how long a render may run before it counts as slow.
	slowAfter time.Duration
	// idle is how long an unused worker lives.
	idle time.Duration
}

var defaultLimits = limits{time: 30 * time.Second, memory: 512 << 20, slowAfter: 2 * time.Second, idle: 30 * time.Second}

// Pool runs renders on worker processes, which it starts on demand and reuses.
//
// There are two sets of slots. Each render starts in a fast slot, and moves to a
// slow one if it runs long. So stuck renders delay only each other. Namespaces take turns in both.
type Pool struct {
	limits     limits
	fast, slow *fair.Slots
	// knownSlow holds the releases whose last render was slow, and whether that succeeded. Their next one starts in a slow slot.
	knownSlow *lru.Cache

	open  context.Context
	close context.CancelFunc

	mu      sync.Mutex
	idle    []*process
	running sync.WaitGroup // a count of live processes
}

// NewPool returns a pool with that many fast slots, one more for releases that
// were ready, and that many slow ones. The binary must call [Main] first.
func NewPool(workers int) *Pool {
	workers = max(workers, 1)
	p := &Pool{limits: defaultLimits, fast: &fair.Slots{Size: workers + 1, Reserved: 1}, slow: &fair.Slots{Size: workers}, knownSlow: lru.New(maxKnownSlow)}
	p.open, p.close = context.WithCancel(context.Background())
	return p
}

// Close ends all renders and waits for the workers to exit.
func (p *Pool) Close() {
	p.mu.Lock()
	p.close()
	p.mu.Unlock()
	p.running.Wait()
}

// Render is [render.Render] in a worker. Past the time or memory limit it
// returns [render.ErrLimit]. It calls in.Lookup in this process. A slow render
// that finds no free slot returns a [fault.Wait], so as not to block its caller.
func (p *Pool) Render(ctx context.Context, chart *render.Chart, in render.Input) (*render.Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.open, func() { cancel(errClosed) })()

	request := fair.RequestOf(ctx)
	job := [4]string{chart.Digest(), request.Namespace, in.Release.Namespace, in.Release.Name}
	succeeded, slow := p.knownSlow.Get(job)
	if !slow {
		result, err := p.renderInFastSlot(ctx, chart, in)
		if errors.Is(err, errTooSlow) {
			p.knownSlow.Add(job, false)
		}
		return result, err
	}
	request.Proven = succeeded == true
	release := p.slow.TryAcquire(request)
	if release == nil {
		return nil, errTooSlow
	}
	defer release()
	began := time.Now()
	result, err := p.renderOnWorker(ctx, chart, in, func() {})
	if time.Since(began) < p.limits.slowAfter {
		p.knownSlow.Remove(job)
	} else {
		p.knownSlow.Add(job, err == nil)
	}
	return result, err
}

// renderInFastSlot moves the render to a slow slot once it counts as slow. If none
// is free, it cancels the render and returns errTooSlow.
func (p *Pool) renderInFastSlot(ctx context.Context, chart *render.Chart, in render.Input) (*render.Result, error) {
	request := fair.RequestOf(ctx)
	releaseFast, err := p.fast.Acquire(ctx, request)
	if err != nil {
		return nil, err
	}
	defer releaseFast()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	slowTimer := time.AfterFunc(math.MaxInt64, func() {
		releaseSlow := p.slow.TryAcquire(fair.Request{Namespace: request.Namespace})
		if releaseSlow == nil {
			giveUp(errTooSlow)
			return
		}
		releaseFast()
		context.AfterFunc(ctx, releaseSlow)
	})
	defer slowTimer.Stop()
	// On a busy node, a worker's start alone can exceed slowAfter, and that is not the chart's fault.
	return p.renderOnWorker(ctx, chart, in, sync.OnceFunc(func() { slowTimer.Reset(p.limits.slowAfter) }))
}

// renderOnWorker calls started once the worker is known to run, and perhaps again.
func (p *Pool) renderOnWorker(ctx context.Context, chart *render.Chart, in render.Input, started func()) (*render.Result, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, p.limits.time,
		fmt.Errorf("%w: rendering took more than %v; look for a loop in the chart's templates", render.ErrLimit, p.limits.time))
	defer cancel()
	for {
		worker, reused, err := p.take()
		if err != nil {
			return nil, err
		}
		if reused {
			started()
		}
		result, err := worker.render(ctx, chart, in, started)
		p.put(worker)
		// A worker may have been killed from outside while it was idle.
		if !reused || !errors.Is(err, errWorkerLost) {
			return result, err
		}
	}
}

// take prefers the worker used last, so that the others can time out.
func (p *Pool) take() (worker *process, reused bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Err() != nil {
		return nil, false, errClosed
	}
	if last := len(p.idle) - 1; last >= 0 {
		worker, p.idle = p.idle[last], p.idle[:last]
		worker.retirement.Stop()
		return worker, true, nil
	}
	if worker, err = startProcess(p.open, p.limits.memory); err != nil {
		return nil, false, fmt.Errorf("start a render worker: %w", err)
	}
	p.running.Go(worker.wait)
	return worker, false, nil
}

func (p *Pool) put(worker *process) {
	if worker.hasExited() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, worker)
	worker.retirement = time.AfterFunc(p.limits.idle, func() { p.retire(worker) })
}

func (p *Pool) retire(worker *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if i := slices.Index(p.idle, worker); i >= 0 {
		p.idle = slices.Delete(p.idle, i, i+1)
		worker.kill()
	}
}
