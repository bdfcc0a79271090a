package helm

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/sandbox"
	"github.com/refit-operator/refit/internal/operator"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// staysStalled waits for a stall of the release app. The function that it returns
// requires that every status written since then has had that stall, and that one event told of it.
func staysStalled(c *harness.Case, reason string) (verify func()) {
	c.T.Helper()
	since := &client.ListOptions{Namespace: c.Namespace, Raw: &metav1.ListOptions{ResourceVersion: c.Stalled("app", reason).ResourceVersion}}
	changes, err := c.Client.Watch(c.T.Context(), &v1alpha1.ChartReleaseList{}, since)
	c.Must(err)
	c.T.Cleanup(changes.Stop)
	return func() {
		c.T.Helper()
		// Each repair takes a reconcile, so the second shows that the first has saved its status.
		repaired(c)
		repaired(c)
		annotate(c, "example.com/end", "true")
		for change := range changes.ResultChan() {
			release, ok := change.Object.(*v1alpha1.ChartRelease)
			if !ok || release.Name != "app" {
				continue
			}
			if ready := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionReady); ready.Reason != reason {
				c.T.Fatalf("the stall gave way to %s: %s", ready.Reason, ready.Message)
			}
			if release.Annotations["example.com/end"] != "" {
				c.Event(reason)
				equal(c, "the events about the stall", announced(c, reason), 1)
				return
			}
		}
		c.T.Fatal("the watch of the release has ended early")
	}
}

// announced counts the events with a reason, repeats included.
func announced(c *harness.Case, reason string) (count int32) {
	c.T.Helper()
	for _, event := range c.Events(reason) {
		count += event.Count
	}
	return count
}

// serveHTTP returns the URL of a server that lasts as long as the test.
func serveHTTP(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func fromRepository(url, chart, values string) string {
	return "chart: {name: " + chart + ", repository: '" + url + "'}, version: 1.0.0, values: {" + values + "}"
}

func TestAStallOutlastsARepositoryThatHangs(t *testing.T) {
	c := begin(t)
	var hang, hanging atomic.Bool
	good := serveHTTP(t, c.Repository(map[string]string{"app": settings}))
	bad := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if hang.Load() {
			hanging.Store(true)
			select {
			case <-request.Context().Done():
			case <-t.Context().Done():
			}
		}
		w.WriteHeader(http.StatusGatewayTimeout)
	}))
	c.Run()
	c.Deploy("app", fromRepository(good, "app", "a: 1"))

	c.Release("app", fromRepository(bad, "app", "a: 1"))
	stayed := staysStalled(c, v1alpha1.ReasonSourceUnavailable)
	hang.Store(true)
	c.Eventually("the next download to hang", func() error { return differs(hanging.Load(), true) })
	stayed()
}

func TestAStallOutlastsASlowRendering(t *testing.T) {
	c := begin(t)
	// A lookup that gets no answer makes a rendering slow at no cost in CPU.
	const slowly = `{{ $_ := lookup "v1" "ConfigMap" .Release.Namespace (print "slow-" .Release.Name) }}`
	url := serveHTTP(t, c.Repository(map[string]string{"app": slowly + join(settings, flawed), "other": slowly + configMap("other", "")}))
	pool := sandbox.NewPool(1)
	t.Cleanup(pool.Close)
	var otherHangs, appGaveUp atomic.Bool
	c.Start(harness.Setup{
		Tune: func(o *operator.Options) { o.RenderUntrusted = pool.Render },
		Wrap: func(next http.RoundTripper) http.RoundTripper {
			return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
				switch {
				case strings.HasSuffix(request.URL.Path, "/slow-other"):
					otherHangs.Store(true)
					<-request.Context().Done()
				case strings.HasSuffix(request.URL.Path, "/slow-app") && otherHangs.Load():
					<-request.Context().Done()
					appGaveUp.Store(true)
				}
				return next.RoundTrip(request)
			})
		},
	})
	c.Deploy("app", fromRepository(url, "app", "a: 1"))

	c.Release("app", fromRepository(url, "app", "a: 1, flawed: true"))
	stayed := staysStalled(c, v1alpha1.ReasonObjectRefused)
	c.Release("other", fromRepository(url, "other", "")) // It takes the only worker for slow charts.
	c.Eventually("the retry to find no worker", func() error { return differs(appGaveUp.Load(), true) })
	stayed()
}

func TestPruningIsAnnouncedOnce(t *testing.T) {
	c := begin(t)
	install(c, "old: true", settings, when(".Values.old", configMap("old", "")))
	c.Edit("backup", "old", &corev1.ConfigMap{}, "metadata: {finalizers: [example.com/hold]}")
	c.Release("app", app("1.0.0", "old: false"))
	c.Condition("app", v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, "example.com/hold")
	since := time.Now()
	c.Eventually("the operator to look at the object again", func() error {
		reads := slices.DeleteFunc(c.Requests(since), func(request cluster.AuditEvent) bool { return request.Name != "old" })
		return differs(len(reads) >= 4, true)
	})

	c.Edit("backup", "old", &corev1.ConfigMap{}, "metadata: {finalizers: null}")
	c.Event("Upgraded") // A release's events arrive in order.
	c.Event("Pruned", "ConfigMap "+c.Namespace+"/old")
	equal(c, "the events about pruning", announced(c, "Pruned"), 1)
}

func TestADeletedCRDIsOnlyReported(t *testing.T) {
	c := begin(t)
	k := kindOf(c)
	o := serve(c, settings, k.crd("", "size", "v1"), k.widget("v1", "", "size: 1"))
	c.Deploy("app", app("1.0.0", "a: 1", "drift: {policy: Report}"))
	o.Stop()
	k.remove()
	c.Eventually("the kind to leave discovery", func() error {
		return differs(strings.Contains(c.Kubectl("api-versions"), k.group), false)
	})
	since := time.Now()
	o.restart()
	reported := func(part string) {
		c.Await("app", "to report "+part, func(release *v1alpha1.ChartRelease) error {
			c.Must(harness.None(c.ChildWrites(since)))
			drifted := meta.FindStatusCondition(release.Status.Conditions, v1alpha1.ConditionDrifted)
			return differs(drifted != nil && strings.Contains(drifted.Message, part), true)
		})
	}
	reported(k.name() + ": deleted")
	c.Delete("settings", &corev1.ConfigMap{})
	reported("settings: deleted")
	c.Must(c.Absent(k.name(), &apiextensionsv1.CustomResourceDefinition{}))

	c.Deploy("app", app("1.0.0", "a: 1"))
	equal(c, "the custom resource under the policy Repair", k.spec("v1"), `{"size":1}`)
}
