package handover

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const seen = "example.com/seen"

// annotate changes an annotation of another tool's.
func (s *scene) annotate(ctx context.Context, obj *unstructured.Unstructured, name, value string) error {
	obj.SetNamespace(s.Namespace)
	obj.SetName(name)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, seen, value)
	return s.Client.Patch(ctx, obj, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("their-tool"))
}

// keepAnnotating annotates an object ten times a second, until the function that it returns is called.
func (s *scene) keepAnnotating(obj *unstructured.Unstructured, name string) (stop func()) {
	ctx, cancel := context.WithCancel(s.T.Context())
	var writer sync.WaitGroup
	writer.Go(func() {
		wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
			_ = s.annotate(ctx, obj, name, time.Now().String()) // It is absent while it is recreated.
		}, 100*time.Millisecond)
	})
	s.T.Cleanup(writer.Wait)
	return cancel
}

// slowPlans delays each dry run of a creation, so that a plan takes longer than the writer's pause.
func slowPlans(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		if request.Method == http.MethodPost && request.URL.Query().Has("dryRun") {
			latency, cancel := context.WithTimeout(request.Context(), 300*time.Millisecond)
			defer cancel()
			<-latency.Done()
		}
		return next.RoundTrip(request)
	})
}

// journals counts the journals that were written.
func (s *scene) journals() int {
	s.T.Helper()
	return len(slices.DeleteFunc(s.ChildWrites(time.Time{}), func(write cluster.AuditEvent) bool {
		return write.Verb != "create" || !strings.Contains(write.Name, ".handover")
	}))
}

func TestAFastWriterStarvesNoHandover(t *testing.T) {
	t.Parallel()
	chartRelease := &unstructured.Unstructured{}
	chartRelease.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.ChartReleaseKind))
	front, overlapping := overlap("shop", "site", "web:2")
	_, overlapped := overlap("shop", "front", "web:1")
	web, set := hardChange(deployment), hardChange(statefulSet)
	for name, c := range map[string]struct {
		written  *unstructured.Unstructured
		name     string
		from, to string
		runs     app
	}{
		"of the release":              {chartRelease, release, web.from.manifest(), web.to.manifest(), web.to},
		"of the Deployment":           {blank(deployment), "web", web.from.manifest(), web.to.manifest(), web.to},
		"of an overlapped Deployment": {blank(deployment), "web", overlapped, overlapping, front},
		"of the Service":              {blank("Service"), "web", web.from.manifest(), web.to.manifest(), web.to},
		"of a pod":                    {blank("Pod"), "web-0", set.from.manifest(), set.to.manifest(), set.to},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, harness.Setup{Wrap: slowPlans})
			s.install(c.from)
			keptEndpoints := s.KeepsEndpoints("web", replicas, rollingFloor[c.runs.kind])
			old, since := s.object(c.runs.kind, "web").GetUID(), time.Now()
			stop := s.keepAnnotating(c.written, c.name)
			s.request(c.to)
			s.Eventually("the successor", func() error {
				if uid := s.uids(c.runs.kind)["web"]; uid == "" || uid == old {
					return errors.New("there is none")
				}
				return nil
			})
			stop() // The rollout is Kubernetes' work, and on a busy machine the writer starves its controllers.
			s.settled()
			s.runs(c.runs)
			s.deletedOnce(since, c.runs.kind)
			keptEndpoints()
			// One to begin, one for the dependents, and one on each side of the delete. A change that matters may add a few.
			if count := s.journals(); count == 0 || count > 8 {
				t.Errorf("%d journals were written", count)
			}
		})
	}
}

func TestAnAnnotationFromJustBeforeTheDeleteCarriesOver(t *testing.T) {
	t.Parallel()
	frozen := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, immutable: true, data: {a: " + value + "}}"
	}
	for kind, manifests := range map[string][2]string{deployment: {web.manifest(), site.manifest()}, "ConfigMap": {frozen("one"), frozen("two")}} {
		t.Run(kind, func(t *testing.T) {
			s := begin(t)
			s.install(manifests[0])
			lastMoment := sync.OnceValue(func() error { return s.annotate(t.Context(), blank(kind), "web", "last") })
			s.restart(harness.Setup{Wrap: func(next http.RoundTripper) http.RoundTripper {
				return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
					if request.Method == http.MethodDelete && strings.HasSuffix(request.URL.Path, strings.ToLower(kind)+"s/web") {
						if err := lastMoment(); err != nil {
							return nil, err
						}
					}
					return next.RoundTrip(request)
				})
			}})
			since := time.Now()
			s.upgrade(manifests[1])
			s.deletedOnce(since, kind)
			s.Contains(asJSON(s.object(kind, "web")), `"`+seen+`":"last"`, `"manager":"their-tool"`)
		})
	}
}
