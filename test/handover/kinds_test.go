package handover

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// plain returns an object that is named after the namespace, with further entries.
func plain(kind, entries string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: $NS}, %s}", blank(kind).GetAPIVersion(), kind, entries)
}

func TestOtherKindsAreRecreated(t *testing.T) {
	t.Parallel()
	binding := func(role string) string {
		return "subjects: [{kind: ServiceAccount, name: default, namespace: $NS}], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: " + role + "}"
	}
	for _, c := range []struct{ name, kind, from, to, field, want string }{
		{"roleRef", "RoleBinding", binding("view"), binding("edit"), "roleRef.name", `"name":"edit"`},
		{"cluster roleRef", "ClusterRoleBinding", binding("view"), binding("edit"), "roleRef.name", `"name":"edit"`},
		{"Secret type", "Secret", "stringData: {password: x}", "type: kubernetes.io/basic-auth, stringData: {password: x}", "type", "basic-auth"},
		{"immutable Secret", "Secret", "immutable: true, data: {a: MQ==}", "immutable: true, data: {a: Mg==}", "data", `"a":"Mg=="`},
		{"immutable ConfigMap", "ConfigMap", "immutable: true, data: {a: one}", "immutable: true, data: {a: two}", "data", `"a":"two"`},
		{"thawed ConfigMap", "ConfigMap", "immutable: true, data: {a: one}", "data: {a: one}", "immutable", `"a":"one"`},
		{"StorageClass", "StorageClass", "provisioner: example.com/a, parameters: {type: slow}", "provisioner: example.com/a, parameters: {type: fast}", "parameters", "fast"},
		{"PriorityClass", "PriorityClass", "value: 10", "value: 20", "value", `"value":20`},
		{"to headless", "Service", "spec: {ports: [{port: 80}]}", "spec: {clusterIP: None, ports: [{port: 80}]}", "spec.clusterIP", `"clusterIP":"None"`},
		{"from headless", "Service", "spec: {clusterIP: None, ports: [{port: 80}]}", "spec: {ports: [{port: 80}]}", "spec.clusterIP", `"clusterIP":"127.96.`},
		{
			"address with a node port", "Service", "spec: {type: NodePort, clusterIP: 127.96.0.21, ports: [{port: 80, nodePort: 30021}]}",
			"spec: {type: NodePort, clusterIP: 127.96.0.22, ports: [{port: 80, nodePort: 30021}]}", "spec.clusterIP", `"clusterIP":"127.96.0.22"`,
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := begin(t)
			s.install(plain(c.kind, c.from))
			s.Edit("billing", s.Namespace, blank(c.kind), "metadata: {labels: {team: blue}}")
			since := time.Now()
			s.upgrade(plain(c.kind, c.to))
			s.deletedOnce(since, c.kind)
			s.Contains(asJSON(s.object(c.kind, s.Namespace)), c.want, `"team":"blue"`)
			s.Event("Recreating", c.kind, c.field)
		})
	}
}

func TestOmittedServerValueIsNoChange(t *testing.T) {
	s := begin(t)
	s.install(plain("Service", "spec: {type: NodePort, clusterIP: 127.96.0.23, ports: [{port: 80, nodePort: 30023}]}"))
	sameService := s.keeps("Service")
	s.upgrade(plain("Service", "spec: {type: NodePort, ports: [{port: 80}]}"))
	s.upgrade(plain("Service", `spec: {type: NodePort, clusterIP: "", ports: [{port: 80}]}`))
	sameService()
	s.Contains(asJSON(s.object("Service", s.Namespace)), `"clusterIP":"127.96.0.23"`, `"nodePort":30023`)
}

func TestSecretValuesStayOutOfMessages(t *testing.T) {
	s := begin(t)
	s.install(plain("Secret", "immutable: true, data: {a: b2xkLXNlY3JldA==}"))
	next := plain("Secret", "immutable: true, data: {a: bmV3LXNlY3JldA==}")
	s.rejects(specFor(next, "recreate: {policy: Never}"), "RecreateForbidden", "Secret", "data")
	status := asJSON(s.Stalled(release, "RecreateForbidden").Status)
	s.upgrade(next)
	s.Event("Recreating", "Secret")
	if told := status + asJSON(s.objects("Event")) + s.operator.Log(); strings.Contains(told, "LXNlY3JldA") || strings.Contains(told, "old-secret") {
		t.Errorf("a value is in: %s", told)
	}
}

func job(image, behaviour string) string {
	return plain("Job", fmt.Sprintf("spec: {template: {metadata: {annotations: {%s: %q}}, spec: {restartPolicy: Never, containers: [{name: main, image: %q}]}}}",
		cluster.BehaviourAnnotation, behaviour, image))
}

func TestFinishedJobRunsAgain(t *testing.T) {
	s := begin(t)
	s.install(job("migrate:1", ""))
	since := time.Now()
	s.upgrade(job("migrate:2", ""))
	s.deletedOnce(since, "Job")
	if ran := harness.Get[batchv1.Job](s.Case, s.Namespace); ran.Status.Succeeded != 1 || ran.Spec.Template.Spec.Containers[0].Image != "migrate:2" {
		t.Errorf("the Job is %s", asJSON(ran))
	}
}

func TestRunningJobFinishesFirst(t *testing.T) {
	s := begin(t)
	s.request(job("migrate:1", cluster.Hold))
	s.Eventually("the Job's pod", func() error {
		if len(s.Pods()) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	sameJob, samePod := s.keeps("Job"), s.keeps("Pod")
	finish := s.beginUpgrade(job("migrate:2", ""))
	s.awaits("Job", "to finish before it is recreated")
	sameJob()
	samePod()
	for name := range s.Pods() {
		s.Edit("test", name, &corev1.Pod{}, "metadata: {annotations: {"+cluster.BehaviourAnnotation+": null}}")
	}
	finish()
	s.Contains(asJSON(s.object("Job", s.Namespace)), "migrate:2", `"succeeded":1`)
}
