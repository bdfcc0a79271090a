package handover

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/test/internal/harness"
)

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
		from := app{kind: kind, labels: "app=web", spec: "minReadySeconds: 3"}
		to := from.next("app=site")
		to.portName, to.portNumber = "api", 9090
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

func TestServiceChangesWhileItsWorkloadStays(t *testing.T) {
	forEachKind(t, func(s *scene, kind string) {
		from := app{kind: kind, labels: "app=web,role=old", selector: "app=web"}
		to := from.next("app=web,role=new")
		to.selector, to.portName = from.selector, "api"
		kept, sameWorkload := s.serving(from.manifest(), replicas, rollingFloor[kind]), s.keeps(kind)
		s.upgrade(to.manifest())
		s.runs(to)
		kept()
		sameWorkload()
	}, deployment)
}

func TestWorkloadLeavesASharedService(t *testing.T) {
	s := begin(t)
	leaving, staying := app{kind: deployment, name: "one", labels: "app=web,part=one"}, app{kind: deployment, name: "two", labels: "app=web,part=two"}
	rest := documents(app{labels: "app=web"}.followers(), staying.workload())
	s.install(documents(rest, leaving.workload()))
	keptEndpoints, past := s.KeepsEndpoints("web", 2*replicas, replicas), s.record()
	s.upgrade(documents(rest, leaving.next("app=site,part=one").workload()))
	keptEndpoints()
	past.always("the followers cover the workload that stays", func(now moment) error {
		maps.DeleteFunc(now, func(_ types.UID, obj client.Object) bool { return obj.GetLabels()["part"] == "one" })
		return now.covered()
	})
}

func TestServiceOfSeveralWorkloads(t *testing.T) {
	t.Parallel()
	one := func(labels, selector string) app {
		return app{kind: deployment, name: "one", labels: labels, selector: selector}
	}
	two := func(labels, selector string) app {
		return app{kind: deployment, name: "two", labels: labels, selector: selector}
	}
	type version struct {
		shared    string
		workloads []app
	}
	for name, versions := range map[string][2]version{
		"both are recreated": {
			{"app=web", []app{one("app=web,part=one", ""), two("app=web,part=two", "")}},
			{"app=site", []app{one("app=site,part=one", ""), two("app=site,part=two", "")}},
		},
		"one is updated in place": {
			{"app=web", []app{one("app=web,part=one", ""), two("app=web,part=two", "part=two")}},
			{"app=site", []app{one("app=site,part=one", ""), two("app=site,part=two", "part=two")}},
		},
		"one does not change": {
			{"app=web", []app{one("app=web,part=one", ""), two("app=web,part=two,group=all", "")}},
			{"group=all", []app{one("app=site,part=one,group=all", ""), two("app=web,part=two,group=all", "")}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			manifest := func(v version) string {
				return documents(app{labels: v.shared}.followers(), v.workloads[0].workload(), v.workloads[1].workload())
			}
			kept := s.serving(manifest(versions[0]), 2*replicas, 2*replicas)
			s.upgrade(manifest(versions[1]))
			kept()
		})
	}
}
