package handover

import (
	"bytes"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/harness"
)

// sideBySide makes a Deployment start all its new pods at once, and keep the old ones for longer than a test lasts.
const sideBySide = "minReadySeconds: 3000, progressDeadlineSeconds: 6000, strategy: {rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}}"

// withPortMoved returns a with a port of another name and number.
func (a app) withPortMoved() app {
	a.portName, a.portNumber = "api", 9090
	return a
}

// targets waits until the Service has the chart's selector and a target port.
func (s *scene) targets(a app, port string) {
	s.T.Helper()
	s.Eventually("the Service to target "+port, func() error {
		spec := harness.Get[corev1.Service](s.Case, "web").Spec
		if spec.Ports[0].TargetPort.String() != port || asJSON(spec.Selector) != labelsOf(a.labels) {
			return fmt.Errorf("it has %s", asJSON(spec))
		}
		return nil
	})
}

func TestRenamedTargetPort(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		s.carry(hardChange(kind), rollingFloor[kind])
		if port := harness.Get[corev1.Service](s.Case, "web").Spec.Ports[0].TargetPort; port.StrVal != "api" {
			s.T.Errorf("the Service targets %s", port.String())
		}
	}, deployment)
}

func TestNamedPortMayMove(t *testing.T) {
	from := app{kind: deployment, labels: "app=web"}
	to := from.next("app=site")
	to.portNumber = 9090
	// Pods with different port numbers are in different EndpointSlices, which change one after the other.
	begin(t).carry(change{from: from, to: to}, replicas-1)
}

func TestPortThatIsRenamedAndMovedIsAlwaysServed(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		from := app{kind: kind, labels: "app=web", spec: "minReadySeconds: 12"} // The operator must switch seven Services before the old pods are gone.
		to := from.next("app=site").withPortMoved()
		// Kubernetes writes a Service's EndpointSlices in a random order, so each Service is another try.
		twins := []string{"a", "b", "c", "d", "e", "f"}
		manifest := func(a app) string {
			all := []string{a.manifest()}
			for _, name := range twins {
				all = append(all, a.service(name))
			}
			return documents(all...)
		}
		kept := s.serving(manifest(from), replicas, 1)
		for _, name := range twins {
			defer s.KeepsEndpoints(name, replicas, 1)()
		}
		s.upgrade(manifest(to))
		s.runs(to)
		kept()
	}, deployment)
}

func TestWorkerWithoutThePortGetsNoTrafficAndIsNotCounted(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		number      int
		workerIsNew bool
	}{"renamed": {8080, false}, "renamed, with a new worker": {8080, true}, "moved": {9090, false}} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			manifest := func(shared string, server app, withWorker bool) string {
				server.labels = shared + ",part=server"
				all := []string{server.workload(), app{labels: shared, portName: server.portName}.service("web")}
				if withWorker {
					all = append(all, app{kind: deployment, name: "worker", labels: shared + ",part=worker", portName: "jobs", portNumber: 7000}.workload())
				}
				return documents(all...)
			}
			s.install(manifest(web.labels, web, !c.workerIsNew))
			kept, broken := s.KeepsEndpoints("web", replicas, replicas), site
			broken.portName, broken.portNumber, broken.neverReady = "api", c.number, true
			s.request(manifest(site.labels, broken, true))
			s.awaits("to replace its old pods")
			s.targets(site, "http")
			kept()
		})
	}
}

func TestMovedPortGoesBackWhenTheNewPodsFail(t *testing.T) {
	s := begin(t)
	to := site.withPortMoved()
	to.spec = sideBySide
	s.install(web.manifest())
	s.request(to.manifest())
	s.targets(to, "api")
	for _, pod := range s.podsOf("web") {
		if imageOf(&pod) == to.image {
			s.sicken(&pod)
		}
	}
	s.targets(to, "http")
	s.KeepsEndpoints("web", replicas, replicas)()
}

func TestMovedPortSwitchesThoughTheSelectorMayNotChange(t *testing.T) {
	s := begin(t)
	to := web.next(web.labels).withPortMoved()
	to.spec = sideBySide
	s.install(web.manifest())
	isNarrow := func(service []byte) bool {
		return bytes.Contains(service, []byte(appsv1.DefaultDeploymentUniqueLabelKey))
	}
	s.webhook("operations: [UPDATE], resources: [services]", harness.RejectIf(isNarrow), func() error {
		service := harness.Get[corev1.Service](s.Case, "web")
		service.Spec.Selector[appsv1.DefaultDeploymentUniqueLabelKey] = "any"
		return s.Client.Update(t.Context(), service, client.DryRunAll)
	})
	s.request(to.manifest())
	s.targets(to, "api")
}
