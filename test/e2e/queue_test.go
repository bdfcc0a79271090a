package e2e

import (
	"errors"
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

func TestAnEditOvertakesARollout(t *testing.T) {
	c := begin(t)
	const size = 20
	installFleet(c, size, "chart: {name: app}, management: Automatic")
	began := time.Now()
	reads := &gate{path: "/secrets/", open: make(chan struct{})}
	c.Start(harness.Setup{
		Version: "0.2.0", Charts: charts(fleetChart("1.1.0", false), settings("1.0.0")), Wrap: reads.wrap,
		Tune: func(o *operator.Options) { o.Workers = 1 },
	})
	c.Eventually("the only worker to be busy", reads.holds)
	c.Release("urgent", "chart: {name: settings}")
	close(reads.open)
	awaitFleet(c, "to be done", size+1, func(r v1alpha1.ChartRelease) bool { return r.Status.ReconciledVersion == "0.2.0-1" })

	writes := slices.DeleteFunc(c.ChildWrites(began), func(write cluster.AuditEvent) bool { return write.Resource == "secrets" })
	if position := slices.IndexFunc(writes, func(write cluster.AuditEvent) bool { return write.Name == "urgent" }); position < 0 || position > size/4 {
		t.Errorf("the user's release was written after %d of the rollout's", position)
	}
}
