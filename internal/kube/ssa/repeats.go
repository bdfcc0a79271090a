package ssa

import (
	"context"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// spareRepeats replaces an apply that would change nothing in a
// workload's spec but to drop the repeated list items that Helm 3 stored. That
// would restart the pods, so only the metadata is made what the apply would make it.
func spareRepeats(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (result Result, done bool, err error) {
	if live.GroupVersionKind().Group != appsv1.GroupName {
		return result, false, nil
	}
	spec, repeats := normalSpec(live)
	if !repeats {
		return result, false, nil
	}
	if result, err = Validate(ctx, client, intent, live); err != nil {
		return result, false, nil //nolint:nilerr // The apply meets the same error, and may get past it.
	}
	predicted := result.Object
	if predictedSpec, _ := normalSpec(predicted); !reflect.DeepEqual(spec, predictedSpec) {
		return result, false, nil
	}
	live, err = client.Patch(ctx, object.RefOf(live), live, kube.Patch{Metadata: kube.PatchMetadata{
		Labels: changes(live.GetLabels(), predicted.GetLabels()), Annotations: changes(live.GetAnnotations(), predicted.GetAnnotations()),
	}})
	if err == nil {
		result.Object, err = patchManagers(ctx, client, live, predicted.GetManagedFields())
	}
	return result, true, err
}

func normalSpec(obj *unstructured.Unstructured) (spec any, hadRepeats bool) {
	obj = obj.DeepCopy()
	delete(obj.Object, "status")
	warnings := fields.Normalize(obj)
	return obj.Object["spec"], len(warnings) > 0
}

// changes returns the merge patch that turns one map into another.
func changes(from, to map[string]string) map[string]*string {
	patch := map[string]*string{}
	for key := range from {
		patch[key] = nil
	}
	for key, value := range to {
		patch[key] = &value
	}
	return patch
}
