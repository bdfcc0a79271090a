package handover

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

func TestPausedDeploymentIsNotWaitedFor(t *testing.T) {
	s := begin(t)
	paused := web.next(web.labels)
	paused.spec = "paused: true"
	s.install(web.served())
	samePods := s.keeps("Pod")
	s.upgrade(paused.served())
	samePods()
}

func TestUnschedulableHookPodIsWaitedFor(t *testing.T) {
	s := begin(t)
	s.request(documents(web.served(), `{apiVersion: v1, kind: Pod, metadata: {name: stranger, annotations: {helm.sh/hook: pre-install}},
  spec: {restartPolicy: Never, containers: [{name: main, image: hook}], volumes: [{name: data, persistentVolumeClaim: {claimName: late}}]}}`))
	s.awaits("stranger")
	s.Eventually("kstatus to give up on the pod", func() error {
		if time.Since(harness.Get[corev1.Pod](s.Case, "stranger").CreationTimestamp.Time) < 17*time.Second {
			return errors.New("it is too young")
		}
		return nil
	})
	s.Edit("test", "stranger", &corev1.Pod{}, "metadata: {labels: {looked: again}}")
	s.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: late}, spec: " + claimSpec("1Gi", "standard") + "}")
	s.Ready(release)
}

func TestDaemonSetBearsOneSickNode(t *testing.T) {
	s := begin(t)
	from := app{kind: daemonSet, labels: "app=web", spec: "updateStrategy: {rollingUpdate: {maxUnavailable: 2}}"}
	to := from.next(from.labels)
	to.neverReady = true
	s.install(from.served())
	s.request(to.served(), "timeout: 20s")
	s.Eventually("the new pods on all nodes but one to turn ready", func() error {
		pods := s.podsOf("web")
		for _, pod := range pods {
			if pod.Spec.NodeName != "node-0" && pod.Spec.NodeName != "" && imageOf(&pod) == to.image {
				s.Edit("test", pod.Name, &corev1.Pod{}, "metadata: {annotations: null}")
			}
		}
		if slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return imageOf(&pod) != to.image || isReady(&pod) == (pod.Spec.NodeName == "node-0")
		}) {
			return errors.New("they have not")
		}
		return nil
	})
	s.Ready(release)
}

func TestHandoverDoesNotWaitForAPodThatCannotEnd(t *testing.T) {
	s := begin(t)
	from := web
	from.pod = "terminationGracePeriodSeconds: 1"
	s.install(from.served())
	stuck := s.podsOf("web")[0].Name
	s.Edit("test", stuck, &corev1.Pod{}, "metadata: {finalizers: [example.com/dead-node]}")
	s.request(from.next("app=site").served())
	s.Ready(release)
	if harness.Get[corev1.Pod](s.Case, stuck).DeletionTimestamp == nil {
		t.Error("the old pod was not deleted")
	}
}

func TestWaitingCanBeTurnedOff(t *testing.T) {
	s := begin(t)
	slow, other := web, web.renamed("other")
	slow.neverReady, other.neverReady = true, true
	manifest := documents(slow.workload(), other.workload())
	s.request(manifest, "readiness: {ignore: [{kind: Deployment, name: web}]}")
	if said := asJSON(s.awaits("other").Status.Conditions); strings.Contains(said, "/web") {
		t.Errorf("the release waits for web: %s", said)
	}
	s.install(manifest, "readiness: {ignore: [{kind: Deployment}]}")
	s.install(manifest, "readiness: {disableWait: true}")
	s.request(manifest)
	s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonDegraded, "web", "other")
}

func TestHealthCheckExprs(t *testing.T) {
	s := begin(t)
	group := s.Namespace + ".example.com"
	manifest := documents(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.`+group+`},
  spec: {group: `+group+`, scope: Namespaced, names: {kind: DB, plural: dbs},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		"{apiVersion: "+group+"/v1, kind: DB, metadata: {name: main}}")
	rule := func(current string) string {
		return "readiness: {healthCheckExprs: [{apiVersion: " + group + `/v1, kind: DB, current: "` + current + `", failed: "status.phase == 'Lost'"}]}`
	}
	enter := func(phase string) {
		s.Kubectl("patch", "dbs."+group, "main", "--type=merge", "-p", `{"status": {"phase": "`+phase+`"}}`)
	}
	s.rejects(specFor(manifest, rule("status.phase ==")), v1alpha1.ReasonInvalidSpec, "DB", "current")
	s.request(manifest, rule("status.phase == 'Up'"))
	s.awaits("main", "cannot be evaluated")
	enter("Up")
	s.Ready(release)
	enter("Lost")
	s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonDegraded, "failed")
}
