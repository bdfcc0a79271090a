package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// gate holds back the operator's requests whose path contains a text.
type gate struct {
	path    string
	open    chan struct{}
	reached atomic.Bool
}

func (g *gate) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if strings.Contains(request.URL.Path, g.path) {
			g.reached.Store(true)
			select {
			case <-g.open:
			case <-request.Context().Done():
			}
		}
		return next.RoundTrip(request)
	})
}

func (g *gate) holds() error {
	if !g.reached.Load() {
		return errors.New("no request has come")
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

// backlog is how many releases wait while an urgent one comes.
const backlog = 20

// overtakes holds up an operator's only worker at a request, and calls urge. The release
// named urgent must then be written before most of the backlog.
func overtakes(c *harness.Case, setup harness.Setup, heldPath string, urge func()) {
	c.T.Helper()
	began, held := time.Now(), &gate{path: heldPath, open: make(chan struct{})}
	setup.Wrap, setup.Tune = held.wrap, func(o *operator.Options) { o.Workers = 1 }
	c.Start(setup)
	c.Eventually("the only worker to be busy", held.holds)
	urge()
	close(held.open)
	awaitFleet(c, "to be done", backlog+1, func(r v1alpha1.ChartRelease) bool {
		return strings.HasPrefix(r.Status.ReconciledVersion, setup.Version)
	})

	writes := slices.DeleteFunc(c.ChildWrites(began), func(write cluster.AuditEvent) bool { return write.Resource == "secrets" })
	if position := slices.IndexFunc(writes, func(write cluster.AuditEvent) bool { return write.Name == "urgent" }); position < 0 || position > backlog/4 {
		c.T.Errorf("the urgent release was written after %d others", position)
	}
}

func TestAnEditOvertakesARollout(t *testing.T) {
	c := begin(t)
	installFleet(c, backlog, "chart: {name: app}, management: Automatic")
	next := harness.Setup{Version: "0.2.0", Charts: charts(fleetChart("1.1.0", false), settings("1.0.0"))}
	overtakes(c, next, "/secrets/", func() { c.Release("urgent", "chart: {name: settings}") })
}

func TestARepairOvertakesNewReleases(t *testing.T) {
	c := begin(t)
	first := c.Run(settings("1.0.0"))
	c.Deploy("urgent", "chart: {name: settings}")
	first.Stop()
	for i := range backlog {
		c.Release(fmt.Sprint("new-", i), "chart: {name: settings}")
	}
	again := harness.Setup{Version: harness.FirstVersion, Charts: charts(settings("1.0.0"))}
	overtakes(c, again, "/configmaps/new-", func() { c.Edit("test", "urgent", &corev1.ConfigMap{}, "data: {version: edited}") })
}
