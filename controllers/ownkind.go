package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/helmoperator"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/watches"
)

// ownKind adapts a kind of a watches file.
type ownKind struct {
	watch         watches.Watch
	hideOverrides bool
	// keepsStatus is set once the kind's CRD was seen to store the engine's records.
	keepsStatus atomic.Bool
}

func newOwnKind(mapper meta.RESTMapper, watch watches.Watch, options Options) (*ownKind, error) {
	// A kind that is not served is reported when it is watched.
	if mapping, err := mapper.RESTMapping(watch.Kind.GroupKind(), watch.Kind.Version); err == nil && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return nil, fmt.Errorf("%s is cluster-scoped, and a release needs a namespace: give its CRD the scope Namespaced", watch.Kind.GroupKind())
	}
	if watch.Period == 0 {
		watch.Period = options.ReconcilePeriod
	}
	return &ownKind{watch: watch, hideOverrides: options.SuppressOverrideValues}, nil
}

func (k *ownKind) kind() schema.GroupVersionKind { return k.watch.Kind }

func (k *ownKind) readSpec(resource *unstructured.Unstructured, r *release.Release) error {
	return helmoperator.Read(k.watch, resource, r)
}

func (k *ownKind) status(writer *resourceWriter, status *v1alpha1.ChartReleaseStatus) any {
	return helmoperator.StatusOf(object.Unpack(writer.resource), status, writer.blocked)
}

func (k *ownKind) formerFinalizers() []string { return helmoperator.HelmOperatorFinalizers }

// reconcile runs the engine, with what a watch adds to that.
func (k *ownKind) reconcile(ctx context.Context, r *release.Release, writer *resourceWriter) (time.Duration, error) {
	if len(r.Status.History) == 0 && !r.Deleting {
		if err := k.checkStatusSchema(ctx, writer); err != nil {
			return 0, err
		}
	}
	after, err := writer.r.engine.Reconcile(ctx, r, writer)
	if now, before := writer.saved.History, r.Status.History; len(now) > 0 && (len(before) == 0 || before[0].Number != now[0].Number) {
		k.announceOverrides(writer, now[0].Operation)
	}
	if k.watch.Periodic && err == nil && !r.Deleting && meta.IsStatusConditionTrue(writer.saved.Conditions, v1alpha1.ConditionReady) {
		writer.r.resting.Store(r.Owner, true)
	}
	return after, err
}

// checkStatusSchema makes sure, before anything is touched, that the API server does not drop the status that lists it.
func (k *ownKind) checkStatusSchema(ctx context.Context, writer *resourceWriter) error {
	if k.keepsStatus.Load() {
		return nil
	}
	answer := writer.blank()
	err := writer.r.writer.Status().Patch(ctx, answer, client.RawPatch(types.MergePatchType, helmoperator.StatusProbe()), client.DryRunAll)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsInvalid(err) {
		return err
	}
	if err != nil || !helmoperator.KeptProbe(answer) {
		err = fmt.Errorf("the CRD of %s does not keep the status that Refit writes, so nothing is changed: "+
			"give it the status subresource, and a status with x-kubernetes-preserve-unknown-fields: true", k.watch.Kind.GroupKind())
		writer.Event(corev1.EventTypeWarning, "StatusNotKept", err.Error())
		return err
	}
	k.keepsStatus.Store(true)
	return nil
}

func (k *ownKind) announceOverrides(writer *resourceWriter, operation v1alpha1.Operation) {
	if operation != v1alpha1.OperationInstall && operation != v1alpha1.OperationUpgrade {
		return
	}
	for _, path := range slices.Sorted(maps.Keys(k.watch.Overrides.Texts)) {
		text := k.watch.Overrides.Texts[path]
		if k.hideOverrides {
			text = "****"
		}
		writer.Event(corev1.EventTypeWarning, "OverrideValuesInUse", fmt.Sprintf("the operator's watches file sets %q to %q, whatever the spec says", path, text))
	}
}
