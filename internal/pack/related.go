package pack

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/pack/artifact"
)

var notInImageName = regexp.MustCompile(`[^a-z0-9]+`)

// relateImages lists the images that the charts run, for those who mirror the operator.
func (r *release) relateImages(ctx context.Context, pin bool) error {
	found := slices.Clone(r.ExtraImages)
	for _, obj := range r.objects {
		if obj.GroupVersionKind().GroupKind() != object.CRD {
			// Custom resources commonly have a spec.image.
			found = append(append(found, fields.Pointer{"spec", "image"}.Text(obj.Object)), containerImages(obj.Object)...)
		}
	}
	images := map[string]name.Reference{}
	for _, image := range found {
		if ref, err := name.ParseReference(image); err == nil {
			images[qualified(image, ref)] = ref
		} else if image != "" {
			r.report.warn("%q is not an image reference, so it is left out of the related images", image)
		}
	}
	r.related = []operatorsv1alpha1.RelatedImage{{Name: "operator", Image: r.operatorImage}}
	for _, image := range slices.Sorted(maps.Keys(images)) {
		related := operatorsv1alpha1.RelatedImage{Name: relatedName(image, images[image]), Image: image}
		if pin {
			var err error
			if related.Image, err = artifact.Pin(ctx, image); err != nil {
				return fmt.Errorf("pinning an image of the chart: %w", err)
			}
		}
		r.related = append(r.related, related)
	}
	return nil
}

// containerImages finds the containers of any pod template, however deep.
func containerImages(node any) (images []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			images = append(images, containerImages(item)...)
		}
	case map[string]any:
		for key, child := range node {
			containers, isList := child.([]any)
			if !isList || key != "containers" && key != "initContainers" {
				images = append(images, containerImages(child)...)
				continue
			}
			for _, container := range containers {
				if container, isMap := container.(map[string]any); isMap {
					images = append(images, fields.Pointer{"image"}.Text(container))
				}
			}
		}
	}
	return images
}

// qualified spells out the registry and the tag, which mirroring tools do not guess.
func qualified(image string, ref name.Reference) string {
	if _, pinned := ref.(name.Digest); pinned && ref.Context().RegistryStr() != name.DefaultRegistry {
		return image
	}
	return strings.Replace(ref.Name(), name.DefaultRegistry+"/", "docker.io/", 1)
}

func relatedName(image string, ref name.Reference) string {
	base := notInImageName.ReplaceAllString(path.Base(ref.Context().RepositoryStr()), "-")
	return base[:min(len(base), maxName)] + "-" + object.Hash(image)[:8]
}
