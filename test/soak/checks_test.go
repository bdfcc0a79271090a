package soak

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
)

// allReady creates those of releases that are missing, and returns an error for each that is not Ready.
func (s *soak) allReady(releases []*release) error {
	var list v1alpha1.ChartReleaseList
	if err := s.Client.List(s.T.Context(), &list); err != nil {
		return err
	}
	var errs []error
	for _, r := range releases {
		i := slices.IndexFunc(list.Items, func(live v1alpha1.ChartRelease) bool { return live.Namespace == r.namespace && live.Name == r.name })
		if i < 0 {
			errs = append(errs, fmt.Errorf("%s is missing", r.name), s.submit(r))
			continue
		}
		live := list.Items[i]
		ready := meta.FindStatusCondition(live.Status.Conditions, v1alpha1.ConditionReady)
		if ready == nil || ready.Status != metav1.ConditionTrue || ready.ObservedGeneration != live.Generation || live.DeletionTimestamp != nil {
			errs = append(errs, fmt.Errorf("%s/%s, generation %d, has %+v", r.namespace, r.name, live.Generation, ready))
		}
	}
	return errors.Join(errs...)
}

// comparedKinds are those that a release, or a handover, could leave behind. PVCs are meant to stay.
var comparedKinds = map[string]string{
	"ConfigMap": "v1", "Secret": "v1", "Service": "v1", "Pod": "v1", "Job": "batch/v1",
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1", "ControllerRevision": "apps/v1",
}

// content describes the objects of some namespaces, without what differs between any two installs.
type content map[string]map[string]any

// contents returns the content of the tenants' namespaces, and of those with the fresh installs.
func (s *soak) contents() (soaked, fresh content, err error) {
	soaked, fresh = content{}, content{}
	for kind, apiVersion := range comparedKinds {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(apiVersion)
		list.SetKind(kind + "List")
		if err := s.Client.List(s.T.Context(), list); err != nil {
			return nil, nil, err
		}
		for _, obj := range list.Items {
			if strings.HasPrefix(obj.GetNamespace(), "tenant-") {
				soaked.add(&obj)
			} else if strings.HasPrefix(obj.GetNamespace(), freshPrefix) {
				fresh.add(&obj)
			}
		}
	}
	return soaked, fresh, nil
}

func (c content) add(obj *unstructured.Unstructured) {
	name, labels, annotations := obj.GetName(), obj.GetLabels(), obj.GetAnnotations()
	controller := metav1.GetControllerOf(obj)
	switch kind := obj.GetKind(); {
	case strings.HasPrefix(name, foreignPrefix), obj.Object["type"] == revision.SecretType, obj.Object["type"] == revision.KeptSecretType:
		return
	case controller != nil && (kind == "ReplicaSet" || kind == "ControllerRevision"):
		return // A workload's history. Its pods are compared.
	case controller != nil && kind == "Pod":
		// Pods have random names, so they are numbered. Their labels and annotations tell their template.
		for number := 0; number == 0 || c[kind+" "+name] != nil; number++ {
			name = fmt.Sprint(labels["app"], " of a ", controller.Kind, " ", number)
		}
		for _, label := range []string{"pod-template-hash", "pod-template-generation", "controller-revision-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"} {
			delete(labels, label)
		}
		delete(obj.Object, "spec")
	case kind == "Secret":
		delete(obj.Object, "data")
	}
	for _, annotation := range []string{object.AnnotationIntent, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"} {
		delete(annotations, annotation)
	}
	if owner, marked := annotations[v1alpha1.AnnotationOwner]; marked {
		annotations[v1alpha1.AnnotationOwner] = strings.Replace(owner, freshPrefix, "", 1)
	}
	unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
	unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
	c[obj.GetKind()+" "+name] = map[string]any{
		"labels": labels, "annotations": annotations, "finalizers": obj.GetFinalizers(), "spec": obj.Object["spec"], "data": obj.Object["data"],
	}
}

func (s *soak) equalsFreshInstall() error {
	soaked, fresh, err := s.contents()
	if err != nil {
		return err
	}
	if len(fresh) < 4*len(s.releases) {
		return fmt.Errorf("the fresh installs have only %d objects", len(fresh))
	}
	var errs []error
	for name := range soaked {
		if fresh[name] == nil {
			errs = append(errs, fmt.Errorf("%s is left over: %v", name, soaked[name]["labels"]))
		}
	}
	for name := range fresh {
		if diff := cmp.Diff(fresh[name], soaked[name]); diff != "" {
			errs = append(errs, fmt.Errorf("%s differs (-fresh +soaked):\n%s", name, diff))
		}
	}
	return errors.Join(errs...)
}

// recordsMatchStatus returns an error unless the revision Secrets are those that the releases' histories name.
func (s *soak) recordsMatchStatus() error {
	var releases v1alpha1.ChartReleaseList
	var secrets corev1.SecretList
	if err := errors.Join(s.Client.List(s.T.Context(), &releases), s.Client.List(s.T.Context(), &secrets, client.MatchingFields{"type": revision.SecretType})); err != nil {
		return err
	}
	named, stored := map[string]bool{}, map[string]bool{}
	for _, live := range releases.Items {
		for _, record := range live.Status.History {
			named[record.Secret] = true
		}
	}
	for _, secret := range secrets.Items {
		stored[secret.Name] = true
	}
	var errs []error
	for name := range stored {
		if !named[name] {
			errs = append(errs, fmt.Errorf("no status names the Secret %s", name))
		}
	}
	for name := range named {
		if !stored[name] {
			errs = append(errs, fmt.Errorf("the Secret %s is gone", name))
		}
	}
	return errors.Join(errs...)
}

// plantForeign gives each release a neighbour that is not its own, although it bears its marks.
func (s *soak) plantForeign() {
	for _, r := range s.releases {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: foreignPrefix + r.name, Labels: map[string]string{"app": r.name}}}
		object.Owner{Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.ChartReleaseKind, Namespace: r.namespace, Name: r.name}.Mark(configMap)
		s.Must(s.Client.Create(s.T.Context(), configMap))
		s.foreign = append(s.foreign, configMap)
	}
}

func (s *soak) checkForeign() {
	for _, planted := range s.foreign {
		var live corev1.ConfigMap
		s.Must(s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(planted), &live))
		if live.ResourceVersion != planted.ResourceVersion {
			s.T.Errorf("the foreign ConfigMap %s was written", planted.Name)
		}
	}
}

// witness remembers every password and PVC that has ever existed.
type witness struct {
	mu        sync.Mutex
	passwords map[string]map[string]bool
	claims    map[types.UID]string
}

func (s *soak) startWitness() *witness {
	w := &witness{passwords: map[string]map[string]bool{}, claims: map[types.UID]string{}}
	core, err := kubernetes.NewForConfig(s.Config)
	s.Must(err)
	for resource, kind := range map[string]client.Object{"secrets": &corev1.Secret{}, "persistentvolumeclaims": &corev1.PersistentVolumeClaim{}} {
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(core.CoreV1().RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
			ObjectType:    kind,
			Handler:       cache.ResourceEventHandlerFuncs{AddFunc: w.see, UpdateFunc: func(_, obj any) { w.see(obj) }},
		})
		go informer.RunWithContext(s.T.Context())
	}
	return w
}

func (w *witness) see(obj any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch obj := obj.(type) {
	case *corev1.PersistentVolumeClaim:
		w.claims[obj.UID] = obj.Namespace + "/" + obj.Name
	case *corev1.Secret:
		if life := obj.Labels["life"]; life != "" {
			key := obj.Namespace + "/" + obj.Name + " in its life " + life
			if w.passwords[key] == nil {
				w.passwords[key] = map[string]bool{}
			}
			w.passwords[key][string(obj.Data["password"])] = true
		}
	}
}

func (w *witness) check(s *soak) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.passwords) < len(s.releases) || len(w.claims) == 0 {
		s.T.Errorf("only %d passwords and %d claims were seen", len(w.passwords), len(w.claims))
	}
	for key, passwords := range w.passwords {
		if len(passwords) != 1 {
			s.T.Errorf("%s had %d passwords", key, len(passwords))
		}
	}
	s.T.Logf("%d PVCs and %d passwords were seen", len(w.claims), len(w.passwords))
	var claims corev1.PersistentVolumeClaimList
	s.Must(s.Client.List(s.T.Context(), &claims))
	gone := maps.Clone(w.claims)
	for _, claim := range claims.Items {
		if claim.DeletionTimestamp == nil {
			delete(gone, claim.UID)
		}
	}
	if len(gone) > 0 {
		s.T.Errorf("claims are gone: %v", gone)
	}
}
