package handover

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/refit-operator/refit/test/internal/harness"
)

func TestFieldsThatTheServerOrOthersFilledInGiveWay(t *testing.T) {
	t.Parallel()
	with := func(kind, pod, container string) string {
		return app{kind: kind, labels: "app=web", pod: pod, container: container}.workload()
	}
	account, pvc := "{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: "+claimSpec("1Gi", "standard")+"}"
	for name, c := range map[string]struct{ from, theirs, to, gone string }{
		"the service account is dropped": {
			from: documents(account, with(deployment, "serviceAccountName: own", "")), to: with(deployment, "", ""), gone: "serviceAccount",
		},
		"its deprecated field changes": {
			from: documents(account, with(statefulSet, "serviceAccount: own", "")), to: with(statefulSet, "serviceAccount: default", ""), gone: "own",
		},
		"a bare emptyDir becomes a PVC": {
			from: with(deployment, "volumes: [{name: data, emptyDir: }]", ""), gone: "emptyDir",
			to: documents(pvc, with(deployment, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]", "")),
		},
		"another writer's probe": {
			from: with(deployment, "", ""), to: with(deployment, "", "readinessProbe: {tcpSocket: {port: 1}}"), gone: "httpGet",
			theirs: "{name: main, readinessProbe: {httpGet: {port: 2}}}",
		},
		"another writer's variable": {
			from: with(daemonSet, "", ""), to: with(daemonSet, "", "env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"), gone: "theirs",
			theirs: "{name: main, env: [{name: A, value: theirs}]}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t)
			var kind string
			for _, each := range workloadKinds {
				if strings.Contains(c.to, "kind: "+each) {
					kind = each
				}
			}
			s.install(c.from)
			if c.theirs != "" {
				s.ApplyAs("their-tool", fmt.Sprintf("{apiVersion: apps/v1, kind: %s, metadata: {name: web}, spec: {template: {spec: {containers: [%s]}}}}", kind, c.theirs))
			}
			sameWorkload := s.keeps(kind)
			s.Contains(asJSON(s.object(kind, "web").Object["spec"]), c.gone)
			s.upgrade(c.to)
			if spec := asJSON(s.object(kind, "web").Object["spec"]); strings.Contains(spec, c.gone) {
				t.Errorf("%s remains in %s", c.gone, spec)
			}
			sameWorkload()
		})
	}
}

func TestEveryImmutableFieldOfAJobRecreatesIt(t *testing.T) {
	t.Parallel()
	manifest := func(entry string) string {
		return `{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {completions: 1, completionMode: Indexed,
  template: {metadata: {labels: {a: b, c: d}}, spec: {restartPolicy: Never, containers: [{name: main, image: once}]}}, ` + entry + "}}"
	}
	for field, versions := range map[string][2]string{
		"selector":             {"manualSelector: true, selector: {matchLabels: {a: b}}", "manualSelector: true, selector: {matchLabels: {c: d}}"},
		"backoffLimitPerIndex": {"backoffLimitPerIndex: 1", "backoffLimitPerIndex: 2"},
		"managedBy":            {"", "managedBy: kubernetes.io/job-controller"},
		"successPolicy":        {"", "successPolicy: {rules: [{succeededCount: 1}]}"},
	} {
		t.Run(field, func(t *testing.T) {
			s := begin(t)
			s.install(manifest(versions[0]))
			was := s.object("Job", "once").GetUID()
			s.upgrade(manifest(versions[1]))
			if s.object("Job", "once").GetUID() == was {
				t.Error("the Job was not recreated")
			}
		})
	}
}

// Another version of Kubernetes would give the same template another hash, and restart every pod.
func TestUnchangedTemplateKeepsItsControllerRevision(t *testing.T) {
	s := begin(t)
	from := setWith("podManagementPolicy: OrderedReady")
	s.install(from.served())
	sameRevisions := s.keeps("ControllerRevision")
	s.upgrade(setWith("podManagementPolicy: Parallel").served())
	sameRevisions()
	if policy := harness.Get[appsv1.StatefulSet](s.Case, "web").Spec.PodManagementPolicy; policy != appsv1.ParallelPodManagement {
		t.Errorf("the policy is %s", policy)
	}
}
