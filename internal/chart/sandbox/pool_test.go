package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/manifests"
	"github.com/refit-operator/refit/pkg/render"
)

func TestMain(m *testing.M) {
	Main()
	m.Run()
}

const (
	configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
	endless   = `{{ range 1000000000000 }}{{ end }}`
	// announce tells a test, through its lookup function, that a render has begun.
	announce = `{{ $_ := lookup "v1" "Secret" "" "" }}`
)

func chartOf(t testing.TB, template string) *render.Chart {
	t.Helper()
	chart, err := render.LoadFS(fstest.MapFS{
		"Chart.yaml":       {Data: []byte("apiVersion: v2\nname: c\nversion: 1.0.0\n")},
		"templates/a.yaml": {Data: []byte(template)},
	}, ".")
	if err != nil {
		t.Fatal(err)
	}
	return chart
}

func newTestPool(t testing.TB, workers int) *Pool {
	pool := NewPool(workers)
	t.Cleanup(pool.Close)
	return pool
}

// renderGoodChart checks that the pool works, and returns the worker it used.
func renderGoodChart(t *testing.T, pool *Pool) *process {
	t.Helper()
	result, err := pool.Render(t.Context(), chartOf(t, configMap), render.Input{})
	if err != nil || len(result.Objects) != 1 {
		t.Fatalf("a good chart gave %v, %v", result, err)
	}
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if len(pool.idle) == 0 {
		return nil
	}
	return pool.idle[len(pool.idle)-1]
}

func onLookup(notify func()) render.Input {
	return render.Input{Lookup: func(context.Context, string, string, string, string) (map[string]any, error) {
		notify()
		return nil, nil
	}}
}

func TestResultEqualsRenderInProcess(t *testing.T) {
	chart := chartOf(t, configMap+`data:
  types: {{ range .Values.all }}{{ typeOf . }},{{ end }}
  found: {{ (lookup "v1" "Secret" "ns" "s").asked }}
  random: {{ randAlpha 8 }}
  facts: {{ .Release.Revision }} {{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has "a/v1" }}
kept: {big: 9007199254740993, half: 0.5, none: null, list: [], map: {}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: j, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-2"}}
`)
	in := render.Input{
		Release:      render.Release{Name: "r", Revision: 3},
		Values:       map[string]any{"all": []any{1.0, int64(1), "\xff", nil, true, []any{}, map[string]any{}}},
		Capabilities: render.Capabilities{KubeVersion: "v1.34.3", APIVersions: []string{"a/v1"}},
		Lookup: func(_ context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
			return map[string]any{"asked": apiVersion + kind + namespace + name}, nil
		},
	}
	want, err := render.Render(t.Context(), chart, in)
	if err != nil {
		t.Fatal(err)
	}
	in.Generated = want.Generated
	pool := newTestPool(t, 2)
	var renders sync.WaitGroup
	for range 8 {
		renders.Go(func() {
			if got, err := pool.Render(t.Context(), chart, in); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		})
	}
	renders.Wait()
}

func TestErrorsKeepTheirCauseAndTheWorker(t *testing.T) {
	pool := newTestPool(t, 1)
	worker := renderGoodChart(t, pool)

	_, err := pool.Render(t.Context(), chartOf(t, "\n{{ fail `no` }}"), render.Input{})
	if !errors.Is(err, render.ErrTemplate) || errors.Is(err, render.ErrLimit) || !strings.Contains(err.Error(), "a.yaml:2") {
		t.Errorf("a failed template gave %v", err)
	}
	rejection := &fs.PathError{Op: "get", Err: fs.ErrPermission}
	_, err = pool.Render(t.Context(), chartOf(t, announce), render.Input{
		Lookup: func(context.Context, string, string, string, string) (map[string]any, error) { return nil, rejection },
	})
	if got, _ := errors.AsType[*fs.PathError](err); got != rejection || errors.Is(err, render.ErrTemplate) {
		t.Errorf("a rejected lookup gave %v", err)
	}
	if renderGoodChart(t, pool) != worker {
		t.Error("the worker was replaced")
	}
}

func TestMemoryLimit(t *testing.T) {
	for name, template := range map[string]string{
		"doubling":            `{{ $s := "x" }}{{ range 100 }}{{ $s = print $s $s }}{{ end }}`,
		"one huge allocation": `{{ repeat 4000000000 "x" | len }}`,
		"just over the limit": `{{ repeat 140000000 "x" | len }}`,
		"endless output":      `{{ $s := repeat 100000 "x" }}{{ range 1000000000000 }}{{ $s }}{{ end }}`,
		"endless recursion":   `{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ print $d }}`,
	} {
		t.Run(name, func(t *testing.T) {
			pool := newTestPool(t, 1)
			pool.limits.memory = 128 << 20
			_, err := pool.Render(t.Context(), chartOf(t, template), render.Input{})
			if !errors.Is(err, render.ErrLimit) || !strings.Contains(err.Error(), "128 MiB") {
				t.Errorf("got %v, want the memory limit", err)
			}
			renderGoodChart(t, pool)
		})
	}
}

func TestTimeLimit(t *testing.T) {
	pool := newTestPool(t, 1)
	pool.limits.time = 200 * time.Millisecond
	if _, err := pool.Render(t.Context(), chartOf(t, endless), render.Input{}); !errors.Is(err, render.ErrLimit) {
		t.Errorf("got %v, want ErrLimit", err)
	}
	pool.limits = defaultLimits
	renderGoodChart(t, pool)
}

func TestSlowLookupIsNotBlamedOnTheChart(t *testing.T) {
	pool := newTestPool(t, 1)
	renderGoodChart(t, pool)
	pool.limits.time = time.Second
	_, err := pool.Render(t.Context(), chartOf(t, announce), render.Input{
		Lookup: func(ctx context.Context, _, _, _, _ string) (map[string]any, error) {
			<-ctx.Done()
			return nil, context.Cause(ctx)
		},
	})
	if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, render.ErrLimit) {
		t.Errorf("got %v, want a deadline", err)
	}
}

func TestStuckRendersBlockNeitherFastRendersNorTheirCallers(t *testing.T) {
	pool := newTestPool(t, 1)
	pool.limits.time, pool.limits.slowAfter = time.Hour, 100*time.Millisecond
	stuck, results := chartOf(t, endless), make(chan error)
	// One takes the slow slot, and the other then finds none free.
	for range 2 {
		go func() {
			_, err := pool.Render(t.Context(), stuck, render.Input{})
			results <- err
		}()
	}
	if err := <-results; !fault.IsWait(err) {
		t.Errorf("the render without a place ended with %v", err)
	}
	release, _ := pool.fast.Acquire(t.Context(), fair.Request{})
	if _, err := pool.Render(t.Context(), stuck, render.Input{}); !fault.IsWait(err) {
		t.Errorf("its next attempt ended with %v", err)
	}
	pool.limits.slowAfter = time.Hour
	if _, err := pool.Render(fair.WithRequest(t.Context(), fair.Request{Proven: true}), chartOf(t, configMap), render.Input{}); err != nil {
		t.Errorf("a release that was ready got %v", err)
	}
	release()
	renderGoodChart(t, pool)
	pool.Close()
	if err := <-results; !errors.Is(err, errClosed) {
		t.Errorf("the stuck render ended with %v", err)
	}
}

func TestSlowRenderFinishesOnceASlowSlotIsFree(t *testing.T) {
	pool := newTestPool(t, 1)
	renderGoodChart(t, pool)
	pool.limits.slowAfter = 500 * time.Millisecond
	release := pool.slow.TryAcquire(fair.Request{})
	chart, in := chartOf(t, announce+configMap), render.Input{
		Lookup: func(ctx context.Context, _, _, _, _ string) (map[string]any, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		},
	}
	if _, err := pool.Render(t.Context(), chart, in); !fault.IsWait(err) {
		t.Fatalf("with no slow slot free, got %v", err)
	}
	release()
	result, err := pool.Render(t.Context(), chart, render.Input{})
	if err != nil || len(result.Objects) != 1 {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestCancelStopsARender(t *testing.T) {
	pool := newTestPool(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := pool.Render(ctx, chartOf(t, announce+endless), onLookup(cancel)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}
	renderGoodChart(t, pool)
}

func TestWorkerLifetime(t *testing.T) {
	t.Setenv("TOKEN", "marked")
	pool := newTestPool(t, 1)
	first := renderGoodChart(t, pool)
	if environment := fmt.Sprint(first.cmd.Environ()); strings.Contains(environment, "marked") {
		t.Errorf("the worker's environment is %s", environment)
	}

	first.kill()
	<-first.exited
	second := renderGoodChart(t, pool)

	// The pipe closes in the same way when the parent dies.
	if err := second.send(request{Job: newJob(chartOf(t, endless), render.Input{})}); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(second.receive(&reply{}), second.send(request{Archive: chartOf(t, endless).Archive()})); err != nil {
		t.Fatal(err)
	}
	_ = second.out.(io.Closer).Close()
	<-second.exited

	pool.limits.idle = time.Millisecond
	renderGoodChart(t, pool)
	pool.running.Wait()
}

func BenchmarkRenderHello(b *testing.B) {
	chart, err := render.LoadFS(manifests.Charts, "charts/hello/1.1.0")
	if err != nil {
		b.Fatal(err)
	}
	pool := newTestPool(b, 1)
	for b.Loop() {
		if _, err := pool.Render(b.Context(), chart, render.Input{Release: render.Release{Name: "web"}}); err != nil {
			b.Fatal(err)
		}
	}
}
