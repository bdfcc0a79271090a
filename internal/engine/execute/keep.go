package execute

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
)

// judge says what deleting an object would mean for data.
func (e *Env) judge(ctx context.Context, live *unstructured.Unstructured) (storage.Verdict, error) {
	return e.guard.Judge(ctx, e.Target.Storage(), live)
}

// judgeDropped is judge for a child that leaves the release, which the chart may want kept.
func (e *Env) judgeDropped(ctx context.Context, live *unstructured.Unstructured) (storage.Verdict, error) {
	switch isKept := manifest.IsKept(live); {
	case isKept && object.RefOf(live) == object.NewRef(object.Namespace, "", e.Release.Namespace()):
		return storage.Verdict{Stays: "it is the release's namespace"}, nil
	case isKept:
		return storage.Verdict{Stays: "the chart says to keep it"}, nil
	default:
		return e.judge(ctx, live)
	}
}

func (e *Env) announceKept(ref object.Ref, fate string, pvcs []string) {
	if len(pvcs) > 0 {
		e.Status.Eventf(corev1.EventTypeNormal, "PVCsKept", "%s is %s, and its PVCs stay: %s", ref, fate, storage.List(pvcs))
	}
}

// disown takes the marks of the release, and of Helm, off an object that is left in place, so that another release can adopt it.
func (e *Env) disown(ctx context.Context, live *unstructured.Unstructured) error {
	ref := object.RefOf(live)
	patch := kube.Patch{Metadata: kube.PatchMetadata{
		Labels: map[string]*string{v1alpha1.LabelOrigin: nil},
		Annotations: map[string]*string{
			v1alpha1.AnnotationOwner: nil, object.AnnotationIntent: nil, helmstorage.AnnotationName: nil, helmstorage.AnnotationNamespace: nil,
			object.AnnotationFormerOwner: new(e.Release.Owner.String()),
		},
	}}
	err := e.Target.Client.Retry(ctx, live, func(now *unstructured.Unstructured) error {
		_, err := e.Target.Client.Patch(ctx, ref, now, patch)
		return err
	})
	if fault.ReasonOf(fault.Rejected(ref, err)) != "" {
		return nil // With its marks it can be adopted too, once the release is deployed without it.
	}
	return err
}
