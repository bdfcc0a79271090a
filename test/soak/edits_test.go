package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// release is what its user last asked for.
type release struct {
	namespace, name, version string
	values                   values
}

// values are those of the chart in testdata.
type values struct {
	Kind     string `json:"kind"`
	Replicas int    `json:"replicas"`
	Selector string `json:"selector"`
	Message  string `json:"message"`
	Extras   int    `json:"extras"`
	Claim    bool   `json:"claim"`
	Hook     string `json:"hook"`
	// Part ends the workload's name, and Dropped leaves the workload out.
	Part    string `json:"part"`
	Dropped bool   `json:"dropped"`
	// Retention is a StatefulSet's policy for its PVCs, both when it is deleted and when it is scaled.
	Retention string `json:"retention"`
	// Life counts the uninstalls that left no PVC. Only they may change the password.
	Life int `json:"life"`
}

var (
	versions  = []string{"1.0.0", "1.1.0"}
	selectors = []string{"short", "blue", "green"}
	parts     = []string{"a", "b"}
	hooks     = []string{"", "", "", "pre", "post"}
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newRelease(random *rand.Rand, number int) *release {
	return &release{
		namespace: fmt.Sprintf("tenant-%d", number%tenants), name: fmt.Sprintf("r%02d", number), version: pick(random, versions...),
		values: values{
			Kind: pick(random, "Deployment", "Deployment", "StatefulSet", "StatefulSet", "DaemonSet"), Replicas: 1, Selector: pick(random, selectors...),
			Extras: random.IntN(3), Claim: random.IntN(5) == 0, Hook: pick(random, hooks...), Part: parts[0], Retention: pick(random, "Retain", "Delete"),
		},
	}
}

func (r *release) resource() *v1alpha1.ChartRelease {
	raw, _ := json.Marshal(r.values) // Texts and numbers always encode.
	resource := &v1alpha1.ChartRelease{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name},
		Spec:       v1alpha1.ChartReleaseSpec{Chart: v1alpha1.ChartReference{Name: "app"}, Version: r.version, Values: &apiextensionsv1.JSON{Raw: raw}},
	}
	for _, part := range parts { // A renamed StatefulSet may start on empty volumes. That is no consent to delete the old ones.
		resource.Spec.Recreate.Allow = append(resource.Spec.Recreate.Allow, v1alpha1.Consent{Kind: "StatefulSet", Name: r.name + "-" + part})
	}
	return resource
}

// edit makes one random change to a release, or to one of its objects.
func (s *soak) edit(r *release) {
	before := *r
	switch v := &r.values; s.random.IntN(16) {
	case 0, 1:
		v.Message = fmt.Sprint("message ", s.edits)
	case 2, 3:
		v.Selector = pick(s.random, selectors...)
	case 4:
		r.version = pick(s.random, versions...)
	case 5:
		v.Replicas = 3 - v.Replicas
	case 6:
		v.Extras = s.random.IntN(4)
	case 7:
		v.Claim = !v.Claim
	case 8:
		v.Hook = pick(s.random, hooks...)
	case 9:
		s.uninstall(r)
	case 10:
		s.removeChild(r)
	case 11:
		s.vandalize(r)
	case 12:
		v.Part = pick(s.random, parts...)
	case 13:
		v.Dropped = !v.Dropped
	case 14, 15:
		s.restore(r)
	}
	s.edits++
	s.note(r, "%s %+v", r.version, r.values)
	if *r != before {
		s.Eventually("an edit of "+r.name, func() error {
			if err := s.submit(r); !errors.Is(err, errUninstalling) {
				return err
			}
			return nil // It is made anew when the round settles.
		})
	}
}

func (s *soak) uninstall(r *release) {
	var pvcs corev1.PersistentVolumeClaimList
	s.Eventually("the PVCs of "+r.name, func() error { return s.Client.List(s.T.Context(), &pvcs, client.InNamespace(r.namespace)) })
	if slices.ContainsFunc(pvcs.Items, func(pvc corev1.PersistentVolumeClaim) bool { return strings.Contains(pvc.Name, r.name) }) {
		s.reinstalls++
	} else {
		r.values.Life++
	}
	s.remove(r, r.resource())
}

// removeChild spares a StatefulSet. Its PVCs would be deleted with it, or be left with nothing that says whose they are.
func (s *soak) removeChild(r *release) {
	child := &unstructured.Unstructured{}
	child.SetAPIVersion("v1")
	child.SetKind(pick(s.random, "Secret", "ConfigMap", "Service", r.values.Kind))
	child.SetName(r.name)
	if child.GetKind() == r.values.Kind {
		child.SetAPIVersion("apps/v1")
		child.SetName(r.name + "-" + r.values.Part)
	}
	if child.GetKind() != "StatefulSet" {
		s.remove(r, child)
	}
}

// restore replaces the ChartRelease and its Secrets by their exports, whatever the operator is in the middle of.
func (s *soak) restore(r *release) {
	var backup []unstructured.Unstructured
	for _, kind := range []schema.GroupVersionKind{corev1.SchemeGroupVersion.WithKind("Secret"), v1alpha1.GroupVersion.WithKind(v1alpha1.ChartReleaseKind)} {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind)
		s.Eventually("a backup of "+r.name, func() error { return s.Client.List(s.T.Context(), list, client.InNamespace(r.namespace)) })
		backup = append(backup, slices.DeleteFunc(list.Items, func(obj unstructured.Unstructured) bool {
			return (obj.GetName() != r.name && object.OwnerOf(&obj).Name != r.name) || obj.GetDeletionTimestamp() != nil
		})...)
	}
	if slices.ContainsFunc(backup, func(obj unstructured.Unstructured) bool { return obj.GetKind() == v1alpha1.ChartReleaseKind }) {
		s.note(r, "restore")
		s.Restore(backup)
		s.restores++
	}
}

func (s *soak) remove(r *release, obj client.Object) {
	obj.SetNamespace(r.namespace)
	s.note(r, "delete %T %s", obj, obj.GetObjectKind().GroupVersionKind().Kind)
	s.Eventually("a deletion in "+r.name, func() error {
		return client.IgnoreNotFound(s.Client.Delete(s.T.Context(), obj, client.PropagationPolicy(metav1.DeletePropagationBackground)))
	})
}

func (s *soak) vandalize(r *release) {
	s.note(r, "change the ConfigMap")
	s.Eventually("a change to the ConfigMap of "+r.name, func() error {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name}}
		return client.IgnoreNotFound(s.Client.Patch(s.T.Context(), configMap, client.RawPatch(types.MergePatchType, []byte(`{"data":{"message":"drift"}}`))))
	})
}

var errUninstalling = errors.New("the release is being uninstalled")

// submit creates or changes the ChartRelease.
func (s *soak) submit(r *release) error {
	wanted, live := r.resource(), &v1alpha1.ChartRelease{}
	switch err := s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(wanted), live); {
	case apierrors.IsNotFound(err):
		return s.Client.Create(s.T.Context(), wanted)
	case err != nil:
		return err
	case live.DeletionTimestamp != nil:
		return errUninstalling
	}
	patch := client.MergeFrom(live.DeepCopy())
	live.Spec.Version, live.Spec.Values = wanted.Spec.Version, wanted.Spec.Values
	return s.Client.Patch(s.T.Context(), live, patch)
}
