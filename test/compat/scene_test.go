package compat

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

// web names the release of a scene that has only one, and so its objects.
const web = "web"

// scene is a scenario's namespace. The operators do not trust it, as they would not a tenant's.
type scene struct {
	*harness.Case
	upgrade *takeover
	arrive  func()
}

func newScene(t *testing.T, upgrade *takeover, arrive func()) *scene {
	s := &scene{Case: upgrade.system.Case(t), upgrade: upgrade, arrive: arrive}
	s.Patience = 5 * time.Minute // All scenarios run at once.
	return s
}

// takeOver returns once the released operator has been killed, and the checkout's has been started.
func (s *scene) takeOver() {
	s.T.Helper()
	s.arrive()
	<-s.upgrade.done
	if s.upgrade.at.IsZero() {
		s.T.Fatal("the checkout's operator did not start")
	}
}

// stopAt makes the released operator's writes in the namespace end at a limit. The function that it returns waits for that.
func (s *scene) stopAt(limit harness.Limit) (stopped func()) {
	fuse := &harness.Fuse{Limit: limit}
	s.upgrade.proxy.fuses.Store(s.Namespace, fuse)
	return func() {
		s.T.Helper()
		s.Eventually("the released operator to reach its last write", func() error {
			if !fuse.Blown() {
				return fmt.Errorf("it has made %q", fuse.Writes())
			}
			return nil
		})
		s.T.Logf("the released operator stopped after %q", fuse.Writes())
	}
}

// writes returns what the checkout's operator has written in the namespace, other than to releases, to events,
// and to the annotations of stored revisions, whose content is immutable.
func (s *scene) writes() (writes []string) {
	s.T.Helper()
	operators := *s.upgrade.system
	operators.T = s.T
	for _, write := range operators.ChildWrites(s.upgrade.at) {
		notesProgress := write.Verb == "patch" && write.Resource == "secrets" && strings.HasPrefix(write.Name, "refit.")
		if write.Namespace == s.Namespace && write.Group != vendorGroup && !notesProgress {
			writes = append(writes, write.Verb+" "+write.Resource+"/"+write.Name)
		}
	}
	return writes
}

// snapshot is what a takeover must leave as it is.
type snapshot struct {
	// UIDs are those of the pods, Jobs and PVCs, by kind and name.
	UIDs    map[string]types.UID
	Secrets map[string]string
	History []revision
}

// revision is what identifies an entry of status.history. The rest may change: its
// inputs name the operator that rendered last, a message may be reworded, and fields may be added.
type revision struct {
	Number                  int32
	Operation               v1alpha1.Operation
	Phase                   v1alpha1.Phase
	ChartVersion, Rollout   string
	Secret, Digest, Failure string
}

func (s *scene) snapshot(history []v1alpha1.Revision) snapshot {
	s.T.Helper()
	taken := snapshot{UIDs: s.uids("Pod", "Job", "PersistentVolumeClaim"), Secrets: s.generated(web)}
	for _, entry := range history {
		kept := revision{
			Number: entry.Number, Operation: entry.Operation, Phase: entry.Phase,
			ChartVersion: entry.Chart.Version, Rollout: entry.Rollout, Secret: entry.Secret, Digest: entry.Digest,
		}
		if entry.Failure != nil {
			kept.Failure = entry.Failure.Reason
		}
		taken.History = append(taken.History, kept)
	}
	return taken
}

// generated returns the values in a release's Secret.
func (s *scene) generated(name string) map[string]string {
	s.T.Helper()
	values := map[string]string{}
	for key, value := range harness.Get[corev1.Secret](s.Case, name).Data {
		values[key] = string(value)
	}
	if values["password"] == "" {
		s.T.Fatalf("Secret %s has no password", name)
	}
	return values
}

var apiVersions = map[string]string{
	"Pod": "v1", "PersistentVolumeClaim": "v1", "Secret": "v1", "Service": "v1", "Job": "batch/v1", "PodDisruptionBudget": "policy/v1",
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1", "ControllerRevision": "apps/v1",
}

func (s *scene) objects(kinds ...string) (all []unstructured.Unstructured) {
	s.T.Helper()
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(apiVersions[kind])
		list.SetKind(kind)
		s.List(list)
		all = append(all, list.Items...)
	}
	return all
}

// uids leaves out what is being deleted.
func (s *scene) uids(kinds ...string) map[string]types.UID {
	s.T.Helper()
	uids := map[string]types.UID{}
	for _, obj := range s.objects(kinds...) {
		if obj.GetDeletionTimestamp() == nil {
			uids[obj.GetKind()+"/"+obj.GetName()] = obj.GetUID()
		}
	}
	return uids
}

func (s *scene) same(what string, want, got any) {
	s.T.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		s.T.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// historyIs requires the revisions of a release, newest first, each such as "Upgrade Deployed".
func (s *scene) historyIs(history []v1alpha1.Revision, want ...string) {
	s.T.Helper()
	var got []string
	for _, entry := range history {
		got = append(got, fmt.Sprint(entry.Operation, " ", entry.Phase))
	}
	s.same("the history", want, got)
}

// awaitMessage waits until the release's ConfigMap has a message.
func (s *scene) awaitMessage(want string) {
	s.T.Helper()
	s.Eventually("the message "+want, func() error {
		var configMap corev1.ConfigMap
		err := s.Read(web, &configMap)
		if err == nil && configMap.Data["message"] != want {
			return fmt.Errorf("it is %q", configMap.Data["message"])
		}
		return err
	})
}

// heldHook waits until the pod of the hook's Job runs. The function that it returns lets that pod succeed.
func (s *scene) heldHook() (letFinish func()) {
	s.T.Helper()
	var pods corev1.PodList
	s.Eventually("the hook's pod to run", func() error {
		err := s.Client.List(s.T.Context(), &pods, client.InNamespace(s.Namespace), client.HasLabels{batchv1.JobNameLabel})
		if err == nil && (len(pods.Items) == 0 || pods.Items[0].Status.Phase != corev1.PodRunning) {
			return errors.New("it does not")
		}
		return err
	})
	return func() {
		s.T.Helper()
		s.Edit("test", pods.Items[0].Name, &corev1.Pod{}, "metadata: {annotations: {"+cluster.BehaviourAnnotation+": null}}")
	}
}

// awaitEmpty waits until nothing is left of the namespace's releases, or of what the operators stored about them.
func (s *scene) awaitEmpty() {
	s.T.Helper()
	s.Eventually("the namespace to be empty", func() error {
		var left []string
		for _, obj := range s.objects("Secret", "Service", "PodDisruptionBudget", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ControllerRevision", "Pod") {
			_, ofHook := obj.GetLabels()[batchv1.JobNameLabel] // As with Helm, a hook's Job stays.
			ofPVC := slices.ContainsFunc(obj.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "PersistentVolumeClaim" })
			if !ofHook && !ofPVC {
				left = append(left, obj.GetKind()+"/"+obj.GetName())
			}
		}
		if len(left) > 0 {
			return errors.New("it has " + strings.Join(left, ", "))
		}
		return s.Absent(web, &corev1.ConfigMap{})
	})
}

// stillHas requires that pods, as uids gave them, exist yet. There may be others, such as a hook's.
func (s *scene) stillHas(pods map[string]types.UID) {
	s.T.Helper()
	now := s.uids("Pod")
	for name, uid := range pods {
		if now[name] != uid {
			s.T.Errorf("%s was replaced or deleted", name)
		}
	}
}
