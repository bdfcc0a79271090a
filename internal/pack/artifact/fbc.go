package artifact

import (
	"fmt"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The documents of a file-based catalog. They are declared here because their
// home, operator-registry, would bring a container runtime's dependencies.

type packageDocument struct {
	Schema         string                  `json:"schema"`
	Name           string                  `json:"name"`
	DefaultChannel string                  `json:"defaultChannel"`
	Description    string                  `json:"description,omitempty"`
	Icon           *operatorsv1alpha1.Icon `json:"icon,omitempty"`
}

type channelDocument struct {
	Schema  string         `json:"schema"`
	Package string         `json:"package"`
	Name    string         `json:"name"`
	Entries []channelEntry `json:"entries"`
}

type channelEntry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

type bundleDocument struct {
	Schema        string                           `json:"schema"`
	Package       string                           `json:"package"`
	Name          string                           `json:"name"`
	Image         string                           `json:"image"`
	Properties    []property                       `json:"properties"`
	RelatedImages []operatorsv1alpha1.RelatedImage `json:"relatedImages,omitempty"`
}

type property struct {
	Type  string        `json:"type"`
	Value propertyValue `json:"value"`
}

// propertyValue has the fields of olm.package, olm.gvk and olm.bundle.object.
type propertyValue struct {
	PackageName string `json:"packageName,omitempty"`
	Group       string `json:"group,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Version     string `json:"version,omitempty"`
	Data        []byte `json:"data,omitempty"`
}

const objectProperty = "olm.bundle.object"

func (b *Bundle) packageDocument(defaultChannel string) packageDocument {
	doc := packageDocument{Schema: "olm.package", Name: b.packageName(), DefaultChannel: defaultChannel, Description: b.csv.Annotations["description"]}
	if icons := b.csv.Spec.Icon; len(icons) > 0 {
		doc.Icon = &icons[0]
	}
	return doc
}

// document includes the bundle's objects. They let OLM install it without an
// image, and they record the CRDs that later releases must stay compatible with.
func (b *Bundle) document(image string) bundleDocument {
	doc := bundleDocument{Schema: "olm.bundle", Package: b.packageName(), Name: b.csv.Name, Image: image}
	doc.Properties = []property{{"olm.package", propertyValue{PackageName: doc.Package, Version: b.version().String()}}}
	for _, owned := range b.csv.Spec.CustomResourceDefinitions.Owned {
		if crd, ok := b.crds[owned.Name]; ok {
			doc.Properties = append(doc.Properties, property{"olm.gvk", propertyValue{Group: crd.Spec.Group, Kind: owned.Kind, Version: owned.Version}})
		}
	}
	for _, object := range b.objects {
		doc.Properties = append(doc.Properties, property{objectProperty, propertyValue{Data: object}})
	}
	if image != "" {
		doc.RelatedImages = []operatorsv1alpha1.RelatedImage{{Image: image}}
	}
	doc.RelatedImages = append(doc.RelatedImages, b.csv.Spec.RelatedImages...)
	return doc
}

func (d *bundleDocument) manifests() (*manifests, error) {
	m := &manifests{}
	for _, p := range d.Properties {
		if p.Type != objectProperty {
			continue
		}
		if err := m.add(p.Value.Data); err != nil {
			return nil, err
		}
	}
	if m.csv == nil {
		return nil, fmt.Errorf("no %s property holds a %s", objectProperty, operatorsv1alpha1.ClusterServiceVersionKind)
	}
	return m, nil
}

// isName is true of what Kubernetes accepts as a name, which is also safe in a path.
func isName(s string) bool { return len(validation.IsDNS1123Subdomain(s)) == 0 }
