package execute

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
)

// keepGeneratedValues leaves what a reinstall needs to use the release's data, in each namespace where PVCs of it stay.
func (u uninstaller) keepGeneratedValues(ctx context.Context, entry *v1alpha1.Revision) error {
	content, vouched, err := u.lastContent(ctx, entry)
	if content == nil {
		return err
	}
	byNamespace := map[string][]manifest.Object{u.Release.Namespace(): nil}
	for _, obj := range content.Objects {
		if obj.Ref = u.Target.Place(obj.Ref); obj.Ref.Namespace != "" {
			byNamespace[obj.Ref.Namespace] = append(byNamespace[obj.Ref.Namespace], obj)
		}
	}
	for namespace, objects := range byNamespace {
		if err := u.keepIn(ctx, namespace, content, objects, vouched); err != nil {
			return err
		}
	}
	return nil
}

// lastContent returns nil if no revision can be read.
func (u uninstaller) lastContent(ctx context.Context, entry *v1alpha1.Revision) (content *revision.Revision, vouched bool, err error) {
	if content, err := u.content(ctx, entry); err != nil || content.Seed.Salt != "" {
		return content, true, err
	}
	found, err := u.Revisions.Store.Newest(ctx, 0)
	if found == nil {
		return nil, false, err
	}
	return found.Revision, false, nil
}

// keepIn writes with the operator's permissions if the release has lost its own, but only what the status vouches for.
func (u uninstaller) keepIn(ctx context.Context, namespace string, content *revision.Revision, objects []manifest.Object, vouched bool) error {
	hookSecrets, err := u.hookSecrets(ctx, namespace)
	if err != nil {
		return err
	}
	kept := revision.Keep(content.Seed, slices.Concat(objects, hookSecrets))
	if kept.IsEmpty() {
		return nil
	}
	pvcs, err := u.remainingPVCs(ctx, namespace, objects)
	if len(pvcs) == 0 {
		return err
	}
	ref := revision.KeptRef(namespace, u.Release.Name(), content.ChartName)
	err = kept.Save(ctx, u.Target.Client, ref, pvcs)
	if fault.LacksPermission(err) && vouched {
		err = kept.Save(ctx, u.Target.Operator(), ref, pvcs)
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // The PVCs are deleted with it.
	}
	if err == nil {
		u.Status.Eventf(corev1.EventTypeNormal, "GeneratedValuesKept", "%s has the release's passwords for a reinstall, and is deleted with the last of its PVCs", ref)
	}
	return fault.Rejected(ref, err)
}

// hookSecrets reads them from the cluster: they may be from an earlier revision, and are not kept in repair.
func (u uninstaller) hookSecrets(ctx context.Context, namespace string) (secrets []manifest.Object, err error) {
	for _, child := range u.Status.Next.Inventory {
		ref := plan.RefOf(child)
		if child.Role != v1alpha1.ChildHook || ref.GroupKind() != object.Secret || ref.Namespace != namespace {
			continue
		}
		live, err := u.Target.Client.Get(ctx, ref)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if live == nil || object.OwnerOf(live) != u.Release.Owner {
			continue
		}
		live.SetManagedFields(nil)
		secret, err := manifest.Encode("", live)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

// remainingPVCs returns those that the release made, or that its workloads mounted.
func (u uninstaller) remainingPVCs(ctx context.Context, namespace string, objects []manifest.Object) ([]*corev1.PersistentVolumeClaim, error) {
	pvcs, err := u.Target.Storage().PVCs(ctx, namespace)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	var workloads []*unstructured.Unstructured
	for _, obj := range objects {
		if manifest.TierOf(obj.Ref.GroupKind()) != manifest.TierWorkloads {
			continue
		}
		if workload, err := obj.Decode(); err == nil { // One that does not decode never ran.
			workloads = append(workloads, workload)
		}
	}
	return slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		mounted := slices.ContainsFunc(workloads, func(workload *unstructured.Unstructured) bool { return storage.Uses(workload, pvc) })
		return !mounted && object.OwnerOf(pvc) != u.Release.Owner && object.FormerOwnerOf(pvc) != u.Release.Owner
	}), nil
}
