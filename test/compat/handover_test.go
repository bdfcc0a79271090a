package compat

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/test/internal/harness"
)

// replicas is the chart's default, and also the number of nodes.
const replicas = 3

// version is a set of shop's values, and what they make of the workload.
type version struct {
	values, selector, image, port string
}

var (
	original = version{"", "app=web,component=master", "shop:1", "http"}
	// relabelled needs a temporary label and a Service that targets the port by number, and replaces each pod.
	relabelled = version{"component: primary, image: 'shop:2', port: api", "app=web,component=primary", "shop:2", "api"}
	// widened keeps the pod template, so no pod may restart.
	widened = version{"selectsComponent: false", "app=web", "shop:1", "http"}
)

// handover is an upgrade from original that the released operator begins.
type handover struct {
	kind string
	to   version
	stop harness.Limit
	// last is what the user wants by the time that the checkout's operator starts.
	last version
}

func handoverScenarios() (all []scenario) {
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		workload := strings.ToLower(kind) + "s/web"
		deleted := "DELETE " + workload
		for name, h := range map[string]handover{
			"recorded":           {kind, relabelled, harness.UpTo("POST", "PATCH web/status", "POST", "PATCH web/status"), relabelled},
			"deleted":            {kind, relabelled, harness.UpTo(deleted), relabelled},
			"one pod relabelled": {kind, relabelled, harness.UpTo(deleted, "PATCH pods/"), relabelled},
			"created":            {kind, relabelled, harness.UpTo(deleted, "PATCH "+workload), relabelled},
			"same pods":          {kind, widened, harness.UpTo(deleted), widened},
			"reverted":           {kind, relabelled, harness.UpTo(deleted, "PATCH pods/"), original},
		} {
			all = append(all, scenario{kind + " " + name, h.run})
		}
	}
	return all
}

func (h handover) spec(v version) string { return shop("kind: "+h.kind, v.values) }

func (h handover) run(s *scene) {
	s.Deploy(web, h.spec(original))
	floor := replicas - 1 // as in an ordinary rolling update
	if h.kind == "Deployment" {
		floor = replicas
	}
	keptEndpoints, newPods := s.KeepsEndpoints(web, replicas, floor), s.watchNewPods()
	generated, volumes := s.generated(web), s.uids("PersistentVolumeClaim")
	stopped := s.stopAt(h.stop)
	s.Release(web, h.spec(h.to))
	stopped()
	if harness.Get[v1alpha1.ChartRelease](s.Case, web).Status.Handover == nil {
		s.T.Fatal("the released operator did not stop in a handover")
	}
	s.Release(web, h.spec(h.last))

	s.takeOver()
	status := s.ReconciledBy(web, nextVersion).Status
	s.same("status.handover", (*v1alpha1.Handover)(nil), status.Handover)
	if h.last == h.to {
		s.historyIs(status.History, "Upgrade Deployed", "Install Superseded")
	}
	s.runs(h.kind, h.last)
	keptEndpoints()
	restarts := 0
	if h.last.image != original.image {
		restarts = replicas
	}
	created, writes := newPods(), s.writes()
	if len(created) != restarts || slices.ContainsFunc(writes, func(write string) bool { return strings.HasPrefix(write, "delete pods/") }) {
		s.T.Errorf("the upgrade calls for the %s to replace %d pods. The new pods are %q, and the operator wrote %q", h.kind, restarts, created, writes)
	}
	s.same("the generated values", generated, s.generated(web))
	s.same("the PVCs", volumes, s.uids("PersistentVolumeClaim"))
	s.Uninstall(web)
	s.awaitEmpty()
}

// runs requires the objects of a version, with no trace of the handover.
func (s *scene) runs(kind string, v version) {
	s.T.Helper()
	service := harness.Get[corev1.Service](s.Case, web)
	s.same("the Service's selector", v.selector, labels.FormatLabels(service.Spec.Selector))
	s.same("the Service's target port", v.port, service.Spec.Ports[0].TargetPort.String())
	s.same("the PDB's selector", v.selector, metav1.FormatLabelSelector(harness.Get[policyv1.PodDisruptionBudget](s.Case, web).Spec.Selector))

	owners := sets.New[types.UID]()
	for _, obj := range s.objects(kind, "ReplicaSet", "ControllerRevision", "Pod") {
		if obj.GetDeletionTimestamp() != nil && obj.GetKind() == "Pod" {
			continue
		}
		name, owner := obj.GetKind()+"/"+obj.GetName(), metav1.GetControllerOf(&obj)
		if obj.GetKind() != kind && (owner == nil || !owners.Has(owner.UID)) {
			s.T.Errorf("%s does not belong to the %s: its owner is %v", name, kind, owner)
		}
		owners.Insert(obj.GetUID())
		if marks := fmt.Sprint(obj.GetLabels(), obj.GetFinalizers()); strings.Contains(marks, "handover") || strings.Contains(marks, "refit.dev/hold") {
			s.T.Errorf("%s still has %s", name, marks)
		}
	}
	var pods corev1.PodList
	s.List(&pods)
	var images []string
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil {
			images = append(images, pod.Spec.Containers[0].Image)
		}
	}
	s.same("the pods' images", slices.Repeat([]string{v.image}, replicas), images)
}

// watchNewPods returns a function that describes the pods created since, even if they are gone again.
// Pods of one name and template count once: kwok deletes by name, so under load it may also delete a StatefulSet pod's replacement.
func (s *scene) watchNewPods() func() []string {
	s.T.Helper()
	var pods corev1.PodList
	s.List(&pods)
	from := &client.ListOptions{Namespace: s.Namespace, Raw: &metav1.ListOptions{ResourceVersion: pods.ResourceVersion}}
	changes, err := s.Client.Watch(s.T.Context(), &corev1.PodList{}, from)
	s.Must(err)
	var mu sync.Mutex
	created, seen := sets.New[string](), sets.New[types.UID]()
	for _, pod := range pods.Items {
		seen.Insert(pod.UID)
	}
	go func() {
		for change := range changes.ResultChan() {
			if pod, isPod := change.Object.(*corev1.Pod); isPod && change.Type == watch.Added {
				mu.Lock()
				seen.Insert(pod.UID)
				created.Insert(fmt.Sprint(pod.Name, " ", pod.Spec.Containers[0].Image, " ", pod.Labels[appsv1.ControllerRevisionHashLabelKey]))
				mu.Unlock()
			}
		}
	}()
	return func() (all []string) {
		s.T.Helper()
		now := slices.Collect(maps.Values(s.Pods()))
		s.Eventually("the watch of pods to catch up", func() error {
			mu.Lock()
			defer mu.Unlock()
			all = sets.List(created)
			if !seen.HasAll(now...) {
				return errors.New("it has not seen every pod")
			}
			return nil
		})
		return all
	}
}
