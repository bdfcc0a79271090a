package pack

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	bundleDir        = "bundle"
	bundleAnnotation = "operators.operatorframework.io.bundle."
	uiDescriptor     = "urn:alm:descriptor:com.tectonic.ui:"
)

var (
	iconTypes = map[string]string{".svg": "image/svg+xml", ".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif"}
	widgets   = map[string][]string{
		"string": {uiDescriptor + "text"}, "integer": {uiDescriptor + "number"}, "number": {uiDescriptor + "number"}, "boolean": {uiDescriptor + "booleanSwitch"},
	}
	// plainField matches the names that a descriptor's path can hold.
	plainField = regexp.MustCompile(`^[\w-]+$`)
)

// addBundle adds the bundle, in OLM's registry+v1 format, and a Dockerfile for it.
func (r *release) addBundle(out *tree) error {
	csv, err := r.csv()
	if err != nil {
		return err
	}
	annotations := map[string]string{
		bundleAnnotation + "mediatype.v1": "registry+v1", bundleAnnotation + "manifests.v1": "manifests/", bundleAnnotation + "metadata.v1": "metadata/",
		bundleAnnotation + "package.v1": r.Name, bundleAnnotation + "channels.v1": strings.Join(r.Channels, ","), bundleAnnotation + "channel.default.v1": r.Channels[0],
		openShiftVersionsKey: r.OpenShift.Versions,
	}
	out.addYAML(bundleDir+"/metadata/annotations.yaml", map[string]map[string]string{"annotations": annotations})
	out.addYAML(bundleDir+"/manifests/"+r.Name+".clusterserviceversion.yaml", csv)
	out.addYAML(crdFile, r.crd)
	// OLM makes the roles for the kind itself.
	out.addYAML(bundleDir+"/manifests/metrics-service.yaml", r.metricsService(""))
	out.addYAML(bundleDir+"/manifests/metrics-reader.yaml", r.metricsReader())

	dockerfile := []byte("FROM scratch\n")
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		dockerfile = fmt.Appendf(dockerfile, "LABEL %s=%s\n", key, annotations[key])
	}
	out.add("bundle.Dockerfile", append(dockerfile, "COPY bundle/manifests /manifests/\nCOPY bundle/metadata /metadata/\n"...))
	return nil
}

func (r *release) csv() (*operatorsv1alpha1.ClusterServiceVersion, error) {
	csv := &operatorsv1alpha1.ClusterServiceVersion{
		TypeMeta: typeOf(operatorsv1alpha1.SchemeGroupVersion.String(), operatorsv1alpha1.ClusterServiceVersionKind),
		Spec: operatorsv1alpha1.ClusterServiceVersionSpec{
			DisplayName: r.Listing.DisplayName, Description: r.Listing.Description, Provider: operatorsv1alpha1.AppLink{Name: r.Listing.Provider},
			Keywords: r.Listing.Keywords, Maintainers: r.Listing.Maintainers, Links: r.Listing.Links,
			MinKubeVersion: r.MinKubeVersion, RelatedImages: r.related, InstallStrategy: r.installStrategy(),
			InstallModes: []operatorsv1alpha1.InstallMode{
				{Type: operatorsv1alpha1.InstallModeTypeOwnNamespace, Supported: true},
				{Type: operatorsv1alpha1.InstallModeTypeSingleNamespace, Supported: true},
				{Type: operatorsv1alpha1.InstallModeTypeMultiNamespace, Supported: true},
				{Type: operatorsv1alpha1.InstallModeTypeAllNamespaces, Supported: true},
			},
			CustomResourceDefinitions: operatorsv1alpha1.CustomResourceDefinitions{Owned: []operatorsv1alpha1.CRDDescription{r.describeKind()}},
		},
	}
	var err error
	if csv.ObjectMeta, err = r.csvMetadata(); err != nil {
		return nil, err
	}
	if csv.Spec.Icon, err = r.icon(); err != nil {
		return nil, err
	}
	return csv, csv.Spec.Version.UnmarshalJSON([]byte(`"` + r.Version + `"`))
}

func (r *release) csvMetadata() (metav1.ObjectMeta, error) {
	examples, err := json.MarshalIndent(r.samples(), "", "  ")
	meta := metav1.ObjectMeta{
		Name:   r.bundleName(),
		Labels: map[string]string{"operatorframework.io/os.linux": "supported"},
		Annotations: map[string]string{
			"alm-examples": string(examples), "capabilities": "Seamless Upgrades", "containerImage": r.operatorImage,
			"description": r.Listing.Summary, "olm.skipRange": "<" + r.Version, "operatorframework.io/suggested-namespace": r.namespace(),
		},
	}
	maps.Copy(meta.Annotations, r.featureAnnotations())
	meta.Annotations["support"] = r.Listing.Provider
	if r.Listing.Repository != "" {
		meta.Annotations["repository"] = r.Listing.Repository
	}
	if r.Listing.CreatedAt != "" {
		meta.Annotations["createdAt"] = r.Listing.CreatedAt
	}
	if len(r.Listing.Categories) > 0 {
		meta.Annotations["categories"] = strings.Join(r.Listing.Categories, ",")
	}
	for _, arch := range r.Architectures {
		meta.Labels["operatorframework.io/arch."+arch] = "supported"
	}
	return meta, err
}

func (r *release) icon() ([]operatorsv1alpha1.Icon, error) {
	if r.Listing.Icon == "" {
		return nil, nil
	}
	data, err := os.ReadFile(r.path(r.Listing.Icon))
	if err != nil {
		return nil, fmt.Errorf("listing.icon: %w", err)
	}
	return []operatorsv1alpha1.Icon{{Data: base64.StdEncoding.EncodeToString(data), MediaType: iconTypes[filepath.Ext(r.Listing.Icon)]}}, nil
}

// installStrategy relies on OLM granting Permissions in the operator's namespace and in those that it watches, and nowhere else.
func (r *release) installStrategy() operatorsv1alpha1.NamedInstallStrategy {
	return operatorsv1alpha1.NamedInstallStrategy{
		StrategyName: operatorsv1alpha1.InstallStrategyNameDeployment,
		StrategySpec: operatorsv1alpha1.StrategyDetailsDeployment{
			DeploymentSpecs:    []operatorsv1alpha1.StrategyDeploymentSpec{{Name: r.Name, Label: r.labels(), Spec: r.deployment()}},
			Permissions:        []operatorsv1alpha1.StrategyDeploymentPermissions{{ServiceAccountName: r.Name, Rules: slices.Concat(r.permissions.watched, r.permissions.home)}},
			ClusterPermissions: []operatorsv1alpha1.StrategyDeploymentPermissions{{ServiceAccountName: r.Name, Rules: r.permissions.cluster}},
		},
	}
}

func (r *release) describeKind() operatorsv1alpha1.CRDDescription {
	root := r.crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	text := []string{"urn:alm:descriptor:text"}
	owned := operatorsv1alpha1.CRDDescription{
		Name: r.crd.Name, Version: r.API.Version, Kind: r.API.Kind, DisplayName: r.Listing.DisplayName, Description: root.Description,
		StatusDescriptors: []operatorsv1alpha1.StatusDescriptor{
			{Path: "conditions", DisplayName: "Conditions", XDescriptors: []string{"urn:alm:descriptor:io.kubernetes.conditions"}},
			{Path: "observedState.version", DisplayName: "Chart Version", XDescriptors: text},
			{Path: "reconciledVersion", DisplayName: "Reconciled Version", XDescriptors: text},
		},
	}
	fields := root.Properties["spec"].Properties
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if field := fields[name]; plainField.MatchString(name) {
			descriptor := operatorsv1alpha1.SpecDescriptor{Path: name, DisplayName: name, Description: field.Description}
			if len(field.Enum) == 0 { // The console makes a list of an enum by itself.
				descriptor.XDescriptors = widgets[field.Type]
			}
			owned.SpecDescriptors = append(owned.SpecDescriptors, descriptor)
		}
	}
	for _, obj := range r.objects {
		owned.Resources = append(owned.Resources, operatorsv1alpha1.APIResourceReference{Kind: obj.GetKind(), Version: obj.GroupVersionKind().Version})
	}
	slices.SortFunc(owned.Resources, func(a, b operatorsv1alpha1.APIResourceReference) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Version, b.Version))
	})
	owned.Resources = slices.Compact(owned.Resources)
	return owned
}
