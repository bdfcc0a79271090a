package e2e

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestAFailedRepairIsRetriedWhileAnEditIsStalled(t *testing.T) {
	c := begin(t)
	var failures atomic.Int32
	c.Start(harness.Setup{
		Charts: charts(harness.Chart("app", "1.0.0", "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}")),
		Wrap: func(next http.RoundTripper) http.RoundTripper {
			return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
				if request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "/services/web") && failures.Add(-1) >= 0 {
					return nil, errors.New("the connection broke")
				}
				return next.RoundTrip(request)
			})
		},
	})
	c.Deploy("app", "chart: {name: app}")
	c.Release("app", "chart: {name: app}, valuesFrom: [{kind: Secret, name: missing}]")
	c.Stalled("app", v1alpha1.ReasonReferenceNotFound, "missing")

	// More than one, as a watch event may bring about a second try by chance.
	failures.Store(3)
	c.Delete("web", &corev1.Service{})
	c.Eventually("the deleted Service to be repaired", func() error { return c.Read("web", &corev1.Service{}) })
	if failures.Load() >= 0 {
		t.Error("the Service was repaired without meeting the failures")
	}
	c.Stalled("app", v1alpha1.ReasonReferenceNotFound, "missing")
}
