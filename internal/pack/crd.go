package pack

import (
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/pkg/render"
)

type definition = apiextensionsv1.CustomResourceDefinition

// newCRD defines a kind whose spec takes the values of every one of charts. released may be nil.
func newCRD(api API, charts []*render.Chart, released *definition) *definition {
	spec := specSchema(charts[0].Schema())
	for _, chart := range charts[1:] {
		spec = widen(spec, specSchema(chart.Schema()))
	}
	if released != nil && len(released.Spec.Versions) > 0 && released.Spec.Versions[0].Schema != nil {
		spec = keepFields(released.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"], spec)
	}
	if api.OpenSchema {
		spec = props{Type: "object", XPreserveUnknownFields: new(true)}
	}
	spec.Nullable, spec.Description = false, fmt.Sprintf("The values of the chart %s. What is left out has the chart's default.", charts[0].Name())
	return &definition{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: api.crdName()},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: api.Group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: api.Kind, ListKind: api.Kind + "List", Plural: api.Plural, Singular: strings.ToLower(api.Kind)},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: api.Version, Served: true, Storage: true,
				Subresources:             &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				AdditionalPrinterColumns: columns,
				Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &props{
					Type: "object", Description: fmt.Sprintf("A release of the chart %s.", charts[0].Name()),
					Properties: map[string]props{
						"apiVersion": {Type: "string"}, "kind": {Type: "string"},
						// A resource's name is that of its release.
						"metadata": {Type: "object", Properties: map[string]props{"name": {Type: "string", MaxLength: new(int64(helmstorage.MaxReleaseName))}}},
						"spec":     spec,
						// Open, so that a newer Refit in the base image needs no new schema.
						"status": {Type: "object", Description: "What is deployed, and whether it is ready.", XPreserveUnknownFields: new(true)},
					},
				}},
			}},
		},
	}
}

var columns = []apiextensionsv1.CustomResourceColumnDefinition{
	{Name: "Version", Type: "string", JSONPath: ".status.observedState.version"},
	{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`},
	{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`},
	{Name: "Reconciled", Type: "string", JSONPath: ".status.reconciledVersion"},
	{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"},
}
