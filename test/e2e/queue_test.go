package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// gate holds back the operator's requests whose path contains a text.
type gate struct {
	path    string
	open    chan struct{}
	reached atomic.Bool
	// watched is set once the operator has the first list of ConfigMaps. Later changes come to it as events.
	watched atomic.Bool
}

func (g *gate) wrap(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		if strings.Contains(request.URL.Path, g.path) {
			g.reached.Store(true)
			select {
			case <-g.open:
			case <-request.Context().Done():
			}
		}
		response, err := next.RoundTrip(request)
		if err == nil && response.StatusCode == http.StatusOK && strings.HasSuffix(request.URL.Path, "/configmaps") && request.URL.Query().Has("watch") {
			g.watched.Store(true)
		}
		return response, err
	})
}

func (g *gate) holds() error {
	if !g.reached.Load() {
		return errors.New("no request has come")
	}
	return nil
}

func (g *gate) watches() error {
	if !g.watched.Load() {
		return errors.New("no watch has begun")
	}
	return nil
}

func TestOneSlowReleaseDelaysNoOther(t *testing.T) {
	c := begin(t)
	slow := &gate{path: "/configmaps/slow", open: make(chan struct{})}
	c.Start(harness.Setup{Charts: charts(settings("1.0.0")), Wrap: slow.wrap})
	c.Release("slow", "chart: {name: settings}")
	c.Eventually("the slow request", slow.holds)
	c.Deploy("quick", "chart: {name: settings}")
	c.Must(c.Absent("slow", &corev1.ConfigMap{}))
	close(slow.open)
	c.Ready("slow")
}

// A release overtakes a backlog if at most slack others come first. They give its event time to arrive.
const (
	backlog = 30
	slack   = 5
)

func oneWorker(o *operator.Options) { o.Workers = 1 }

func createBacklog(c *harness.Case, spec string) {
	for i := range backlog {
		c.Release(fmt.Sprint("other-", i), spec)
	}
}

func awaitBacklog(c *harness.Case, chartVersion string) {
	c.T.Helper()
	awaitFleet(c, "to run "+chartVersion, backlog, func(r v1alpha1.ChartRelease) bool {
		return r.Name != "urgent" && r.Status.ObservedState.Version == chartVersion
	})
}

// overtakes holds up an operator's only worker at one of the backlog, calls urge, and lets it go on.
// The function that it returns requires that the release named urgent was written next.
func overtakes(c *harness.Case, setup harness.Setup, urge func()) (verify func()) {
	c.T.Helper()
	held := &gate{path: "/configmaps/other-", open: make(chan struct{})}
	setup.Wrap, setup.Tune = held.wrap, oneWorker
	c.Start(setup)
	c.Eventually("the only worker to be busy", held.holds)
	c.Eventually("the operator to watch ConfigMaps", held.watches)
	urge()
	opened := time.Now()
	close(held.open)
	return func() {
		c.T.Helper()
		writes := slices.DeleteFunc(c.ChildWrites(opened), func(write cluster.AuditEvent) bool { return write.Resource != "configmaps" })
		if position := slices.IndexFunc(writes, func(write cluster.AuditEvent) bool { return write.Name == "urgent" }); position < 0 || position > slack {
			c.T.Errorf("the urgent release was written after %d others", position)
		}
	}
}

func TestAnEditOvertakesAnOperatorUpgrade(t *testing.T) {
	c := begin(t)
	first := c.Run(settings("1.0.0"))
	c.Deploy("urgent", "chart: {name: settings}")
	createBacklog(c, "chart: {name: settings}, management: Automatic")
	awaitBacklog(c, "1.0.0")
	first.Stop()

	next := harness.Setup{Version: "0.2.0", Charts: charts(settings("1.0.0"), settings("1.1.0"))}
	verify := overtakes(c, next, func() { c.Release("urgent", "chart: {name: settings}, version: 1.1.0") })
	awaitBacklog(c, "1.1.0")
	verify()
}

func TestARepairOvertakesNewReleases(t *testing.T) {
	c := begin(t)
	first := c.Run(settings("1.0.0"))
	c.Deploy("urgent", "chart: {name: settings}")
	first.Stop()

	createBacklog(c, "chart: {name: settings}")
	verify := overtakes(c, harness.Setup{Charts: charts(settings("1.0.0"))}, func() {
		c.Edit("test", "urgent", &corev1.ConfigMap{}, "data: {version: edited}")
	})
	awaitBacklog(c, "1.0.0")
	verify()
}

func TestAnEditOvertakesANewVersionInARepository(t *testing.T) {
	c := begin(t)
	served := &harness.Repository{}
	repository := httptest.NewServer(served)
	t.Cleanup(repository.Close)
	publish := func(version string) {
		c.Must(served.Publish("app", version, harness.Chart("app", version, `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {at: "`+version+`"}}`)))
	}
	var renders atomic.Int64
	open, rendersAtEdit := make(chan struct{}), make(chan int64, 1)
	publish("1.0.0")
	c.Start(harness.Setup{
		Charts: charts(settings("1.0.0"), settings("1.1.0")),
		Tune: func(o *operator.Options) {
			o.Workers, o.RepositoryPollInterval = 1, time.Second
			o.RenderUntrusted = func(ctx context.Context, chart *render.Chart, in render.Input) (*render.Result, error) {
				if chart.Version() == "1.1.0" && renders.Add(1) == 1 {
					select {
					case <-open:
					case <-ctx.Done():
					}
				}
				_ = c.Read("urgent", &corev1.ConfigMap{}) // A request slows the queue as much as a busy server slows the edit's event.
				return render.Render(ctx, chart, in)
			}
		},
		Wrap: func(next http.RoundTripper) http.RoundTripper {
			return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
				if strings.HasSuffix(request.URL.Path, "/configmaps/urgent") && request.URL.Query().Has("dryRun") && len(rendersAtEdit) == 0 {
					rendersAtEdit <- renders.Load()
				}
				return next.RoundTrip(request)
			})
		},
	})
	c.Deploy("urgent", "chart: {name: settings}, version: 1.0.0")
	createBacklog(c, "chart: {name: app, repository: '"+repository.URL+"'}, management: Automatic")
	awaitBacklog(c, "1.0.0")

	publish("1.1.0")
	c.Eventually("the only worker to be busy", func() error {
		if renders.Load() == 0 {
			return errors.New("nothing is rendered")
		}
		return nil
	})
	c.Release("urgent", "chart: {name: settings}, version: 1.1.0")
	close(open)
	c.Ready("urgent")
	// A release that only takes its place in the rollout is quickly done, so more may slip by.
	if before := <-rendersAtEdit; before > backlog/2 {
		t.Errorf("the edit came after %d renderings of the rollout", before)
	}
}

func TestFailingReleasesStarveNoNewOne(t *testing.T) {
	c := begin(t)
	const failing = 5
	first := c.Run(settings("1.0.0"))
	for i := range failing {
		c.Deploy(fmt.Sprint("broken-", i), "chart: {name: settings}, version: 1.0.0")
	}
	first.Stop()
	for i := range failing {
		c.Release(fmt.Sprint("broken-", i), "chart: {name: settings}, version: 1.1.0")
	}
	c.Release("healthy", "chart: {name: settings}")

	// A try outlasts the pauses between the first few, so some retry is always due.
	var tries, triesBefore atomic.Int64
	c.Start(harness.Setup{Charts: charts(settings("1.0.0"), settings("1.1.0")), Tune: oneWorker, Wrap: func(next http.RoundTripper) http.RoundTripper {
		return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/configmaps/healthy") {
				triesBefore.CompareAndSwap(0, tries.Load())
			}
			if !strings.Contains(request.URL.Path, "/configmaps/broken-") {
				return next.RoundTrip(request)
			}
			tries.Add(1)
			hang, cancel := context.WithTimeout(request.Context(), 300*time.Millisecond)
			defer cancel()
			<-hang.Done()
			return nil, hang.Err()
		})
	}})
	c.Ready("healthy")
	if before := triesBefore.Load(); before > 2*failing {
		t.Errorf("the new release came after %d tries of %d that fail", before, failing)
	}
}
