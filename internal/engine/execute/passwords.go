package execute

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// passwordKeeper stores the Secrets that a release is about to delete, wherever PVCs stay whose data may need them.
type passwordKeeper struct {
	*Env
	// last is the revision that had the Secrets, or what stands in for it.
	last      revision.Ancestor
	chartName string
	// leaving are the children that are dropped or uninstalled.
	leaving []v1alpha1.Child
}

// keepPasswords is called once the leaving workloads are gone, so that their PVCs say whose they were.
// history begins with the revision that had the Secrets.
func (e *Env) keepPasswords(ctx context.Context, history lifecycle.History, leaving []v1alpha1.Child) error {
	secrets := secretsByNamespace(leaving)
	if _, listed := secrets[e.Release.Namespace()]; e.Release.Deleting && !listed {
		secrets[e.Release.Namespace()] = nil // A generated password need not be in a Secret.
	}
	if len(secrets) == 0 {
		return nil
	}
	last, err := e.Revisions.Ancestor(ctx, history, e.Release.Annotations[v1alpha1.AnnotationRenewGenerated])
	if err != nil {
		return err
	}
	keeper := passwordKeeper{Env: e, last: last, chartName: e.Release.Spec.Chart.Name, leaving: leaving}
	switch {
	case last.StandsIn && len(history) > 0:
		keeper.chartName = history.Latest().ChartName
	case last.Content != nil:
		keeper.chartName = last.Content.ChartName
	}
	for namespace, children := range secrets {
		if err := keeper.keepIn(ctx, namespace, children); err != nil {
			return err
		}
	}
	return nil
}

func secretsByNamespace(children []v1alpha1.Child) map[string][]v1alpha1.Child {
	secrets := map[string][]v1alpha1.Child{}
	for _, child := range children {
		if plan.RefOf(child).GroupKind() == object.Secret {
			secrets[child.Namespace] = append(secrets[child.Namespace], child)
		}
	}
	return secrets
}

func (k passwordKeeper) keepIn(ctx context.Context, namespace string, children []v1alpha1.Child) error {
	seed := k.seedFor(namespace)
	if len(children)+len(seed.Generated) == 0 {
		return nil
	}
	pvcs, err := k.remainingPVCs(ctx, namespace)
	// Where nobody may list the PVCs, the copy is made all the same, and has no owner.
	isBlind := apierrors.IsForbidden(err)
	switch {
	case isBlind && !k.mayLeavePVCs():
		return nil
	case !isBlind && len(pvcs) == 0:
		return err
	}
	secrets, err := k.read(ctx, children)
	if err != nil {
		return err
	}
	ref := revision.KeptRef(namespace, k.Release.Name(), k.chartName)
	err = k.save(ctx, k.Target.Client, ref, seed, secrets, pvcs)
	if fault.LacksPermission(err) && k.Release.Deleting && k.last.Vouched {
		err = k.save(ctx, k.Target.Operator(), ref, seed, secrets, pvcs) // The status vouches that the release could write there.
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil // The PVCs are deleted with it.
	}
	return fault.Rejected(ref, err)
}

func (k passwordKeeper) save(ctx context.Context, client kube.Client, ref object.Ref, seed revision.Seed, secrets []manifest.Object, pvcs []*corev1.PersistentVolumeClaim) error {
	before, err := revision.LoadKept(ctx, client, ref)
	if err != nil && fault.ReasonOf(err) != v1alpha1.ReasonRevisionLost {
		return err
	}
	kept := before.With(seed, secrets)
	if kept.IsEmpty() {
		return nil
	}
	if err := kept.Save(ctx, client, ref, pvcs); err != nil {
		return err
	}
	switch {
	case reflect.DeepEqual(kept, before):
	case len(pvcs) == 0:
		k.Status.Eventf(corev1.EventTypeWarning, "PasswordsKept", "%s has the passwords for the data that stays. As the release may not list PVCs, it stays until you delete it", ref)
	default:
		k.Status.Eventf(corev1.EventTypeNormal, "PasswordsKept", "%s has the passwords for the data that stays, and is deleted with the last of its PVCs", ref)
	}
	return nil
}

// content is empty if no revision can be read.
func (k passwordKeeper) content() *revision.Revision {
	return cmp.Or(k.last.Content, &revision.Revision{})
}

// seedFor has no generated values if the release has Secrets in another namespace, as those who read this one must not learn them.
func (k passwordKeeper) seedFor(namespace string) revision.Seed {
	elsewhere := slices.ContainsFunc(k.content().ObjectsAndHooks(), func(obj manifest.Object) bool {
		return obj.Ref.GroupKind() == object.Secret && k.Target.Place(obj.Ref).Namespace != namespace
	})
	if elsewhere || namespace != k.Release.Namespace() {
		return revision.Seed{Renewal: k.last.Seed.Renewal}
	}
	return k.last.Seed
}

// read takes a Secret from the revision only if it cannot be read. A hook's may be older, and is not kept in repair.
func (k passwordKeeper) read(ctx context.Context, children []v1alpha1.Child) (secrets []manifest.Object, err error) {
	for _, child := range children {
		ref := plan.RefOf(child)
		live, err := k.Target.Client.Get(ctx, ref)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if live == nil || !k.Target.MayDelete(live) {
			live = k.content().Object(ref)
		}
		if live == nil {
			continue
		}
		data := &unstructured.Unstructured{Object: map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind, "data": live.Object["data"]}}
		data.SetNamespace(ref.Namespace)
		data.SetName(ref.Name)
		secret, err := manifest.Encode("", data)
		if err != nil {
			return nil, err
		}
		secrets = append(secrets, secret)
	}
	return secrets, nil
}

// remainingPVCs returns those that the release has left or is leaving, and those that its leaving workloads mounted.
func (k passwordKeeper) remainingPVCs(ctx context.Context, namespace string) ([]*corev1.PersistentVolumeClaim, error) {
	pvcs, err := k.Target.Storage().PVCs(ctx, namespace)
	if err != nil {
		return nil, err
	}
	workloads := k.leavingWorkloads()
	return slices.DeleteFunc(pvcs, func(pvc *corev1.PersistentVolumeClaim) bool {
		mounted := slices.ContainsFunc(workloads, func(workload *unstructured.Unstructured) bool { return storage.Uses(workload, pvc) })
		ours := object.OwnerOf(pvc) == k.Release.Owner && k.isLeaving(object.NewRef(object.PVC, namespace, pvc.Name))
		return !mounted && !ours && object.FormerOwnerOf(pvc) != k.Release.Owner
	}), nil
}

// mayLeavePVCs judges by the release's own objects alone.
func (k passwordKeeper) mayLeavePVCs() bool {
	isPVC := func(child v1alpha1.Child) bool { return plan.RefOf(child).GroupKind() == object.PVC }
	return slices.ContainsFunc(k.leaving, isPVC) || slices.ContainsFunc(k.leavingWorkloads(), storage.UsesAny)
}

func (k passwordKeeper) leavingWorkloads() (workloads []*unstructured.Unstructured) {
	for _, obj := range k.content().Objects {
		obj.Ref = k.Target.Place(obj.Ref)
		if immutable.IsWorkload(obj.Ref.GroupKind()) && k.isLeaving(obj.Ref) {
			workload, _ := obj.Decode() // One that does not decode never ran.
			workloads = append(workloads, workload)
		}
	}
	return workloads
}

// isLeaving is true for all of an uninstall's objects, also those that it has deleted already.
func (k passwordKeeper) isLeaving(ref object.Ref) bool {
	_, stays := k.Status.Inventory()[ref.Key()]
	return k.Release.Deleting || !stays || slices.ContainsFunc(k.leaving, func(child v1alpha1.Child) bool { return plan.RefOf(child).Key() == ref.Key() })
}
