package pack

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	operatorsv1alpha1 "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/images"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/pack/artifact"
)

var notInImageName = regexp.MustCompile(`[^a-z0-9]+`)

// relateImages lists the images that the charts run, for those who mirror the operator. With pin, the operator runs them by digest.
func (r *release) relateImages(ctx context.Context, pin bool) error {
	found := slices.Clone(r.ExtraImages)
	for _, obj := range r.objects {
		if obj.GroupVersionKind().GroupKind() != object.CRD {
			found = append(found, images.Of(obj.Object)...)
		}
	}
	distinct := sets.New[string]()
	for _, image := range found {
		if qualified, valid := images.Qualified(image); valid {
			distinct.Insert(qualified)
		} else {
			r.report.warn("%q is not an image reference, so it is left out of the related images", image)
		}
	}
	r.pins = map[string]string{}
	for _, image := range sets.List(distinct) {
		if pin {
			pinned, err := artifact.Pin(ctx, image)
			if err != nil {
				return fmt.Errorf("pinning an image of the chart: %w", err)
			}
			r.pins[image] = pinned
		}
		r.related = append(r.related, operatorsv1alpha1.RelatedImage{Name: relatedName(image), Image: cmp.Or(r.pins[image], image)})
	}
	return nil
}

func relatedName(image string) string {
	ref, _ := name.ParseReference(image) // It is qualified.
	base := notInImageName.ReplaceAllString(path.Base(ref.Context().RepositoryStr()), "-")
	return base[:min(len(base), maxName)] + "-" + object.Hash(image)[:8]
}
