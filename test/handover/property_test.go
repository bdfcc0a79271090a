package handover

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/test/internal/harness"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomVersion returns a workload with its selecting objects, and some objects of other kinds.
func randomVersion(random *rand.Rand, kind string, number int) (app, string) {
	a := pick(random, selectorChanges(kind)...).to
	if random.IntN(2) == 0 {
		a = pick(random, selectorChanges(kind)...).from
	}
	a.image, a.portName = pick(random, "web:1", "web:2"), pick(random, "http", "api")
	if kind == statefulSet {
		a.spec = fmt.Sprintf("serviceName: %s, podManagementPolicy: %s, %s",
			pick(random, "a", "b"), pick(random, "Parallel", "OrderedReady"), claims(fmt.Sprintf("data %dGi standard", 1+number/2)))
	}
	return a, documents(a.manifest(),
		pick(random, "", `{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}, `+
			pick(random, "immutable: true, data: {a: x}}", "immutable: true, data: {b: z}}", "data: {a: z}}")),
		`{apiVersion: v1, kind: Secret, metadata: {name: extra}, stringData: {password: x}, type: `+pick(random, "Opaque}", "kubernetes.io/basic-auth}"),
		`{apiVersion: v1, kind: Service, metadata: {name: extra}, spec: {ports: [{port: 80}], `+pick(random, "}}", "clusterIP: None}}"),
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: extra},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: `+pick(random, "view}}", "edit}}"),
	)
}

func TestRandomUpgradesEndAsAFreshInstall(t *testing.T) {
	t.Parallel()
	seeds := 3
	if long {
		seeds = 30
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			s, random, kind := begin(t), rand.New(rand.NewPCG(uint64(seed), 0)), workloadKinds[seed%len(workloadKinds)]
			last, manifest := randomVersion(random, kind, 0)
			kept := s.serving(manifest, replicas, rollingFloor[kind])
			const upgrades = 4
			var finish func()
			for number := 1; number <= upgrades; number++ {
				last, manifest = randomVersion(random, kind, number)
				s.operator.Stop()
				finish = s.beginUpgrade(manifest)
				writes := pick(random, 1+random.IntN(25), 1+random.IntN(25), mostWrites) // Most are overtaken by the next.
				made, _ := s.runUntil(harness.After(writes))
				t.Logf("upgrade %d to %+v made %q", number, last, made)
			}
			s.restart(harness.Setup{})
			fresh := newScene(t, harness.Setup{})
			fresh.install(manifest)
			finish()
			s.runs(last)
			kept()
			if got, want := s.essence(), fresh.essence(); !slices.Equal(got, want) {
				t.Errorf("after the upgrades:\n%s\nafter an install:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		})
	}
}

// essence describes the release's objects without what the cluster chooses, and without their past.
func (s *scene) essence() (lines []string) {
	kinds := slices.Concat(workloadKinds, []string{"Service", "PodDisruptionBudget", "NetworkPolicy", "ConfigMap", "Secret", "RoleBinding"})
	for _, obj := range s.objects(kinds...) {
		if obj.GetName() != "web" && obj.GetName() != "extra" {
			continue
		}
		var managers []string
		for _, entry := range obj.GetManagedFields() {
			if entry.Subresource == "" {
				managers = append(managers, entry.Manager)
			}
		}
		content := maps.Clone(obj.Object)
		content["metadata"], content["status"] = []any{obj.GetName(), obj.GetLabels(), slices.Sorted(maps.Keys(obj.GetAnnotations())), managers}, nil
		if address, _, _ := unstructured.NestedString(content, "spec", "clusterIP"); address != "None" {
			unstructured.RemoveNestedField(content, "spec", "clusterIP")
			unstructured.RemoveNestedField(content, "spec", "clusterIPs")
		}
		lines = append(lines, asJSON(content))
	}
	for _, claim := range s.objects("PersistentVolumeClaim") {
		size, _, _ := unstructured.NestedString(claim.Object, "spec", "resources", "requests", "storage")
		lines = append(lines, claim.GetName()+" "+size)
	}
	for _, pod := range s.podsOf("web") {
		for _, hash := range []string{"pod-template-hash", "controller-revision-hash", "pod-template-generation"} {
			delete(pod.Labels, hash)
		}
		lines = append(lines, fmt.Sprint("pod ", pod.Labels, " ", pod.Spec.Subdomain))
	}
	return lines
}
