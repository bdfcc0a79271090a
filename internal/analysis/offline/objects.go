package offline

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/redact"
)

// Rendered is an object and the template that it came from.
type Rendered struct {
	Template string
	Content  *unstructured.Unstructured
}

// Objects returns a revision's objects in the order in which they are applied, then its hooks.
func Objects(content *revision.Revision) ([]Rendered, error) {
	objects := slices.Clone(content.Objects)
	slices.SortStableFunc(objects, func(a, b manifest.Object) int {
		return int(manifest.TierOf(a.Ref.GroupKind()) - manifest.TierOf(b.Ref.GroupKind()))
	})
	for _, hook := range content.Hooks {
		objects = append(objects, hook.Object)
	}
	rendered := make([]Rendered, len(objects))
	for i, obj := range objects {
		decoded, err := obj.Decode()
		if err != nil {
			return nil, err
		}
		rendered[i] = Rendered{Template: obj.Template, Content: decoded}
	}
	return rendered, nil
}

// Mask hides the data of Secrets, and elsewhere the values that were read from Secrets. It reports whether there were any.
func (r *Renderer) Mask(objects []Rendered) (masked bool) {
	hide := func(clean func(string) string) func(string) string {
		return func(text string) string {
			cleaned := clean(text)
			masked = masked || cleaned != text
			return cleaned
		}
	}
	for _, obj := range objects {
		isSecret := obj.Content.GroupVersionKind().GroupKind() == object.Secret
		for key, value := range obj.Content.Object {
			clean := r.Secrets.Clean
			if isSecret && (key == "data" || key == "stringData") {
				clean = func(string) string { return "***" }
			}
			obj.Content.Object[key] = redact.Tree(value, hide(clean))
		}
	}
	return masked
}
