package handover

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/plan"
	"github.com/refit-operator/refit/test/internal/cluster"
	"github.com/refit-operator/refit/test/internal/harness"
)

const release = "rel"

// charts has one chart, which renders the manifest in its values.
var charts = []fs.FS{harness.Chart("verbatim", "1.0.0", "{{ .Values.manifest }}")}

// scene is a namespace with an operator and one release.
type scene struct {
	*harness.Case
	operator *harness.Operator
}

func begin(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	return newScene(t, harness.Setup{})
}

func newScene(t *testing.T, setup harness.Setup) *scene {
	t.Helper()
	s := &scene{Case: env.Case(t)}
	if patience, err := time.ParseDuration(os.Getenv("REFIT_PATIENCE")); err == nil {
		s.Patience = patience
	}
	s.restart(setup)
	return s
}

func (s *scene) restart(setup harness.Setup) {
	if s.operator != nil {
		s.operator.Stop()
	}
	setup.Charts = charts
	s.operator = s.Start(setup)
}

// specFor returns the release's spec for a manifest, with further entries.
func specFor(manifest string, entries ...string) string {
	return strings.Join(append(entries, "chart: {name: verbatim}", "values: {manifest: "+asJSON(manifest)+"}"), ", ")
}

func (s *scene) install(manifest string, entries ...string) {
	s.T.Helper()
	s.Deploy(release, specFor(manifest, entries...))
}

// request changes the release and does not wait.
func (s *scene) request(manifest string, entries ...string) {
	s.T.Helper()
	s.Release(release, specFor(manifest, entries...))
}

// beginUpgrade plans a manifest and asks for it. The function that it returns waits for the release, and
// requires that `refit plan` listed just what was done, and that nothing is left over.
func (s *scene) beginUpgrade(manifest string, entries ...string) (finish func()) {
	s.T.Helper()
	asPlanned := s.AsPlanned(release, specFor(manifest, entries...), charts...)
	s.request(manifest, entries...)
	return func() {
		s.T.Helper()
		s.settled()
		asPlanned()
	}
}

// upgrade is beginUpgrade, carried to its end.
func (s *scene) upgrade(manifest string, entries ...string) {
	s.T.Helper()
	s.beginUpgrade(manifest, entries...)()
}

// serving installs a manifest. The function that it returns requires that ever
// since, the Service had floor ready endpoints and the selecting objects covered every pod.
func (s *scene) serving(manifest string, ready, floor int) (kept func() *timeline) {
	s.T.Helper()
	s.install(manifest)
	keptEndpoints, past := s.KeepsEndpoints("web", ready, floor), s.record()
	return func() *timeline {
		s.T.Helper()
		keptEndpoints()
		past.always("the selecting objects cover every pod", moment.covered)
		return past
	}
}

// carry takes a workload through a change, and requires that it served throughout, as `refit plan` said it would, and was recreated once.
func (s *scene) carry(c change, floor int) *timeline {
	s.T.Helper()
	kept := s.serving(c.from.manifest(), replicas, floor)
	if !slices.ContainsFunc(s.Plan(release, specFor(c.to.manifest()), charts...).Changes, func(planned plan.Change) bool {
		return planned.Kind == c.to.kind && planned.Recreate != nil && len(planned.Recreate.ForcedBy) > 0 && *planned.Recreate.PodsStayUp
	}) {
		s.T.Error("the plan does not say what forces the recreate, and that the pods stay up")
	}
	since := time.Now()
	s.upgrade(c.to.manifest())
	s.runs(c.to)
	s.deletedOnce(since, c.to.kind)
	return kept()
}

// rejects requires that a manifest stalls the release before any write, as `refit plan` foretold.
func (s *scene) rejects(spec, reason string, parts ...string) {
	s.T.Helper()
	if rejection := s.Plan(release, spec, charts...).Refusal; rejection == nil || rejection.Reason != reason {
		s.T.Errorf("the plan's rejection is %+v, and not %s", rejection, reason)
	}
	since := time.Now()
	s.Release(release, spec)
	s.Stalled(release, reason, parts...)
	s.Must(harness.None(s.ChildWrites(since)))
}

// settled waits for the release. By the time it is ready, no trace of a handover may remain.
func (s *scene) settled() {
	s.T.Helper()
	if handover := s.Ready(release).Status.Handover; handover != nil {
		s.T.Errorf("the release is ready, but its status has the handover %+v", handover)
	}
	s.Must(s.leftovers())
	s.Eventually("the journal to be removed", func() error {
		var secrets corev1.SecretList
		s.List(&secrets)
		for _, secret := range secrets.Items {
			if strings.Contains(secret.Name, ".handover") {
				return errors.New(secret.Name + " exists")
			}
		}
		return nil
	})
}

// leftovers finds temporary labels, and dependents that lack a living owner.
func (s *scene) leftovers() error {
	var found []error
	living := map[types.UID]bool{}
	for _, obj := range s.objects(deployment, statefulSet, daemonSet, "Job", "ReplicaSet", "ControllerRevision", "Pod", "Service", "PodDisruptionBudget", "NetworkPolicy") {
		living[obj.GetUID()] = true
		if text := asJSON([]any{obj.GetLabels(), obj.Object["spec"]}); strings.Contains(text, "refit.dev/handover") || strings.Contains(text, "handover.refit.dev") {
			found = append(found, fmt.Errorf("%s %s has a temporary label: %s", obj.GetKind(), obj.GetName(), text))
		}
		if strings.HasPrefix(obj.GetName(), "refit-overlap-") {
			found = append(found, fmt.Errorf("the temporary %s %s remains", obj.GetKind(), obj.GetName()))
		}
		dependent := slices.Contains([]string{"ReplicaSet", "ControllerRevision", "Pod"}, obj.GetKind())
		_, ofJob := obj.GetLabels()["job-name"]
		if owner := metav1.GetControllerOf(&obj); dependent && !ofJob && !isStranger(&obj) && (owner == nil || !living[owner.UID]) {
			found = append(found, fmt.Errorf("%s %s is left without an owner", obj.GetKind(), obj.GetName()))
		}
	}
	return errors.Join(found...)
}

// isStranger reports whether a test, and not the release, made obj.
func isStranger(obj metav1.Object) bool { return strings.Contains(obj.GetName(), "stranger") }

var apiVersions = map[string]string{
	deployment: "apps/v1", statefulSet: "apps/v1", daemonSet: "apps/v1", "ReplicaSet": "apps/v1", "ControllerRevision": "apps/v1",
	"Job": "batch/v1", "HorizontalPodAutoscaler": "autoscaling/v2", "Ingress": "networking.k8s.io/v1", "PodDisruptionBudget": "policy/v1", "NetworkPolicy": "networking.k8s.io/v1",
	"RoleBinding": "rbac.authorization.k8s.io/v1", "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
	"StorageClass": "storage.k8s.io/v1", "PriorityClass": "scheduling.k8s.io/v1", "CustomResourceDefinition": "apiextensions.k8s.io/v1",
}

func blank(kind string) *unstructured.Unstructured {
	apiVersion, grouped := apiVersions[kind]
	if !grouped {
		apiVersion = "v1"
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind}}
}

func (s *scene) objects(kinds ...string) (all []unstructured.Unstructured) {
	s.T.Helper()
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{Object: blank(kind).Object}
		s.List(list)
		all = append(all, list.Items...)
	}
	return all
}

func (s *scene) object(kind, name string) *unstructured.Unstructured {
	s.T.Helper()
	obj := blank(kind)
	s.Must(s.Read(name, obj))
	return obj
}

func (s *scene) uids(kind string) map[string]types.UID {
	s.T.Helper()
	uids := map[string]types.UID{}
	for _, obj := range s.objects(kind) {
		uids[obj.GetName()] = obj.GetUID()
	}
	return uids
}

// keeps returns a function which requires that the namespace still has the same objects of a kind.
func (s *scene) keeps(kind string) func() {
	before := s.uids(kind)
	return func() {
		s.T.Helper()
		if after := s.uids(kind); len(before) == 0 || !maps.Equal(before, after) {
			s.T.Errorf("the objects of kind %s were %v and are %v", kind, before, after)
		}
	}
}

func (s *scene) podsOf(name string) []corev1.Pod {
	s.T.Helper()
	var pods corev1.PodList
	s.List(&pods)
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !strings.HasPrefix(pod.Name, name+"-") || isStranger(&pod) })
}

// runs requires that all the pods of a workload are ready, and made from a.
func (s *scene) runs(a app) {
	s.T.Helper()
	a = a.withDefaults()
	pods := s.podsOf(a.name)
	if len(pods) != replicas {
		s.T.Errorf("%s has %d pods", a.name, len(pods))
	}
	for _, pod := range pods {
		if main := pod.Spec.Containers[0]; main.Image != a.image || main.Ports[0].Name != a.portName || !isReady(&pod) {
			s.T.Errorf("pod %s runs %s with the port %s, ready: %t", pod.Name, main.Image, main.Ports[0].Name, isReady(&pod))
		}
	}
}

// hasNoHistory requires that the one workload has only its current ReplicaSet or revision.
func (s *scene) hasNoHistory() {
	s.T.Helper()
	var sets appsv1.ReplicaSetList
	var revisions appsv1.ControllerRevisionList
	s.List(&sets)
	if s.List(&revisions); len(sets.Items)+len(revisions.Items) != 1 {
		s.T.Errorf("there are %d ReplicaSets and %d ControllerRevisions", len(sets.Items), len(revisions.Items))
	}
}

func (s *scene) deletedOnce(since time.Time, kind string) {
	s.T.Helper()
	deletes := slices.DeleteFunc(s.ChildWrites(since), func(request cluster.AuditEvent) bool {
		return request.Verb != "delete" || request.Code >= 300 || !strings.HasPrefix(request.Resource, strings.ToLower(kind)) || strings.HasPrefix(request.Name, "refit.")
	})
	if len(deletes) != 1 {
		s.T.Errorf("one %s was to be deleted: %v", kind, harness.None(deletes))
	}
}

// awaits waits until the release says that it is at work, and on what.
func (s *scene) awaits(parts ...string) *v1alpha1.ChartRelease {
	s.T.Helper()
	return s.Condition(release, v1alpha1.ConditionReady, v1alpha1.ReasonProgressing, parts...)
}

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && podutils.IsPodReady(pod)
}
