package handover

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
	rest := documents(app{labels: "app=web"}.selectingObjects(), staying.workload())
	s.install(documents(rest, leaving.workload()))
	keptEndpoints, past := s.KeepsEndpoints("web", 2*replicas, replicas), s.record()
	s.upgrade(documents(rest, leaving.next("app=site,part=one").workload()))
	keptEndpoints()
	past.always("the selecting objects cover the workload that stays", func(now moment) error {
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
				return documents(app{labels: v.shared}.selectingObjects(), v.workloads[0].workload(), v.workloads[1].workload())
			}
			kept := s.serving(manifest(versions[0]), 2*replicas, 2*replicas)
			s.upgrade(manifest(versions[1]))
			kept()
		})
	}
}
