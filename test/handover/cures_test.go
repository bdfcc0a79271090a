package handover

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// These releases stand in the way of the very upgrade that would mend them.

// letPodsTurnReady waits until all pods of a workload are ready, and frees those that were never to be.
func (s *scene) letPodsTurnReady(workload string) {
	s.T.Helper()
	s.Eventually("the pods of "+workload+" to turn ready", func() error {
		pods := s.podsOf(workload)
		freed := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"`+cluster.BehaviourAnnotation+`": null}}}`))
		for _, pod := range pods {
			if err := s.Client.Patch(s.T.Context(), &pod, freed); err != nil {
				return err
			}
		}
		if len(pods) != replicas || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return !isReady(&pod) }) {
			return errors.New("not all are")
		}
		return nil
	})
}

// sicken makes a running pod unready for good.
func (s *scene) sicken(pod *corev1.Pod) {
	s.T.Helper()
	s.Edit("test", pod.Name, &corev1.Pod{}, "metadata: {annotations: {"+cluster.BehaviourAnnotation+": "+cluster.NeverReady+"}}")
	unready := client.RawPatch(types.StrategicMergePatchType, []byte(`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`))
	s.Must(s.Client.Status().Patch(s.T.Context(), pod, unready))
}

// gatekeeper is a release with a webhook for ConfigMaps, which stands for one that its Deployment serves.
type gatekeeper struct {
	*scene
	configuration string
	// downWith is the image with which the webhook does not answer.
	downWith atomic.Value
}

func beginGatekeeper(t *testing.T) *gatekeeper {
	t.Helper()
	g := &gatekeeper{scene: begin(t)}
	g.configuration = g.Webhook("operations: [CREATE, UPDATE], resources: [configmaps]", func(w http.ResponseWriter, r *http.Request) {
		var server appsv1.Deployment
		if g.Read("web", &server) == nil && server.Spec.Template.Spec.Containers[0].Image == g.downWith.Load() {
			hangUp(w, r)
		}
		harness.RejectIf(func([]byte) bool { return false })(w, r)
	})
	return g
}

func (g *gatekeeper) objectsOf(a app) string {
	return documents(a.workload(), fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {for: %q}}", a.withDefaults().image))
}

func (g *gatekeeper) goDown(a app) {
	g.T.Helper()
	g.downWith.Store(a.withDefaults().image)
	g.AwaitWebhook(func() error {
		return g.Client.Update(context.Background(), harness.Get[corev1.ConfigMap](g.Case, "settings"), client.DryRunAll)
	})
}

func TestUpgradeMendsItsOwnWebhook(t *testing.T) {
	t.Parallel()
	for _, restarts := range []bool{false, true} {
		t.Run(fmt.Sprint("restarts ", restarts), func(t *testing.T) {
			g := beginGatekeeper(t)
			fixed := web.next(web.labels)
			g.install(documents(g.configuration, g.objectsOf(web)))
			g.goDown(web)
			g.operator.Stop()
			finish := g.beginUpgrade(documents(g.configuration, g.objectsOf(fixed)))
			if restarts {
				g.stopAfterEveryWrite()
			}
			g.restart(harness.Setup{})
			finish()
			g.Contains(asJSON(g.object("ConfigMap", "settings")), fixed.image)
		})
	}
}

func TestRollbackMendsItsOwnWebhook(t *testing.T) {
	g := beginGatekeeper(t)
	broken := web.next(web.labels)
	broken.neverReady = true
	g.downWith.Store(broken.image)
	g.install(documents(g.configuration, g.objectsOf(web)))
	g.request(documents(g.configuration, g.objectsOf(broken)), "timeout: 10s", "onFailure: Rollback")
	g.Stalled(release, v1alpha1.ReasonRolledBack)
	g.Contains(asJSON(g.object("ConfigMap", "settings").Object["data"]), `"web:1"`)
}

func TestForeignWebhookThatIsDownStopsEverything(t *testing.T) {
	g := beginGatekeeper(t)
	g.Apply(g.configuration)
	g.install(g.objectsOf(web))
	g.goDown(web)
	g.request(g.objectsOf(web.next(web.labels)))
	g.Await(release, "to tell of the webhook", func(r *v1alpha1.ChartRelease) error {
		if said := asJSON(r.Status.Conditions); !strings.Contains(said, "gate.example.com") {
			return errors.New(said)
		}
		return nil
	})
	if server := harness.Get[appsv1.Deployment](g.Case, "web"); server.Generation != 1 {
		t.Errorf("the Deployment was written: %s", asJSON(server.Spec))
	}
}

func TestPodsThatWaitForAPostUpgradeHook(t *testing.T) {
	t.Parallel()
	hook := `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {helm.sh/hook: post-upgrade}},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: migrate}]}}}}`
	for name, next := range map[string]app{"in place": web.next(web.labels), "in a handover": site, "renamed": web.renamed("site")} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			next.neverReady = true
			s.install(web.served())
			kept := s.KeepsEndpoints("web", replicas, replicas)
			s.request(documents(next.served(), hook))
			s.Eventually("the hook to succeed", func() error {
				var job batchv1.Job
				if err := s.Read("migrate", &job); err != nil || job.Status.Succeeded == 0 {
					return errors.Join(err, errors.New("it has not"))
				}
				return nil
			})
			s.letPodsTurnReady(next.withDefaults().name)
			s.Ready(release)
			kept()
		})
	}
}

func TestFixReachesAStatefulSetThatBeganToCrash(t *testing.T) {
	s := begin(t)
	from := app{kind: statefulSet, labels: "app=web"}
	s.install(from.served())
	for _, pod := range s.podsOf("web") {
		s.sicken(&pod)
	}
	s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonDegraded)
	fixed := from.next(from.labels)
	s.upgrade(fixed.served())
	s.runs(fixed)
}

func TestServiceSwitchesWhileAnEarlyHookRuns(t *testing.T) {
	s := begin(t)
	slow := web.renamed("site")
	slow.neverReady = true
	s.install(web.served())
	s.request(documents(slow.served(), `{apiVersion: v1, kind: Pod, metadata: {name: stranger, annotations: {helm.sh/hook: post-upgrade, `+
		cluster.BehaviourAnnotation+": "+cluster.Hold+`}}, spec: {restartPolicy: Never, containers: [{name: main, image: hook}]}}`), "timeout: 10s")
	s.Eventually("the hook to begin", func() error { return s.Read("stranger", &corev1.Pod{}) })
	s.letPodsTurnReady("site")
	s.targets(slow, "http")
}
