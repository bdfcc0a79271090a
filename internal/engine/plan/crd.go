package plan

import (
	"strings"

	"github.com/Masterminds/semver/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// annotationChart, on a CRD, is NAME/VERSION of the chart that last changed it.
// An older chart's schema would make the server drop newer fields.
const annotationChart = "refit.dev/chart"

// IntentOf returns one of the chart's objects as the release applies it.
func (g *Goal) IntentOf(obj manifest.Object) (*unstructured.Unstructured, error) {
	intent, err := obj.Intent(g.Owner)
	if err == nil && obj.Ref.GroupKind() == object.CRD {
		chart, _, _ := strings.Cut(obj.Template, "/")
		object.SetAnnotation(intent, annotationChart, chart+"/"+g.ChartVersion)
	}
	return intent, err
}

// screenCRD leaves a CRD that is newer than the chart's, and rejects a change that drops a stored version.
func screenCRD(current, intent *unstructured.Unstructured) (left string, rejection error) {
	live, err := object.As[apiextensionsv1.CustomResourceDefinition](current)
	if err != nil {
		return "", fault.Stalled(v1alpha1.ReasonObjectRefused, "%w", err)
	}
	next, err := object.As[apiextensionsv1.CustomResourceDefinition](intent)
	if err != nil {
		return "", fault.Stalled(v1alpha1.ReasonObjectRefused, "%w", err)
	}
	if upgrade.IsCRDDowngrade(live, next) || isOlder(next.Annotations[annotationChart], live.Annotations[annotationChart]) {
		return "it is left as it is, because the cluster's is newer than the chart's", nil
	}
	if err := upgrade.CheckStoredVersions(live, next); err != nil {
		return "", fault.Stalled(v1alpha1.ReasonObjectRefused, "%w", err)
	}
	return "", nil
}

// isOlder compares two values of annotationChart. The versions of different charts have no order.
func isOlder(chart, than string) bool {
	name, version, _ := strings.Cut(chart, "/")
	otherName, otherVersion, _ := strings.Cut(than, "/")
	a, errA := semver.NewVersion(version)
	b, errB := semver.NewVersion(otherVersion)
	return name == otherName && errA == nil && errB == nil && a.LessThan(b)
}

// DefinedKinds returns the kinds that the CRDs among objects serve.
func DefinedKinds(objects []manifest.Object) (map[schema.GroupVersionKind]kube.Resource, error) {
	defined := map[schema.GroupVersionKind]kube.Resource{}
	for _, obj := range objects {
		if obj.Ref.GroupKind() != object.CRD {
			continue
		}
		crd, err := obj.Decode()
		if err != nil {
			return nil, err
		}
		text := func(path string) string { return fields.ParsePointer(path).Text(crd.Object) }
		for _, name := range fields.ParsePointer("/spec/versions/*/name").Expand(crd.Object) {
			version := schema.GroupVersion{Group: text("/spec/group"), Version: name.Text(crd.Object)}
			defined[version.WithKind(text("/spec/names/kind"))] = kube.Resource{
				GroupVersionResource: version.WithResource(text("/spec/names/plural")), Namespaced: text("/spec/scope") == "Namespaced",
			}
		}
	}
	return defined, nil
}
