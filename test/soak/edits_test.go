package soak

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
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
	// Life counts uninstalls. Only they may change the password.
	Life int `json:"life"`
}

var (
	versions  = []string{"1.0.0", "1.1.0"}
	selectors = []string{"short", "blue", "green"}
	hooks     = []string{"", "", "", "pre", "post"}
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func newRelease(random *rand.Rand, number int) *release {
	return &release{
		namespace: fmt.Sprintf("tenant-%d", number%tenants), name: fmt.Sprintf("r%02d", number), version: pick(random, versions...),
		values: values{
			Kind: pick(random, "Deployment", "Deployment", "StatefulSet", "DaemonSet"), Replicas: 1, Selector: pick(random, selectors...),
			Extras: random.IntN(3), Claim: random.IntN(5) == 0, Hook: pick(random, hooks...),
		},
	}
}

func (r *release) resource() *v1alpha1.ChartRelease {
	raw, _ := json.Marshal(r.values) // Texts and numbers always encode.
	return &v1alpha1.ChartRelease{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name},
		Spec:       v1alpha1.ChartReleaseSpec{Chart: v1alpha1.ChartReference{Name: "app"}, Version: r.version, Values: &apiextensionsv1.JSON{Raw: raw}},
	}
}

// edit makes one random change to a release, or to one of its objects.
func (s *soak) edit(r *release) {
	before := *r
	switch v := &r.values; s.random.IntN(12) {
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
		v.Life++
		s.remove(r, r.resource())
	case 10:
		child := &unstructured.Unstructured{}
		child.SetAPIVersion("v1")
		if child.SetKind(pick(s.random, "Secret", "ConfigMap", "Service", v.Kind)); child.GetKind() == v.Kind {
			child.SetAPIVersion("apps/v1")
		}
		s.remove(r, child)
	case 11:
		s.vandalize(r)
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

func (s *soak) remove(r *release, obj client.Object) {
	obj.SetNamespace(r.namespace)
	obj.SetName(r.name)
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
