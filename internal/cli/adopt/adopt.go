// Package adopt writes the ChartRelease that takes over a Helm release as it runs.
package adopt

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/cli/releasefile"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Request says what Helm's record does not.
type Request struct {
	Namespace, Name string
	// Repository is where the chart is kept. If it is empty, Catalog should have it.
	Repository     string
	Catalog        *source.Catalog
	ServiceAccount string
	// ValuesSecret names a Secret to hold the values in place of the spec.
	ValuesSecret string
}

// Objects returns the ChartRelease for helm, after the Secret with its values if one is asked for.
func (r Request) Objects(helm *helmstorage.Release) ([]runtime.Object, error) {
	release := &v1alpha1.ChartRelease{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.Name},
		Spec: v1alpha1.ChartReleaseSpec{
			Chart:   v1alpha1.ChartReference{Name: helm.Chart.Metadata.Name, Repository: r.Repository},
			Version: helm.ChartVersion(), ServiceAccountName: r.ServiceAccount, Adopt: v1alpha1.AdoptHelmRelease,
		},
	}
	if helm.Namespace != r.Namespace {
		release.Spec.Target = &v1alpha1.Target{Namespace: helm.Namespace}
	}
	if len(helm.Values) == 0 {
		return []runtime.Object{release}, nil
	}
	values, err := json.Marshal(helm.Values)
	if err != nil {
		return nil, fmt.Errorf("encoding the values: %w", err)
	}
	if r.ValuesSecret == "" {
		release.Spec.Values = &apiextensionsv1.JSON{Raw: values}
		return []runtime.Object{release}, nil
	}
	file, err := yaml.JSONToYAML(values)
	release.Spec.ValuesFrom = []v1alpha1.ValuesReference{{Kind: object.Secret.Kind, Name: r.ValuesSecret}}
	return []runtime.Object{&corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: object.Secret.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: r.ValuesSecret}, Data: map[string][]byte{"values.yaml": file},
	}, release}, err
}

// Warnings lists what could make the adoption fail or change something.
func (r Request) Warnings(helm *helmstorage.Release) (warnings []string) {
	chart := helm.Chart.Metadata
	if _, known := r.Catalog.Digest(chart.Name, chart.Version); !known && r.Repository == "" {
		warnings = append(warnings, fmt.Sprintf(
			"Helm does not record where %s %s came from: pass --repository, unless the operator's catalog has it", chart.Name, chart.Version))
	}
	if !helm.Deployed() {
		warnings = append(warnings, fmt.Sprintf("Helm's revision %d is %s: the operator will finish it as an upgrade", helm.Revision, helm.Info.Status))
	}
	hasSecrets := slices.ContainsFunc(helm.Objects(), func(ref object.Ref) bool { return ref.GroupKind() == object.Secret })
	if r.ValuesSecret == "" && releasefile.HasNull(helm.Values) {
		warnings = append(warnings, "the values have nulls, which kubectl apply drops: use kubectl create, or pass --values-secret")
	} else if r.ValuesSecret == "" && hasSecrets && len(helm.Values) > 0 {
		warnings = append(warnings, "the chart creates Secrets: if the values contain passwords, pass --values-secret to keep them out of the ChartRelease")
	}
	if r.ServiceAccount == "" && (helm.Namespace != r.Namespace || slices.ContainsFunc(helm.Objects(), r.isBeyondEdit)) {
		warnings = append(warnings, "the chart needs more than the edit role: unless the operator trusts this namespace, give it the ServiceAccount that `refit rbac` prints")
	}
	return warnings
}

func (r Request) isBeyondEdit(ref object.Ref) bool {
	return ref.GroupKind().Group == object.Role.Group || ref.GroupKind() == object.CRD || cmp.Or(ref.Namespace, r.Namespace) != r.Namespace
}
