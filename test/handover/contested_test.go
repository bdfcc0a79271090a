package handover

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// overlap has a Deployment web, and one named main whose selector matches the pods of both.
func overlap(name, part, image string) (web app, manifest string) {
	web = app{kind: deployment, labels: "app=" + name + ",part=" + part, image: image}
	return web, documents(web.manifest(), app{kind: deployment, name: "main", labels: "app=" + name}.workload())
}

// servingWeb is serving for a release of which the selecting objects cover only the Deployment web.
func (s *scene) servingWeb(manifest string) (kept func()) {
	s.T.Helper()
	s.install(manifest)
	keptEndpoints, past := s.KeepsEndpoints("web", replicas, replicas), s.record()
	return func() {
		s.T.Helper()
		keptEndpoints()
		past.always("web surges by one pod at most", func(now moment) error {
			maps.DeleteFunc(now, func(_ types.UID, obj client.Object) bool {
				return obj.GetLabels()["part"] == "" || obj.GetDeletionTimestamp() != nil
			})
			return atMostPods(replicas + 1)(now)
		})
	}
}

func TestOverlappingDeploymentTakesNoPods(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{"it stays": "shop", "it is recreated too": "store"} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			_, from := overlap("shop", "front", "web:1")
			web, to := overlap(next, "site", "web:2")
			kept := s.servingWeb(from)
			s.upgrade(to)
			s.runs(web)
			kept()
			if paused := s.object(deployment, "web").Object["spec"].(map[string]any)["paused"]; paused != nil {
				t.Errorf("the Deployment is left with paused: %v", paused)
			}
		})
	}
}

func TestOverlapWithARestartAfterEveryWrite(t *testing.T) {
	needsLong(t)
	s := begin(t)
	_, from := overlap("shop", "front", "web:1")
	web, to := overlap("shop", "site", "web:2")
	kept := s.servingWeb(from)
	s.operator.Stop()
	finish := s.beginUpgrade(to)
	s.stopAfterEveryWrite()
	s.restart(harness.Setup{})
	finish()
	s.runs(web)
	kept()
}

func TestChangeOfMindDuringAnOverlap(t *testing.T) {
	needsLong(t)
	t.Parallel()
	for moment, reached := range map[string]harness.Limit{
		"retired": harness.UpTo("DELETE replicasets/"),
		"paused":  harness.UpTo("DELETE deployments/web", "PATCH deployments/web"),
	} {
		for _, mind := range []string{"revert", "uninstall"} {
			t.Run(moment+"/"+mind, func(t *testing.T) {
				s := begin(t)
				web, from := overlap("shop", "front", "web:1")
				_, to := overlap("shop", "site", "web:2")
				kept := s.servingWeb(from)
				s.operator.Stop()
				s.request(to)
				if _, stopped := s.runUntil(reached); !stopped {
					t.Fatal("the operator was never stopped")
				}
				if mind == "uninstall" {
					s.Delete(release, &v1alpha1.ChartRelease{})
					s.restart(harness.Setup{})
					s.uninstall()
					return
				}
				finish := s.beginUpgrade(from)
				s.restart(harness.Setup{})
				finish()
				s.runs(web)
				kept()
			})
		}
	}
}

func TestDaemonSetThatWouldTakeThePodsStalls(t *testing.T) {
	s := begin(t)
	agent := app{kind: daemonSet, name: "agent", labels: "app=shop"}
	from := app{kind: deployment, labels: "app=shop,part=front"}
	to := from.next("app=shop,part=site")
	kept := s.servingWeb(documents(from.manifest(), agent.workload()))
	s.rejects(specFor(documents(to.manifest(), agent.workload())), v1alpha1.ReasonConsentRequired, "DaemonSet", "agent", "selects its pods too")
	// An upgrade that also ends the overlap needs no consent.
	s.upgrade(documents(to.manifest(), agent.next("app=shop,role=agent").workload()))
	s.runs(to)
	kept()
}

func TestVolumeThatChangesItsKindNeedsConsent(t *testing.T) {
	t.Parallel()
	templated, scratch, onHost := setWith(claims("data 1Gi standard")), setWith(""), setWith("")
	scratch.pod, onHost.pod = "volumes: [{name: data, emptyDir: {}}]", "volumes: [{name: data, hostPath: {path: /data}}]"
	for _, c := range []change{{"template to emptyDir", templated, scratch}, {"hostPath to template", onHost, templated}} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t)
			s.install(c.from.manifest())
			s.rejects(specFor(c.to.manifest()), v1alpha1.ReasonConsentRequired, "data is replaced by")
		})
	}
}

func TestAnInstallThatAdoptsKeepsServingWhileItsCRDIsTakenUp(t *testing.T) {
	s := begin(t)
	s.Apply(web.served())
	kept, group := s.KeepsEndpoints("web", replicas, replicas), s.Namespace+".example.com"
	s.install(documents(web.next("app=site").served(), `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: dbs.`+group+`},
  spec: {group: `+group+`, scope: Namespaced, names: {kind: DB, plural: dbs},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`,
		"{apiVersion: "+group+"/v1, kind: DB, metadata: {name: main}}"), "adopt: Unowned")
	kept()
}
