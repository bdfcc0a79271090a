package handover

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// succession is an upgrade in which pods are replaced by those of another workload.
type succession struct {
	from, to string
	// ready is how many endpoints the Service web has at first, and floor the fewest that it may have.
	ready, floor int
	// before is applied ahead of the release, and always must hold at every moment.
	before string
	always func(moment) error
	// gap is part of what the plan says of one.
	gap string
}

// renamed returns a under another name, with other labels and another image.
func (a app) renamed(name string) app {
	a = a.next("app=" + name)
	a.name = name
	return a
}

func (a app) served() string { return documents(a.workload(), a.service("web")) }

// repelling keeps the pods off nodes that have one of the release's.
func (a app) repelling() app {
	a.pod = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {}}]}}"
	return a
}

var hostPorts atomic.Int32

func newHostPort() string { return fmt.Sprint("hostPort: ", 20000+hostPorts.Add(1)) }

func successions() map[string]succession {
	plain := func(from, to app, floor int) succession {
		return succession{from: from.served(), to: to.served(), ready: replicas, floor: floor}
	}
	as := func(kind string, a app) app {
		a.kind = kind
		return a
	}
	next := web.renamed("site")
	all := map[string]succession{
		"renamed":                 {from: web.manifest(), to: next.manifest(), ready: replicas, floor: replicas, always: moment.connected},
		"Deployment to DaemonSet": plain(web, as(daemonSet, site), replicas),
		"DaemonSet to Deployment": plain(as(daemonSet, web), site, replicas),
		"to a StatefulSet":        plain(web, as(statefulSet, next), replicas),
		"only the old pods repel": plain(web.repelling(), as(statefulSet, next), 1),
		"they repel a DaemonSet":  plain(web.repelling(), as(daemonSet, next), 1),
		"anti-affinity":           plain(web.repelling(), next.repelling(), 1),
	}

	one, two := web.renamed("one"), web.renamed("two")
	one.labels, two.labels = "app=site,part=one", "app=site,part=two"
	all["split"] = succession{from: web.served(), to: documents(one.workload(), two.workload(), site.service("web")), ready: replicas, floor: replicas}

	for _, kind := range []string{deployment, statefulSet} {
		quota := plain(as(kind, web), as(kind, next), 1)
		quota.before = fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {pods: %d}}}", replicas)
		all["a tight quota for a "+kind] = quota
	}

	agent := app{kind: daemonSet, labels: "app=web", port: newHostPort()}
	all["a host port on every node"] = plain(agent, agent.renamed("agent"), 1)

	single := app{kind: deployment, labels: "app=web", port: newHostPort(), autoscaled: true}
	all["a host port and free nodes"] = succession{
		from: single.served(), to: single.renamed("site").served(), ready: 1, floor: 1, gap: "unless another node has room",
	}

	writer := app{kind: deployment, labels: "app=web", autoscaled: true, spec: "strategy: {type: Recreate}",
		pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", container: "volumeMounts: [{name: data, mountPath: /data}]"}
	pvc := "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: " + claimSpec("1Gi", "standard") + "}"
	all["a volume for one writer"] = succession{
		from: documents(pvc, writer.served()), to: documents(pvc, writer.renamed("site").served()), ready: 1, always: atMostPods(1), gap: "PVC data",
	}
	return all
}

func (s *scene) succeed(c succession, interrupt func()) {
	s.T.Helper()
	if c.before != "" {
		s.Apply(c.before)
	}
	s.install(c.from)
	kept, past := s.KeepsEndpoints("web", c.ready, c.floor), s.record()
	if gaps := s.plannedGaps(c.to); (gaps == "") != (c.gap == "") || !strings.Contains(gaps, c.gap) {
		s.T.Errorf("the plan's gaps are %q, want %q", gaps, c.gap)
	}
	finish := s.beginUpgrade(c.to)
	if interrupt != nil {
		interrupt()
		s.restart(harness.Setup{})
	}
	s.Ready(release)
	s.awaitOldPodsGone()
	finish()
	kept()
	if c.always != nil {
		past.always("the succession is in order", c.always)
	}
}

func (s *scene) plannedGaps(manifest string) (gaps string) {
	s.T.Helper()
	for _, change := range s.Plan(release, specFor(manifest), charts...).Changes {
		gaps += change.Gap
	}
	return gaps
}

// awaitOldPodsGone waits for the garbage collector, which follows the prune.
func (s *scene) awaitOldPodsGone() {
	s.T.Helper()
	s.Eventually("the dropped workloads' pods to be collected", s.leftovers)
}

func TestSuccessions(t *testing.T) {
	t.Parallel()
	for name, c := range successions() {
		t.Run(name, func(t *testing.T) { begin(t).succeed(c, nil) })
	}
}

func TestSuccessionsWithARestartAfterEveryWrite(t *testing.T) {
	t.Parallel()
	for name, c := range successions() {
		t.Run(name, func(t *testing.T) {
			if name != "renamed" {
				needsLong(t)
			}
			s := begin(t)
			s.succeed(c, func() { s.stopAfterEveryWrite() })
		})
	}
}

func TestOldPodsServeWhileTheirSuccessorIsBroken(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		from  app
		floor int
	}{"with room for both": {web, replicas}, "without": {web.repelling(), replicas - 1}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			broken := c.from.renamed("site")
			broken.neverReady = true
			s.install(c.from.served())
			kept := s.KeepsEndpoints("web", replicas, c.floor)
			s.request(broken.served(), "timeout: 20s", "onFailure: Rollback")
			s.Stalled(release, v1alpha1.ReasonRolledBack)
			s.runs(c.from)
			kept()
		})
	}
}

func TestRouteWaitsForTheNewPods(t *testing.T) {
	s := begin(t)
	manifest := func(a app) string {
		name := a.withDefaults().name
		return documents(a.workload(), a.service(name),
			"{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {defaultBackend: {service: {name: "+name+", port: {number: 80}}}}}")
	}
	next := web.renamed("site")
	next.neverReady = true
	s.install(manifest(web))
	s.request(manifest(next))
	s.awaits("Ingress", "to take over")
	s.Contains(asJSON(s.object("Ingress", "web").Object["spec"]), `"name":"web"`)
	s.letPodsTurnReady("site")
	s.Ready(release)
	s.Contains(asJSON(s.object("Ingress", "web").Object["spec"]), `"name":"site"`)
}

func TestRenamedBudgetAndAutoscalerDoNotOverlap(t *testing.T) {
	s := begin(t)
	manifest := func(name string, a app) string {
		return documents(a.workload(),
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: "+name+"}, spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}}",
			"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: "+name+"}, spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}")
	}
	slow := web.next(web.labels)
	slow.neverReady = true
	s.install(manifest("old", web))
	s.request(manifest("new", slow))
	s.awaits("Deployment")
	for _, kind := range []string{"PodDisruptionBudget", "HorizontalPodAutoscaler"} {
		s.Eventually("the old "+kind+" to go while the upgrade waits", func() error { return s.Absent("old", blank(kind)) })
		s.object(kind, "new")
	}
}

func TestRenumberedPort(t *testing.T) {
	t.Parallel()
	manifest := func(a app) string {
		return strings.Replace(a.served(), "targetPort: "+a.withDefaults().portName, fmt.Sprint("targetPort: ", a.withDefaults().portNumber), 1)
	}
	next := web.next(web.labels)
	next.portNumber = 9090
	t.Run("under one name", func(t *testing.T) {
		s := begin(t)
		s.succeed(succession{from: manifest(web), to: manifest(next), ready: replicas, floor: replicas - 1, always: moment.reachable}, nil)
		s.targets(next, "9090")
	})
	t.Run("under another", func(t *testing.T) {
		begin(t).succeed(succession{from: manifest(web), to: manifest(next.withPortMoved()), ready: replicas, floor: 1, gap: "no name"}, nil)
	})
}

// reachable finds a ready pod that lacks the port which a Service targets.
func (m moment) reachable() error {
	for _, obj := range m {
		service, isService := obj.(*corev1.Service)
		if isService && slices.ContainsFunc(m.pods(), func(pod *corev1.Pod) bool {
			target, port := service.Spec.Ports[0].TargetPort, pod.Spec.Containers[0].Ports[0]
			return isReady(pod) && target.StrVal != port.Name && target.IntVal != port.ContainerPort
		}) {
			return fmt.Errorf("not every pod has the port %s", service.Spec.Ports[0].TargetPort.String())
		}
	}
	return nil
}

func TestNoPodGivesWayToOneThatCanNeverFitTheQuota(t *testing.T) {
	s := begin(t)
	from, to := web, web.renamed("site")
	from.container, to.container = "resources: {requests: {memory: 10Mi}}", "resources: {requests: {memory: 200Mi}}"
	s.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {requests.memory: 100Mi}}}")
	s.install(from.served())
	kept := s.KeepsEndpoints("web", replicas, replicas)
	s.request(to.served(), "timeout: 10s")
	s.Stalled(release, v1alpha1.ReasonTimedOut, "site")
	kept()
}

func TestParallelStatefulSetGetsRoomForPodsThatNeedEachOther(t *testing.T) {
	s := begin(t)
	to := web.repelling().renamed("site")
	to.kind, to.spec, to.neverReady = statefulSet, "podManagementPolicy: Parallel", true
	s.install(web.repelling().served())
	s.Contains(s.plannedGaps(to.served()), "stop first")
	s.request(to.served())
	s.Eventually("every new pod to have a node", func() error {
		if pods := s.podsOf("site"); len(pods) < replicas || slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
			return errors.New("not all have")
		}
		return nil
	})
	s.letPodsTurnReady("site")
	s.Ready(release)
}
