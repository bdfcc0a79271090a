package handover

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// nodePorts has the free ones of the band that the API server does not assign by itself.
var nodePorts = func() chan int {
	free := make(chan int, 80)
	for i := range cap(free) {
		free <- 30001 + i
	}
	return free
}()

// takeNodePort lends one to a test. Call it before starting an operator, which would repair the Services that it deletes in the end.
func takeNodePort(c *harness.Case) int {
	port := <-nodePorts
	c.T.Cleanup(func() {
		c.Must(c.Client.DeleteAllOf(context.Background(), &corev1.Service{}, client.InNamespace(c.Namespace)))
		nodePorts <- port
	})
	return port
}

func beginWithNodePort(t *testing.T) (*scene, int) {
	t.Helper()
	s := begin(t)
	port := takeNodePort(s.Case)
	s.restart(harness.Setup{})
	return s, port
}

// door is a Service with a node port, or with none for 0.
func door(name string, port int) string {
	if port == 0 {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {type: ClusterIP, ports: [{port: 80}]}}"
	}
	return fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}}", name, port)
}

func (s *scene) hasNodePort(service string, port int) {
	s.T.Helper()
	if has := harness.Get[corev1.Service](s.Case, service).Spec.Ports[0].NodePort; int(has) != port {
		s.T.Errorf("%s has the node port %d, want %d", service, has, port)
	}
}

func TestNodePortPassesOn(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]func(port int) (from, to string){
		"renamed": func(port int) (string, string) { return door("old", port), door("new", port) },
		"between two that stay": func(port int) (string, string) {
			return documents(door("new", 0), door("old", port)), documents(door("new", port), door("old", 0))
		},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", restarts ", restarts), func(t *testing.T) {
				s, port := beginWithNodePort(t)
				from, to := versions(port)
				s.install(from)
				s.Contains(s.plannedGaps(to), "Service", "old")
				s.operator.Stop()
				finish := s.beginUpgrade(to)
				if restarts {
					s.stopAfterEveryWrite()
				}
				s.restart(harness.Setup{})
				finish()
				s.hasNodePort("new", port)
			})
		}
	}
}

func TestNodePortOfAStrangerDeletesNothing(t *testing.T) {
	s, port := beginWithNodePort(t)
	s.Apply(door("stranger", port))
	s.install(door("old", 0))
	s.rejects(specFor(door("new", port)), v1alpha1.ReasonObjectRefused, "already allocated")
}

func TestWhatAQuotaAllowsOncePassesOn(t *testing.T) {
	s := begin(t)
	s.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {services: 1}}}")
	s.install(door("old", 0))
	s.upgrade(door("new", 0))
}

func TestGiverIsPutBackIfItGaveWayInVain(t *testing.T) {
	s, port := beginWithNodePort(t)
	s.install(door("old", port))
	// No dry run foretells this: the new Service is rejected only once the old one is gone.
	s.gateServices(func(service []byte) bool {
		return bytes.Contains(service, []byte(`"name":"new"`)) && s.Absent("old", &corev1.Service{}) == nil
	})
	s.request(door("new", port))
	s.Event("PutBack", "old")
	s.Stalled(release, v1alpha1.ReasonObjectRefused, "new")
	s.hasNodePort("old", port)
}

func TestNothingGivesWayThatWouldNotHelp(t *testing.T) {
	t.Parallel()
	const quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: tight}, spec: {hard: {services: 1}}}"
	limit := func(s *scene) {
		s.Apply(quota)
		s.Eventually("the quota to count", func() error {
			if len(harness.Get[corev1.ResourceQuota](s.Case, "tight").Status.Used) == 0 {
				return errors.New("it has not")
			}
			return nil
		})
	}
	t.Run("two want its place", func(t *testing.T) {
		s := begin(t)
		s.install(door("old", 0))
		limit(s)
		s.rejects(specFor(documents(door("a", 0), door("b", 0))), v1alpha1.ReasonObjectRefused, "quota")
	})
	t.Run("the quota is overdrawn", func(t *testing.T) {
		s := begin(t)
		s.install(documents(door("old", 0), door("other", 0)))
		limit(s)
		s.rejects(specFor(documents(door("new", 0), door("other", 0))), v1alpha1.ReasonObjectRefused, "quota")
	})
	t.Run("the new name is the cause", func(t *testing.T) {
		s := begin(t)
		s.install(door("old", 0))
		s.gateServices(func(service []byte) bool { return bytes.Contains(service, []byte(`"name":"new"`)) })
		s.rejects(specFor(door("new", 0)), v1alpha1.ReasonObjectRefused, "holidays")
	})
}

func TestWhatAWebhookAllowsOncePassesOn(t *testing.T) {
	s := begin(t)
	s.install(door("old", 0))
	s.gateServices(func(service []byte) bool {
		return !bytes.Contains(service, []byte(`"name":"old"`)) && s.Absent("old", &corev1.Service{}) != nil
	})
	s.upgrade(door("new", 0))
}

// gateServices rejects the creation of unwanted ones.
func (s *scene) gateServices(unwanted func(service []byte) bool) {
	s.T.Helper()
	s.webhook("operations: [CREATE], resources: [services]", harness.RejectIf(func(service []byte) bool {
		return bytes.Contains(service, []byte(`"name":"probe"`)) || unwanted(service)
	}), func() error {
		probe := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		probe.Namespace, probe.Name = s.Namespace, "probe"
		return s.Client.Create(s.T.Context(), probe, client.DryRunAll)
	})
}
