package handover

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/harness"
)

// A budget limits evictions, and not a rolling update beside them. So this reports the fewest ready pods, and requires only that some serve.
func TestEvictionsDuringAnUpgrade(t *testing.T) {
	t.Parallel()
	const pods, minAvailable = 5, 4
	runs := 1
	if long {
		runs = 20
	}
	manifest := func(a app) string {
		return strings.NewReplacer(fmt.Sprint("replicas: ", replicas), fmt.Sprint("replicas: ", pods),
			"minAvailable: 1", fmt.Sprint("minAvailable: ", minAvailable)).Replace(documents(a.served(),
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {minAvailable: 1, selector: "+selectorOf(a.labels)+"}}"))
	}
	for name, next := range map[string]app{"ordinary update": web.next(web.labels), "handover": site} {
		for run := range runs {
			t.Run(fmt.Sprint(name, " ", run), func(t *testing.T) {
				s := begin(t)
				s.install(manifest(web))
				kept := s.KeepsEndpoints("web", pods, 1)
				endpoints, err := harness.WatchEndpoints(t.Context(), s.Client, s.Namespace, "web")
				s.Must(err)
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				s.request(manifest(next))
				go wait.UntilWithContext(ctx, s.evictOne, 200*time.Millisecond)
				s.Eventually("every pod to be new", func() error {
					for _, pod := range s.podsOf("web") {
						if imageOf(&pod) != next.image {
							return fmt.Errorf("%s is not", pod.Name)
						}
					}
					return nil
				})
				stop()
				s.Ready(release)
				kept()
				fewest, _, err := endpoints.Fewest()
				s.Must(err)
				t.Logf("result: %s, at least %d ready", name, fewest)
			})
		}
	}
}

// evictOne asks for each pod in turn, as a drain does, until the budget lets one go.
func (s *scene) evictOne(ctx context.Context) {
	var pods corev1.PodList
	_ = s.Client.List(ctx, &pods, client.InNamespace(s.Namespace)) // The next round tries again.
	for _, pod := range pods.Items {
		if isReady(&pod) && s.Client.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{}) == nil {
			return
		}
	}
}
