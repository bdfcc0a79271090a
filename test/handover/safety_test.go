package handover

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

var (
	web  = app{kind: deployment, labels: "app=web"}
	site = web.next("app=site")
)

func TestTypoDeletesNothing(t *testing.T) {
	s := begin(t)
	s.install(web.manifest())
	mismatch, badPolicy := site, site
	mismatch.selector, badPolicy.container = "app=stie", "imagePullPolicy: Alwys"
	for manifest, told := range map[string]string{
		mismatch.manifest():  "does not match template",
		badPolicy.manifest(): "Alwys",
		documents(site.manifest(), plain("Service", "spec: {ports: [{port: 80000}]}")): "80000",
	} {
		s.rejects(specFor(manifest), v1alpha1.ReasonObjectRefused, told)
	}
}

func TestFullQuotaDeletesNothing(t *testing.T) {
	s := begin(t)
	s.install(web.manifest())
	s.Apply(plain("ResourceQuota", "spec: {hard: {count/deployments.apps: 1}}"))
	s.Eventually("the quota to be counted", func() error {
		if len(harness.Get[corev1.ResourceQuota](s.Case, s.Namespace).Status.Used) == 0 {
			return errors.New("it has no status")
		}
		return nil
	})
	s.rejects(specFor(site.manifest()), v1alpha1.ReasonObjectRefused, "exceeded quota")
	s.Delete(s.Namespace, &corev1.ResourceQuota{})
	s.settled()
}

// webhook puts handler before an operation in the namespace, and waits until probe meets it.
func (s *scene) webhook(rule string, handler http.HandlerFunc, probe func() error) {
	s.T.Helper()
	s.Apply(s.Webhook(rule, handler))
	s.AwaitWebhook(probe)
}

var reject = harness.RejectIf(func([]byte) bool { return true })

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func neverAnswer(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // The server notices a lost connection only after the body.
	<-r.Context().Done()
}

func TestWebhookDeletesNothing(t *testing.T) {
	t.Parallel()
	type gate struct {
		rule  string
		probe func(*scene) error
	}
	creations := func(resource string, existing func(*scene) client.Object) gate {
		return gate{"operations: [CREATE], resources: [" + resource + "]", func(s *scene) error {
			trial := existing(s)
			trial.SetName("trial")
			trial.SetResourceVersion("")
			return s.Client.Create(s.T.Context(), trial, client.DryRunAll)
		}}
	}
	deployments := creations("deployments", func(s *scene) client.Object { return s.object(deployment, "web") })
	replicaSets := creations("replicasets", func(s *scene) client.Object { return &s.objects("ReplicaSet")[0] })
	pods := gate{"operations: [UPDATE], resources: [pods]", func(s *scene) error {
		return s.Client.Update(s.T.Context(), &s.podsOf("web")[0], client.DryRunAll)
	}}
	for _, c := range []struct {
		name         string
		gate         gate
		handler      http.HandlerFunc
		reason, told string
	}{
		{"rejects the workload", deployments, reject, v1alpha1.ReasonObjectRefused, "frozen for the holidays"},
		{"rejects ReplicaSets", replicaSets, reject, v1alpha1.ReasonObjectRefused, "frozen for the holidays"},
		{"rejects changes to pods", pods, reject, v1alpha1.ReasonObjectRefused, "frozen for the holidays"},
		{"is unreachable", deployments, hangUp, v1alpha1.ReasonRetrying, "failed calling webhook"},
		{"times out", deployments, neverAnswer, v1alpha1.ReasonRetrying, "failed calling webhook"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t)
			kept := s.serving(web.manifest(), replicas, replicas)
			asPlanned := s.AsPlanned(release, specFor(site.manifest()), charts...)
			s.webhook(c.gate.rule, c.handler, func() error { return c.gate.probe(s) })
			since := time.Now()
			s.request(site.manifest())
			s.Condition(release, v1alpha1.ConditionReady, c.reason, c.told)
			s.Must(harness.None(s.ChildWrites(since)))

			s.Delete(s.Namespace, &admissionregistrationv1.ValidatingWebhookConfiguration{})
			s.settled()
			asPlanned()
			kept()
		})
	}
}

// stuck begins a handover whose new pods never turn ready, and waits until one of them runs.
func (s *scene) stuck(kind string, entries ...string) (c change, kept func() *timeline) {
	s.T.Helper()
	c = hardChange(kind)
	if c.to.neverReady = true; kind == statefulSet {
		c.to.spec = c.from.spec
	}
	kept = s.serving(c.from.manifest(), replicas, rollingFloor[kind])
	s.request(c.to.manifest(), entries...)
	s.awaitPod(c.to.image)
	return c, kept
}

func TestRevertOfPodsThatNeverTurnReady(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		c, kept := s.stuck(kind)
		handover := s.awaits(kind, "to replace its old pods").Status.Handover
		if handover == nil || !slices.ContainsFunc(handover.Objects, func(o v1alpha1.HandoverObject) bool {
			return o.Kind == kind && o.Name == "web" && slices.Contains(o.Fields, "spec.selector")
		}) {
			s.T.Errorf("status shows the handover %+v", handover)
		}
		s.upgrade(c.from.manifest())
		s.runs(c.from)
		kept()
	})
}

func TestThirdVersionInMidHandover(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		c, kept := s.stuck(kind)
		third := c.from.next("name=third")
		third.image = "web:3"
		s.upgrade(third.manifest())
		s.runs(third)
		s.hasNoHistory()
		kept()
	}, daemonSet)
}

func TestUninstallInMidHandover(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		s.stuck(kind)
		s.uninstall()
	}, statefulSet)
}

func (s *scene) uninstall() {
	s.T.Helper()
	s.Uninstall(release)
	s.Eventually("everything to go", func() error {
		for _, obj := range s.objects(deployment, statefulSet, daemonSet, "ReplicaSet", "ControllerRevision", "Pod", "Service", "Secret") {
			return fmt.Errorf("%s %s is left", obj.GetKind(), obj.GetName())
		}
		return nil
	})
}

func TestTimeoutLeavesOldPodsServing(t *testing.T) {
	s := begin(t)
	c, kept := s.stuck(deployment, "timeout: 5s")
	s.Stalled(release, v1alpha1.ReasonTimedOut, "Deployment", "to replace its old pods")
	kept()
	s.upgrade(c.from.manifest())
	kept()
}

func TestRollbackOfAHandover(t *testing.T) {
	s := begin(t)
	c, kept := s.stuck(statefulSet)
	s.request(c.to.manifest(), "timeout: 1s")
	s.Stalled(release, v1alpha1.ReasonTimedOut)
	giveUp := []string{"timeout: 1s", "onFailure: Rollback"}
	asPlanned := s.AsPlanned(release, specFor(c.to.manifest(), giveUp...), charts...)
	s.request(c.to.manifest(), giveUp...)
	s.Stalled(release, v1alpha1.ReasonRolledBack)
	asPlanned()
	s.Must(s.leftovers())
	s.runs(c.from)
	kept()
}

func TestNoLoopWhileTheOldObjectTerminates(t *testing.T) {
	s := begin(t)
	kept := s.serving(web.manifest(), replicas, replicas)
	s.Edit("backup", "web", &appsv1.Deployment{}, "metadata: {finalizers: [example.com/hold]}")
	since, finish := time.Now(), s.beginUpgrade(site.manifest())
	s.awaits("Deployment", "to be deleted", "finalizer example.com/hold")
	quiet := time.Now()
	s.Reconcile(release)
	s.Throughout(2*time.Second, "waiting writes nothing", func() error { return harness.None(s.ChildWrites(quiet)) })

	s.Edit("backup", "web", &appsv1.Deployment{}, "metadata: {finalizers: null}")
	finish()
	s.runs(site)
	s.deletedOnce(since, deployment)
	kept()
}
