package revision

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/images"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// Adjustments are made to what a chart has rendered. Unlike render.Options, they run nothing that a tenant wrote.
type Adjustments struct {
	SkipCRDs, DisableHooks, CreateNamespace bool
	Images                                  images.Rewrites
}

func (a Adjustments) adjust(result *render.Result, namespace string) {
	if a.SkipCRDs {
		result.Objects = slices.DeleteFunc(result.Objects, func(obj render.Object) bool { return manifest.InCRDsDirectory(obj.Template) })
	}
	if a.DisableHooks {
		result.Hooks = nil
	}
	ref := object.NewRef(object.Namespace, "", namespace)
	if a.CreateNamespace && !slices.ContainsFunc(result.Objects, func(obj render.Object) bool { return object.RefOf(obj.Content).Key() == ref.Key() }) {
		result.Objects = slices.Insert(result.Objects, 0, render.Object{Template: manifest.TargetNamespace, Content: keptObject(ref)})
	}
	for _, obj := range withHooks(result) {
		if object.RefOf(obj.Content).GroupKind() != object.CRD {
			a.Images.Apply(obj.Content.Object)
		}
	}
	for _, test := range result.Tests {
		a.Images.Apply(test.Content.Object)
	}
}

func keptObject(ref object.Ref) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(ref.GVK())
	obj.SetName(ref.Name)
	manifest.Keep(obj)
	return obj
}
