// Package data tests that nothing which Refit prunes, repairs, uninstalls, restores or adopts costs data.
package data

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

var env *harness.Env

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, &env, cluster.Options{PodStartDelay: 200 * time.Millisecond}))
}

const release = "app"

// verbatim renders the template in its values.
var verbatim = harness.Chart("verbatim", "1.0.0", "{{ tpl .Values.manifest . }}")

// scene is a tenant's namespace with an operator.
type scene struct {
	*harness.Case
	setup    harness.Setup
	operator *harness.Operator
}

func begin(t *testing.T, charts ...fs.FS) *scene {
	t.Helper()
	t.Parallel()
	return start(env.Case(t), harness.Setup{Untrusted: true, Charts: charts})
}

func start(c *harness.Case, setup harness.Setup) *scene {
	setup.Charts = append(setup.Charts, verbatim)
	return &scene{Case: c, setup: setup, operator: c.Start(setup)}
}

// offline does something while no operator runs.
func (s *scene) offline(do func()) {
	s.T.Helper()
	s.operator.Stop()
	do()
	s.operator = s.Start(s.setup)
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

func specOf(documents ...string) string {
	return fmt.Sprintf("chart: {name: verbatim}, values: {manifest: %q}", join(documents...))
}

func (s *scene) deploy(documents ...string) *v1alpha1.ChartRelease {
	s.T.Helper()
	return s.Deploy(release, specOf(documents...))
}

// planNote returns what `refit plan` notes about the objects that a spec changes.
func (s *scene) planNote(spec string) string {
	s.T.Helper()
	var notes []string
	for _, change := range s.Plan(release, spec, verbatim).Changes {
		notes = append(notes, fmt.Sprint(change.Action, " ", change.Name, ": ", change.Note))
	}
	return strings.Join(notes, "\n")
}

const (
	other = "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}"
	// deletesPVCs is for a StatefulSet's spec.
	deletesPVCs = "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Delete}"
)

func pvcSpec(size string) string {
	return "{accessModes: [ReadWriteOnce], resources: {requests: {storage: " + size + "} } }"
}

func pvc(name, size string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: %s}", name, pvcSpec(size))
}

// workload returns one that mounts the volume data. spec and pod are further entries of those maps.
func workload(kind, name, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {selector: {matchLabels: {app: %[2]s} },
  template: {metadata: {labels: {app: %[2]s} }, spec: {containers: [{name: db, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}], %[4]s} }, %[3]s} }`,
		kind, name, spec, pod)
}

func statefulSet(name, size string, spec ...string) string {
	return workload("StatefulSet", name, strings.Join(append(spec, "volumeClaimTemplates: [{metadata: {name: data}, spec: "+pvcSpec(size)+"}]"), ", "), "")
}

func mounting(kind, name, pvc string) string {
	return workload(kind, name, "", "volumes: [{name: data, persistentVolumeClaim: {claimName: "+pvc+"} }]")
}

// keepsPVCs returns a function which requires that the PVCs of now still exist, and that
// the garbage collector has no reason to delete them: none has an owner that is gone.
func (s *scene) keepsPVCs(count int) (check func()) {
	s.T.Helper()
	before := s.PVCs()
	s.equal("the number of PVCs", len(before), count)
	return func() {
		s.T.Helper()
		for name, uid := range before {
			live := harness.Get[corev1.PersistentVolumeClaim](s.Case, name)
			if live.UID != uid || live.DeletionTimestamp != nil {
				s.T.Errorf("the PVC %s was deleted", name)
			}
			for _, owner := range live.OwnerReferences {
				s.equal("the owner of "+name, s.Kubectl("get", owner.Kind, owner.Name, "--output=jsonpath={.metadata.uid}"), string(owner.UID))
			}
		}
	}
}

func (s *scene) equal(what string, got, want any) {
	s.T.Helper()
	if !reflect.DeepEqual(got, want) {
		s.T.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// awaitField waits until a field, given as a JSON pointer, of an object such as statefulsets/db prints as want.
func (s *scene) awaitField(object, path, want string) {
	s.T.Helper()
	s.Eventually(path+" of "+object+" to be "+want, func() error {
		resource, name, _ := strings.Cut(object, "/")
		live := &unstructured.Unstructured{}
		kind, err := s.Client.RESTMapper().KindFor(schema.GroupVersionResource{Resource: resource})
		live.SetGroupVersionKind(kind)
		if err = cmp.Or(err, s.Read(name, live)); err != nil {
			return err
		}
		if got, _ := fields.ParsePointer(path).Get(live.Object); fmt.Sprint(got) != want {
			return fmt.Errorf("it is %v", got)
		}
		return nil
	})
}

func (s *scene) password(secret string) string {
	s.T.Helper()
	password := string(harness.Get[corev1.Secret](s.Case, secret).Data["password"])
	if password == "" {
		s.T.Fatalf("the Secret %s has no password", secret)
	}
	return password
}
