package packaging

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	olmmanifests "github.com/operator-framework/api/pkg/manifests"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/api/pkg/validation"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/pack/artifact"
	"github.com/refit-operator/refit/internal/version"
	"github.com/refit-operator/refit/manifests"
	"github.com/refit-operator/refit/test/internal/cluster"
)

const root = "../../"

func TestBundlePassesOperatorSDK(t *testing.T) {
	validateBundle(t, root+"bundle")
}

func TestCatalogPassesOPM(t *testing.T) {
	runTool(t, "opm", "validate", root+"catalog")
}

func TestBundlePassesTheValidators(t *testing.T) {
	validators := append(slices.Clone(validation.DefaultBundleValidators),
		validation.OperatorHubV2Validator, validation.StandardCapabilitiesValidator, validation.StandardCategoriesValidator,
		validation.ObjectValidator, validation.AlphaDeprecatedAPIsValidator, validation.GoodPracticesValidator)
	results := validators.Validate(loadBundle(t).ObjectsToValidate()...)
	if len(results) == 0 {
		t.Fatal("nothing was validated")
	}
	for _, result := range results {
		for _, err := range result.Errors {
			t.Error(err)
		}
		for _, warning := range result.Warnings {
			// Installing a chart's CRDs is the operator's job.
			if !strings.Contains(warning.Detail, "permissions to create CRD") {
				t.Error(warning)
			}
		}
	}
}

func TestCRDIsCompatibleWithEveryRelease(t *testing.T) {
	bundle, err := artifact.LoadBundle(os.DirFS(root + "bundle"))
	check(t, err)
	if err := artifact.Catalog(root + "catalog").CheckCRDs(bundle); err != nil {
		t.Errorf("%v\nIf that release was never published, run: make catalog REPLACE=1", err)
	}
}

func TestCRDPassesThePreflightOfOLMv1(t *testing.T) {
	entries, err := filepath.Glob(root + "catalog/refit/bundles/*.yaml")
	check(t, err)
	for _, path := range entries {
		content, err := os.ReadFile(path)
		check(t, err)
		var entry struct {
			Properties []struct{ Value struct{ Data []byte } }
		}
		check(t, yaml.Unmarshal(content, &entry))
		compared := false
		for _, property := range entry.Properties {
			var released apiextensionsv1.CustomResourceDefinition
			if json.Unmarshal(property.Value.Data, &released) != nil || released.Kind != "CustomResourceDefinition" {
				continue
			}
			compared = true
			if changes := artifact.RejectedByOLMv1(&released, loadBundle(t).V1CRDs[0]); len(changes) > 0 {
				t.Errorf("from %s: %q", path, changes)
			}
		}
		if !compared {
			t.Errorf("%s has no CRD", path)
		}
	}
}

func TestBundleIsOfThisVersionAndSuitsOLMv1(t *testing.T) {
	spec := loadBundle(t).CSV.Spec
	if spec.Version.String() != version.Version {
		t.Errorf("the bundle is %s, the code %s", spec.Version, version.Version)
	}
	if len(spec.WebhookDefinitions)+len(spec.CustomResourceDefinitions.Required)+len(spec.APIServiceDefinitions.Required) > 0 {
		t.Error("the bundle has a webhook or a dependency")
	}
	if !slices.Contains(spec.InstallModes, operatorsv1alpha1.InstallMode{Type: operatorsv1alpha1.InstallModeTypeAllNamespaces, Supported: true}) {
		t.Error("the bundle cannot watch all namespaces")
	}
}

func TestDescriptorsMatchTheCRD(t *testing.T) {
	bundle := loadBundle(t)
	owned := bundle.CSV.Spec.CustomResourceDefinitions.Owned[0]
	schema := *bundle.V1CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema
	var paths []string
	for _, descriptor := range owned.SpecDescriptors {
		paths = append(paths, "spec."+descriptor.Path)
	}
	for _, descriptor := range owned.StatusDescriptors {
		paths = append(paths, "status."+descriptor.Path)
	}
	for _, path := range paths {
		field := schema
		for name := range strings.SplitSeq(path, ".") {
			field = field.Properties[name]
		}
		if field.Type == "" {
			t.Errorf("manifests/olm describes %s, which the CRD lacks", path)
		}
	}
	for name := range schema.Properties["spec"].Properties {
		if !slices.Contains(paths, "spec."+name) {
			t.Errorf("manifests/olm has no descriptor for spec.%s", name)
		}
	}
}

func TestRelatedImagesAreComplete(t *testing.T) {
	csv := loadBundle(t).CSV
	images := []string{csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Spec.Template.Spec.Containers[0].Image}
	files, err := fs.Glob(manifests.Charts, "charts/*/*/values.yaml")
	check(t, err)
	for _, file := range files {
		data, err := fs.ReadFile(manifests.Charts, file)
		check(t, err)
		var values struct{ Image string }
		check(t, yaml.Unmarshal(data, &values))
		images = append(images, values.Image)
	}
	for _, image := range images {
		if !slices.ContainsFunc(csv.Spec.RelatedImages, func(r operatorsv1alpha1.RelatedImage) bool { return r.Image == image }) {
			t.Errorf("relatedImages in manifests/olm lacks %q", image)
		}
	}
}

func loadBundle(t *testing.T) *olmmanifests.Bundle {
	t.Helper()
	bundle, err := olmmanifests.GetBundleFromDir(root + "bundle")
	check(t, err)
	return bundle
}

func runTool(t *testing.T, name string, args ...string) {
	t.Helper()
	path, err := cluster.Tool(t.Context(), name)
	check(t, err)
	if out, err := exec.CommandContext(t.Context(), path, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
