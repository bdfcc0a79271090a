package sandbox

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"

	"github.com/refit-operator/refit/pkg/render"
)

const (
	// workerVariable marks a process as a worker. It holds the memory limit in bytes.
	workerVariable = "REFIT_RENDER_WORKER"

	exitBadStart    = 70
	exitOutOfMemory = 71

	maxCachedCharts = 8
	maxCachedBytes  = 24 << 20
)

// Main serves renders and exits if this process is a worker, and otherwise
// returns. Call it first in main, and in the TestMain of tests that use a Pool.
func Main() {
	setting, isWorker := os.LookupEnv(workerVariable)
	if !isWorker {
		return
	}
	memory, err := strconv.ParseInt(setting, 10, 64)
	if err != nil {
		os.Exit(exitBadStart)
	}
	log.SetOutput(io.Discard)   // Helm's warnings
	signal.Ignore(os.Interrupt) // the parent decides when to stop
	limitMemory(memory)

	w := &worker{pipe: pipe{in: os.Stdin, out: os.Stdout}, requests: make(chan request), memory: memory}
	go w.serve()
	w.listen()
	os.Exit(0)
}

// worker is the child's end of the pipe.
type worker struct {
	pipe
	requests chan request
	memory   int64
	charts   []*render.Chart // the last used first
}

// listen returns when the parent is gone, also in the middle of a render.
func (w *worker) listen() {
	for {
		var next request
		if w.receive(&next) != nil {
			return
		}
		w.requests <- next
	}
}

func (w *worker) serve() {
	for next := <-w.requests; ; {
		stopWatching := watchMemory(w.memory)
		result, err := w.run(next.Job)
		stopWatching()
		if err != nil {
			next = w.exchange(reply{Failure: newFailure(err)})
		} else {
			next = w.exchange(reply{Result: result})
		}
	}
}

// exchange ends the worker's turn and waits for the parent's.
func (w *worker) exchange(message reply) request {
	if w.send(message) != nil {
		os.Exit(1)
	}
	return <-w.requests
}

func (w *worker) run(j *job) (*render.Result, error) {
	chart, err := w.chart(j.Digest)
	if err != nil {
		return nil, err
	}
	in := render.Input{Release: j.Release, Values: j.Values, Capabilities: j.Capabilities, Generated: j.Generated, Options: j.Options}
	if j.CanLookup {
		in.Lookup = w.lookup
	}
	return render.Render(context.Background(), chart, in)
}

func (w *worker) lookup(_ context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
	answer := w.exchange(reply{Lookup: &question{apiVersion, kind, namespace, name}})
	if answer.LookupFailed {
		return nil, errors.New("lookup failed") // the parent has the real error
	}
	return answer.Found, nil
}

// chart returns a chart from the cache, or else asks the parent for it.
func (w *worker) chart(digest string) (chart *render.Chart, err error) {
	if i := slices.IndexFunc(w.charts, func(c *render.Chart) bool { return c.Digest() == digest }); i >= 0 {
		chart = w.charts[i]
		w.charts = slices.Delete(w.charts, i, i+1)
	} else if chart, err = render.LoadArchive(w.exchange(reply{NeedChart: true}).Archive); err != nil {
		return nil, err
	}
	kept, size := []*render.Chart{chart}, chart.Size()
	for _, other := range w.charts {
		if size += other.Size(); size <= maxCachedBytes && len(kept) < maxCachedCharts {
			kept = append(kept, other)
		}
	}
	w.charts = kept
	return chart, nil
}
