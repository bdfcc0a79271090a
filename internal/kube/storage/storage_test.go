package storage

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/refit-operator/refit/internal/kube/object"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	if text == "" {
		return nil
	}
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatal(err)
	}
	return obj
}

// workload mounts the volume data at /data. Its spec and its volumes are in flow style.
func workload(kind, name, image, spec, volumes string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s, namespace: team, generation: 1}, status: {observedGeneration: 1},
  spec: {template: {spec: {containers: [{image: %q, volumeMounts: [{name: data, mountPath: /data}]}], volumes: [%s]}}, %s}}`, kind, name, image, volumes, spec)
}

func set(name, spec string) string {
	return workload("StatefulSet", name, "db:1", "volumeClaimTemplates: [{metadata: {name: data}}], "+spec, "")
}

func deployment(name, pvc string) string {
	return workload("Deployment", name, "db:1", "", "{name: data, persistentVolumeClaim: {claimName: "+pvc+"}}")
}

const deletes = "persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, "

func TestScaleDown(t *testing.T) {
	three, one := set("db", deletes+"replicas: 3"), set("db", deletes+"replicas: 1")
	retaining := set("db", "replicas: 1")
	for name, c := range map[string]struct {
		live, next string
		pods       []int
		pvcs       string
		atRisk     bool
	}{
		"fewer replicas":         {three, one, nil, "data-db-1 data-db-2", true},
		"more replicas":          {one, three, []int{0}, "", false},
		"a policy of Retain":     {three, retaining, []int{0, 1, 2}, "", false},
		"a size left to others":  {three, set("db", deletes), []int{0, 1, 2}, "", false},
		"a later first ordinal":  {three, set("db", deletes+"replicas: 3, ordinals: {start: 1}"), nil, "data-db-0", true},
		"orphaned pods":          {"", one, []int{0, 4}, "data-db-4", true},
		"a new set":              {"", one, nil, "", false},
		"a pod still ends":       {retaining, one, []int{0, 1}, "data-db-1", true},
		"the controller trails":  {strings.Replace(retaining, "observedGeneration: 1", "observedGeneration: 1, replicas: 2", 1), one, []int{0}, "", true},
		"the scale-down is over": {retaining, one, []int{0}, "", false},
		"another kind":           {deployment("db", "a"), deployment("db", "b"), nil, "", false},
	} {
		pvcs, atRisk := ScaleDown(parse(t, c.live), parse(t, c.next), c.pods)
		if strings.Join(pvcs, " ") != c.pvcs || atRisk != c.atRisk {
			t.Errorf("%s: got %v and %t", name, pvcs, atRisk)
		}
	}
}

func TestNoScaleDownLeavesAPodUnprotected(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		start, replicas, pods := random.IntN(3), random.IntN(4), random.Perm(6)[:random.IntN(4)]
		next := parse(t, set("db", fmt.Sprintf("%sreplicas: %d, ordinals: {start: %d}", deletes, replicas, start)))
		pvcs, atRisk := ScaleDown(nil, next, pods)
		for _, pod := range pods {
			surplus := pod < start || pod >= start+replicas
			if surplus != slices.Contains(pvcs, fmt.Sprint("data-db-", pod)) || (surplus && !atRisk) {
				t.Fatalf("%d replicas from %d, with the pods %v: got %v and %t", replicas, start, pods, pvcs, atRisk)
			}
		}
	}
}

func TestEmptyStarts(t *testing.T) {
	const scratch = "{name: data, emptyDir: {}}"
	unrelated := strings.NewReplacer("name: data", "name: logs", "/data", "/logs", "db:1", "logger:1").Replace(set("logger", ""))
	for name, c := range map[string]struct {
		before, after, existing, chartPVC string
		want                              bool
	}{
		"a renamed set":              {before: set("db", ""), after: set("store", ""), existing: "data-db-0", want: true},
		"one that is scaled to zero": {before: set("db", "replicas: 0"), after: set("store", ""), existing: "data-db-0", want: true},
		"one that never had a PVC":   {before: set("db", ""), after: set("store", "")},
		"a Deployment becomes a set": {before: deployment("db", "files"), after: set("db", ""), existing: "files", want: true},
		"a set's PVC is mounted":     {before: set("db", "replicas: 2"), after: deployment("one", "data-db-0"), existing: "data-db-0 data-db-1"},
		"a renamed Deployment":       {before: deployment("db", "files"), after: deployment("store", "files"), existing: "files"},
		"a copy was made":            {before: set("db", ""), after: set("store", ""), existing: "data-db-0 data-store-0"},
		"more replicas":              {before: set("db", ""), after: set("db", "replicas: 3"), existing: "data-db-0"},
		"a renamed PVC":              {before: deployment("db", "a"), after: deployment("db", "b"), existing: "a", want: true},
		"the chart clones the PVC": {
			before: deployment("db", "a"), after: deployment("db", "b"), existing: "a",
			chartPVC: "{metadata: {name: b, namespace: team}, spec: {dataSource: {kind: PersistentVolumeClaim, name: a}}}",
		},
		"one of two was copied":        {before: set("db", "replicas: 2"), after: set("store", "replicas: 2"), existing: "data-db-0 data-db-1 data-store-0", want: true},
		"other ordinals":               {before: set("db", ""), after: set("db", "ordinals: {start: 1}"), existing: "data-db-0", want: true},
		"another subPath":              {before: deployment("db", "a"), after: strings.Replace(deployment("db", "a"), "/data", "/data, subPath: b", 1), existing: "a", want: true},
		"another mount path":           {before: deployment("db", "a"), after: strings.Replace(deployment("db", "a"), "/data", "/var/data", 1), existing: "a"},
		"a hostPath":                   {before: deployment("db", "a"), after: workload("Deployment", "db", "db:2", "", "{name: data, hostPath: {}}"), existing: "a", want: true},
		"no volume at all":             {before: deployment("db", "a"), after: workload("Deployment", "db", "db:2", "", ""), existing: "a", want: true},
		"persistence is switched off":  {before: deployment("db", "a"), after: workload("Deployment", "db", "db:2", "", scratch), existing: "a", want: true},
		"another app's scratch volume": {before: deployment("db", "a"), after: workload("Deployment", "web", "web:1", "", scratch), existing: "a"},
		"another app's new PVC":        {before: set("db", ""), after: unrelated, existing: "data-db-0"},
	} {
		after := []*unstructured.Unstructured{parse(t, c.after)}
		change := Change{Before: []*unstructured.Unstructured{parse(t, c.before)}, After: after, Written: after, Existing: sets.New[object.Key]()}
		for pvc := range strings.FieldsSeq(c.existing) {
			change.Existing.Insert(object.NewRef(object.PVC, "team", pvc).Key())
		}
		if c.chartPVC != "" {
			change.PVCs = append(change.PVCs, parse(t, c.chartPVC))
		}
		if starts := change.EmptyStarts(); (len(starts) > 0) != c.want {
			t.Errorf("%s: got %+v", name, starts)
		}
	}
}

func TestIsMadeFrom(t *testing.T) {
	for pvc, want := range map[string]bool{"data-db-0": true, "data-db-12": true, "data-db-copy-0": false, "data-db--1": false, "data-db-": false, "7": false} {
		if IsMadeFrom(pvc, "data", "db") != want {
			t.Errorf("%s: want %t", pvc, want)
		}
	}
}

func TestResizeState(t *testing.T) {
	const small = "phase: Bound, capacity: {storage: 1Gi}, "
	for status, want := range map[string]string{
		"phase: Pending": "", "phase: Bound, capacity: {storage: 3Gi}": "", small: "from 1Gi to 2Gi is pending in the storage driver",
		small + "conditions: [{type: FileSystemResizePending, status: 'True'}]":          "until a pod mounts it",
		small + "conditions: [{type: NodeResizeError, status: 'True', message: no way}]": "has failed: no way",
		small + "allocatedResourceStatuses: {storage: ControllerResizeInfeasible}":       "has failed",
	} {
		pvc := object.Part[corev1.PersistentVolumeClaim](parse(t, "{spec: {resources: {requests: {storage: 2Gi}}}, status: {"+status+"}}").Object)
		if got := ResizeState(&pvc); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q", status, got)
		}
	}
}
