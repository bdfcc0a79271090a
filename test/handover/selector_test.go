package handover

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/test/internal/harness"
)

// forEachKind runs test for each kind of workload. If some are named, only a long run has the others.
func forEachKind(t *testing.T, test func(s *scene, kind string), usually ...string) {
	t.Parallel()
	if long || len(usually) == 0 {
		usually = workloadKinds
	}
	for _, kind := range usually {
		t.Run(kind, func(t *testing.T) { test(begin(t), kind) })
	}
}

func TestSelectorChangeKeepsEndpoints(t *testing.T) {
	t.Parallel()
	for _, kind := range workloadKinds {
		for _, c := range selectorChanges(kind) {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				s := newScene(t, harness.Setup{Untrusted: true})
				s.carry(c, rollingFloor[kind])
				s.hasNoHistory()
				s.Event("Recreating", kind, "spec.selector")
			})
		}
	}
}

func TestSelectorChangeAloneRestartsNoPod(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		from := app{kind: kind, labels: "app=web,component=server", selector: "app=web"}
		to := app{kind: kind, labels: from.labels}
		past := s.carry(change{from: from, to: to}, replicas)
		past.always("no pod is added", atMostPods(replicas))
		s.hasNoHistory()
	})
}

func TestOldHistoryIsRemoved(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		first := app{kind: kind, labels: "app=web"}
		second := first.next("app=web")
		s.install(first.manifest())
		s.carry(change{from: second, to: second.next("app=site")}, rollingFloor[kind])
		s.hasNoHistory()
	}, deployment)
}

func TestSurgingDaemonSetLosesNoEndpoint(t *testing.T) {
	from := app{kind: daemonSet, labels: "app=web", spec: "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"}
	begin(t).carry(change{from: from, to: from.next("app=site")}, replicas)
}

func TestRecreateStrategyNeverSharesAVolume(t *testing.T) {
	s := begin(t)
	claim := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: " + claimSpec("1Gi", "standard") + "}"
	from := app{kind: deployment, labels: "app=web", spec: "strategy: {type: Recreate}", pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"}
	to := from.next("app=site")
	kept := s.serving(documents(from.manifest(), claim), replicas, 0)
	s.upgrade(documents(to.manifest(), claim))
	s.runs(to)
	past := kept()
	past.always("no pod is added", atMostPods(replicas))
	past.always("old and new pods never run together", func(now moment) error {
		if now.distinct(imageOf) > 1 {
			return errors.New("they do")
		}
		return nil
	})
}

func TestHostPortIsNeverWantedTwice(t *testing.T) {
	from := app{kind: daemonSet, labels: "app=web", port: "hostPort: 9100"}
	past := begin(t).carry(change{from: from, to: from.next("app=site")}, replicas-1)
	past.always("each node has one pod", func(now moment) error {
		if nodes := now.distinct(func(pod *corev1.Pod) string { return asJSON(pod.Spec.Affinity) }); nodes != len(now.pods()) {
			return fmt.Errorf("%d pods are for %d nodes", len(now.pods()), nodes)
		}
		return nil
	})
}

func TestOnDeleteReplacesNoPod(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{statefulSet, daemonSet} {
		t.Run(kind, func(t *testing.T) {
			s := begin(t)
			from := app{kind: kind, labels: "app=web", spec: "updateStrategy: {type: OnDelete}"}
			to := from.next("app=site")
			kept, samePods := s.serving(from.manifest(), replicas, replicas), s.keeps("Pod")
			s.upgrade(to.manifest())
			kept()
			samePods()

			s.Delete(s.podsOf("web")[0].Name, &corev1.Pod{})
			s.awaitPod(to.image)
		})
	}
}

func (s *scene) awaitPod(image string) {
	s.T.Helper()
	s.Eventually("a running pod of "+image, func() error {
		for _, pod := range s.podsOf("web") {
			if imageOf(&pod) == image && pod.Status.Phase == corev1.PodRunning {
				return nil
			}
		}
		return errors.New("there is none")
	})
}

func TestPausedDeploymentKeepsItsPods(t *testing.T) {
	s := begin(t)
	from := app{kind: deployment, labels: "app=web"}
	to := from.next("app=site")
	kept, samePods := s.serving(from.manifest(), replicas, replicas), s.keeps("Pod")
	s.Edit("kubectl-rollout", "web", &appsv1.Deployment{}, "spec: {paused: true}")
	s.upgrade(to.manifest())
	samePods()
	s.Edit("kubectl-rollout", "web", &appsv1.Deployment{}, "spec: {paused: false}")
	s.awaitPod(to.image)
	kept()
}

func TestOthersPodsAreNotTouched(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		from := app{kind: kind, labels: "app=web"}
		to := from.next("app=site")
		s.install(from.manifest())
		// A DaemonSet would itself adopt a pod without an owner.
		s.Apply(documents(app{kind: deployment, name: "web-stranger", labels: "app=web,stranger=yes"}.workload(),
			app{kind: statefulSet, name: "stranger", labels: "app=site,stranger=yes", spec: "podManagementPolicy: Parallel"}.workload()))
		want := 2 * replicas
		if kind != daemonSet {
			s.Apply("{apiVersion: v1, kind: Pod, metadata: {name: web-stranger, labels: {app: web}}, spec: {containers: [{name: main, image: other}]}}")
			want++
		}
		versions := func() (found []string) {
			var pods corev1.PodList
			s.List(&pods)
			for _, pod := range pods.Items {
				if isStranger(&pod) && isReady(&pod) {
					found = append(found, pod.Name+"@"+pod.ResourceVersion)
				}
			}
			return found
		}
		s.Eventually("the others' pods", func() error {
			if found := versions(); len(found) != want {
				return fmt.Errorf("only %v are ready", found)
			}
			return nil
		})
		before := strings.Join(versions(), " ")
		s.upgrade(to.manifest())
		s.runs(to)
		if after := strings.Join(versions(), " "); after != before {
			s.T.Errorf("the others' pods were %s and are %s", before, after)
		}
	}, deployment)
}

func TestReplicaCountOfAnAutoscalerCarriesOver(t *testing.T) {
	t.Parallel()
	const scaled = replicas + 1
	for name, from := range map[string]app{
		"Deployment without a count": {kind: deployment, labels: "app=web", autoscaled: true},
		"StatefulSet with a count":   {kind: statefulSet, labels: "app=web"},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			scaler := fmt.Sprintf(`{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: %d, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: %s, name: web}}}`, scaled, from.kind)
			floor := scaled - 1
			kept := s.serving(documents(from.manifest(), scaler), scaled, floor)
			s.upgrade(documents(from.next("app=site").manifest(), scaler))
			kept()
			if pods := s.podsOf("web"); len(pods) != scaled {
				t.Errorf("there are %d pods", len(pods))
			}
			if generation := s.object(from.kind, "web").GetGeneration(); from.kind == statefulSet && generation != 1 {
				t.Errorf("the new workload has been scaled: it has generation %d", generation)
			}
		})
	}
}

func TestOthersFieldsCarryOver(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		from := app{kind: kind, labels: "app=web"}
		to := from.next("app=site")
		s.install(from.manifest())
		s.Edit("billing", "web", blank(kind), "{metadata: {labels: {team: blue}, annotations: {cost: shared}}, spec: {revisionHistoryLimit: 4}}")
		// The second upgrade would remove what the first had left in Refit's hands.
		for _, version := range []app{to, to.next(to.labels)} {
			s.upgrade(version.manifest())
			s.Contains(asJSON(s.object(kind, "web")), `"team":"blue"`, `"cost":"shared"`, `"revisionHistoryLimit":4`, `"manager":"billing"`)
		}
	}, daemonSet)
}
