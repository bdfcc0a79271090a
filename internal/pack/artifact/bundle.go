package artifact

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/Masterminds/semver/v3"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

const (
	annotationsFile          = "metadata/annotations.yaml"
	packageAnnotation        = "operators.operatorframework.io.bundle.package.v1"
	defaultChannelAnnotation = "operators.operatorframework.io.bundle.channel.default.v1"
)

// Bundle is one release of an operator, in OLM's registry+v1 format.
type Bundle struct {
	files       Files
	annotations map[string]string
	manifests
}

// manifests are the objects of a bundle.
type manifests struct {
	objects []json.RawMessage
	csv     *operatorsv1alpha1.ClusterServiceVersion
	crds    map[string]*apiextensionsv1.CustomResourceDefinition
}

// LoadBundle reads the tree that holds a bundle's manifests and metadata directories.
func LoadBundle(tree fs.FS) (*Bundle, error) {
	files, err := ReadTree(tree, "")
	if err != nil {
		return nil, fmt.Errorf("reading the bundle: %w", err)
	}
	var metadata struct {
		Annotations map[string]string `json:"annotations"`
	}
	if err := yaml.Unmarshal(files[annotationsFile].Data, &metadata); err != nil {
		return nil, fmt.Errorf("the bundle's %s: %w", annotationsFile, err)
	}
	if pkg := metadata.Annotations[packageAnnotation]; !isName(pkg) {
		return nil, fmt.Errorf("the bundle's %s must set %s to a DNS name, not %q", annotationsFile, packageAnnotation, pkg)
	}
	b := &Bundle{files: files, annotations: metadata.Annotations}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if path.Dir(name) != "manifests" {
			continue
		}
		if err := b.add(files[name].Data); err != nil {
			return nil, fmt.Errorf("the bundle's %s: %w", name, err)
		}
	}
	if b.csv == nil {
		return nil, fmt.Errorf("the bundle's manifests directory has no %s", operatorsv1alpha1.ClusterServiceVersionKind)
	}
	return b, nil
}

// Image holds the bundle, labelled with its annotations. Nothing in it runs, so
// one architecture serves all.
func (b *Bundle) Image() *Image {
	return &Image{
		Files:         b.files,
		Architectures: map[string]Files{"amd64": nil},
		Configure:     func(config *v1.Config) { maps.Copy(config.Labels, b.annotations) },
	}
}

func (b *Bundle) packageName() string { return b.annotations[packageAnnotation] }

func (m *manifests) version() *semver.Version {
	return semver.MustParse(m.csv.Spec.Version.String()) // Decoding has checked it.
}

func (m *manifests) add(manifest []byte) error {
	object, err := yaml.YAMLToJSON(manifest)
	if err != nil {
		return err
	}
	var meta metav1.PartialObjectMetadata
	if err := json.Unmarshal(object, &meta); err != nil {
		return err
	}
	m.objects = append(m.objects, object)
	switch meta.Kind {
	case operatorsv1alpha1.ClusterServiceVersionKind:
		if m.csv != nil {
			return fmt.Errorf("a second %s beside %s: remove one", meta.Kind, m.csv.Name)
		}
		if !isName(meta.Name) {
			return fmt.Errorf("the name %q is not a DNS name", meta.Name)
		}
		return json.Unmarshal(object, &m.csv)
	case "CustomResourceDefinition":
		if m.crds == nil {
			m.crds = map[string]*apiextensionsv1.CustomResourceDefinition{}
		}
		m.crds[meta.Name] = &apiextensionsv1.CustomResourceDefinition{}
		return json.Unmarshal(object, m.crds[meta.Name])
	}
	return nil
}
