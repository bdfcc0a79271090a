package handover

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
)

func consent(kind, name string) string {
	return fmt.Sprintf("recreate: {allow: [{kind: %s, name: %s}]}", kind, name)
}

// settings changes with every version, to show that a stall writes nothing at all.
func settings(version string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {version: " + version + "}}"
}

func definition(plural, kind, scope string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.handover.example.com},
  spec: {group: handover.example.com, scope: %[3]s, names: {plural: %[1]s, kind: %[2]s}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      size: {type: integer, maximum: 9},
      engine: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]}}}}}}}]}}`, plural, kind, scope)
}

func TestDataAndAddressesNeedConsent(t *testing.T) {
	t.Parallel()
	volume := func(path string) string {
		return "spec: {accessModes: [ReadWriteOnce], storageClassName: manual, capacity: {storage: 1Gi}, hostPath: {path: " + path + "}}"
	}
	balancer := func(address string) string {
		return "spec: {type: LoadBalancer, clusterIP: " + address + ", ports: [{port: 80}]}"
	}
	for _, c := range []struct{ kind, from, to, field, was, will string }{
		{"PersistentVolumeClaim", "spec: " + claimSpec("1Gi", "standard"), "spec: " + claimSpec("1Gi", "fixed"), "spec.storageClassName", "standard", "fixed"},
		{"PersistentVolume", volume("/old"), volume("/new"), "spec.hostPath.path", "/old", "/new"},
		{"Service", balancer("127.96.0.31"), balancer("127.96.0.32"), "spec.clusterIP", "127.96.0.31", "127.96.0.32"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			s := begin(t)
			s.install(documents(plain(c.kind, c.from), settings("a")))
			old, next := s.object(c.kind, s.Namespace), documents(plain(c.kind, c.to), settings("b"))
			told := []string{c.kind, s.Namespace, c.field, c.was, c.will, "{kind: " + c.kind + ", name: " + s.Namespace + "} to spec.recreate.allow"}
			s.rejects(specFor(next), v1alpha1.ReasonConsentRequired, told...)
			s.rejects(specFor(next, consent(c.kind, "another")), v1alpha1.ReasonConsentRequired, told...)

			s.upgrade(next, consent(c.kind, s.Namespace))
			now := s.object(c.kind, s.Namespace)
			if s.Contains(asJSON(now.Object["spec"]), c.will); now.GetUID() == old.GetUID() {
				t.Error("it is the same object")
			}
		})
	}
}

func TestSmallerPVCIsRejected(t *testing.T) {
	s := begin(t)
	s.install(plain("PersistentVolumeClaim", "spec: "+claimSpec("2Gi", "standard")))
	s.Eventually("the claim to be bound", func() error {
		if phase, _, _ := unstructured.NestedString(s.object("PersistentVolumeClaim", s.Namespace).Object, "status", "phase"); phase != "Bound" {
			return fmt.Errorf("it is %s", phase)
		}
		return nil
	})
	s.rejects(specFor(plain("PersistentVolumeClaim", "spec: "+claimSpec("1Gi", "standard"))), v1alpha1.ReasonConsentRequired, "storage", "2Gi", "1Gi")
}

func TestDefinitionNeedsConsent(t *testing.T) {
	s := begin(t)
	s.install(definition("shelves", "Shelf", "Namespaced"))
	next := definition("shelves", "Shelf", "Cluster")
	s.rejects(specFor(next), v1alpha1.ReasonConsentRequired, "shelves.handover.example.com", "spec.scope", "Namespaced", "Cluster", "spec.recreate.allow")
	s.upgrade(next, consent("CustomResourceDefinition", "shelves.handover.example.com"))
	s.Contains(asJSON(s.object("CustomResourceDefinition", "shelves.handover.example.com")), `"scope":"Cluster"`)
}

func TestCustomResourceNeedsConsent(t *testing.T) {
	s := begin(t)
	database := func(spec string) string {
		return documents(definition("databases", "Database", "Namespaced"),
			"{apiVersion: handover.example.com/v1, kind: Database, metadata: {name: main}, spec: {"+spec+"}}")
	}
	s.install(database("engine: pg, size: 1"))
	s.rejects(specFor(database("engine: mysql, size: 1")), v1alpha1.ReasonConsentRequired, "Database", "spec.engine", "pg", "mysql", "spec.recreate.allow")
	s.rejects(specFor(database("engine: mysql, size: 10"), consent("Database", "main")), v1alpha1.ReasonObjectRefused, "spec.size")
	s.upgrade(database("engine: mysql, size: 1"), consent("Database", "main"))
	s.Contains(s.Kubectl("get", "databases.handover.example.com", "main", "-o", "jsonpath={.spec.engine}"), "mysql")
}

func TestPolicyNeverForbidsEveryRecreate(t *testing.T) {
	s := begin(t)
	from := app{kind: deployment, labels: "app=web"}
	s.install(from.manifest())
	never := "recreate: {policy: Never, allow: [{kind: Deployment, name: web}]}"
	s.rejects(specFor(from.next("app=site").manifest(), never), v1alpha1.ReasonRecreateForbidden, "Deployment", "spec.selector", `"web"`, `"site"`, "spec.recreate.policy")
	s.upgrade(from.manifest(), never)
}
