// Package eject hands a release to Helm. Each step can be repeated, and the ChartRelease is deleted last.
package eject

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/cli/releases"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/ssa"
)

const (
	poll = 200 * time.Millisecond
	// patience is how long the operator may take to stand by, or to let go.
	patience    = time.Minute
	helmManager = "helm"
)

// Ejector works with the user's permissions.
type Ejector struct {
	Cluster         *kube.Cluster
	Namespace, Name string
	// StorageNamespace is where Helm's record goes, if not where the spec says.
	StorageNamespace string
	// Renderer finds the chart, for Helm's record and to see what Helm would generate anew.
	Renderer           *offline.Renderer
	DryRun, NoOperator bool
	Warn               func(string)
}

// ejection is that of one release.
type ejection struct {
	Ejector
	resource *v1alpha1.ChartRelease
	release  *release.Release
	target   kube.Client
}

// Eject returns what it has to say of the result.
func (e Ejector) Eject(ctx context.Context) (string, error) {
	x := &ejection{Ejector: e}
	if err := x.reload(ctx); err != nil {
		return "", err
	}
	if x.resource == nil {
		return e.alreadyEjected(ctx)
	}
	var err error
	x.target, err = releases.TargetOf(ctx, e.Cluster, x.release)
	if err != nil {
		return "", err
	}
	if err := x.checkEjectable(ctx); err != nil {
		return "", err
	}
	if !x.release.Deleting {
		x.warnOfNeighbours(ctx)
		err = x.handOver(ctx)
	}
	if err != nil || e.DryRun {
		return "Nothing was changed.", err
	}
	result := fmt.Sprintf("Helm now has the release %s. See it with `helm status %[1]s -n %s`.", x.release.Name(), x.storageNamespace())
	return result, x.remove(ctx)
}

func (e Ejector) ref() object.Ref {
	return object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind, Namespace: e.Namespace, Name: e.Name}
}

func (e Ejector) alreadyEjected(ctx context.Context) (string, error) {
	helm, err := helmstorage.Find(ctx, e.Cluster.As(""), cmp.Or(e.StorageNamespace, e.Namespace), e.Name)
	if helm == nil {
		return "", cmp.Or(err, fmt.Errorf("%s does not exist: if it was ejected, `helm list --all-namespaces` shows its release", e.ref()))
	}
	return fmt.Sprintf("There is no ChartRelease, and Helm has the release %s.", e.Name), nil
}

// reload sets resource to nil if the ChartRelease is gone.
func (x *ejection) reload(ctx context.Context) error {
	live, err := x.Cluster.As("").Get(ctx, x.ref())
	if live == nil {
		x.resource = nil
		return err
	}
	x.resource, err = object.As[v1alpha1.ChartRelease](live)
	if err == nil {
		x.release = release.Of(x.resource, nil)
	}
	return err
}

func (x *ejection) storageNamespace() string {
	return cmp.Or(x.StorageNamespace, x.release.StorageNamespace(), x.release.Namespace())
}

// checkEjectable rejects a release that Helm could not go on from.
func (x *ejection) checkEjectable(ctx context.Context) error {
	helm, err := helmstorage.Find(ctx, x.target, x.storageNamespace(), x.release.Name())
	if err != nil {
		return err
	}
	history := lifecycle.History(x.release.Status.History)
	switch current := history.Current(); {
	case x.release.Deleting && helm != nil && x.release.Spec.DeletionPolicy == v1alpha1.DeletionOrphan:
		return nil
	case x.release.Deleting:
		return errors.New("it is being uninstalled")
	case current == nil || current.Phase != v1alpha1.PhaseDeployed || x.release.Status.Handover != nil:
		return errors.New("its latest revision is not deployed: let that finish, or go back with `refit rollback`")
	case helm != nil && helm.EjectedFrom != x.release.UID:
		return fmt.Errorf("another Helm release %s/%s exists: find out whose that is with `helm status`", x.storageNamespace(), x.release.Name())
	default:
		return nil
	}
}

// warnOfNeighbours names what will no longer find the release.
func (x *ejection) warnOfNeighbours(ctx context.Context) {
	switch storage, target := x.storageNamespace(), x.release.Namespace(); {
	case storage != target:
		x.Warn(fmt.Sprintf("the record goes into %s, where only Flux can use it: helm upgrade would install a second copy there. For Helm, pass --storage-namespace %s", storage, target))
	case storage != x.Namespace:
		x.Warn(fmt.Sprintf("the record goes into %s. For Flux to find it, the HelmRelease needs storageNamespace: %[1]s", storage))
	}
	all := object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind}
	others, err := x.Cluster.As("").List(ctx, all, labels.Everything())
	if apierrors.IsForbidden(err) {
		all.Namespace = x.Namespace
		others, err = x.Cluster.As("").List(ctx, all, labels.Everything())
	}
	if err != nil {
		x.Warn("it is not known which releases depend on this one: " + err.Error())
		return
	}
	for i := range others.Items {
		if other := release.Decode(&others.Items[i], release.ReadChartReleaseSpec); slices.Contains(other.Dependencies(), x.release.Owner) {
			x.Warn(other.Owner.Describe() + " would wait for this release at its next change: remove it from that one's spec.dependsOn")
		}
	}
}

func (x *ejection) handOver(ctx context.Context) error {
	before := lifecycle.History(x.release.Status.History).Latest().Number
	content, err := x.content(ctx)
	if err != nil {
		return err
	}
	record, err := x.record(ctx, content)
	if err != nil || x.DryRun {
		return err
	}
	// What would reject the record, as its size may, must not leave the release suspended.
	if _, err := x.target.DryRun().Create(ctx, record); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("writing Helm's record: %w", err)
	}
	if err := x.suspend(ctx); err != nil {
		return err
	}
	if lifecycle.History(x.release.Status.History).Latest().Number != before {
		return errors.New("an upgrade has just begun, and the release is now suspended: clear spec.suspend and deletionPolicy, let it finish, and run this again")
	}
	if _, err := x.target.Create(ctx, record); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("writing Helm's record: %w; the release is suspended until you run this again", err)
	}
	for _, child := range x.release.Status.Inventory {
		if err := x.giveToHelm(ctx, child, content); err != nil {
			return fmt.Errorf("%s: %w; the release is suspended until you run this again", plan.RefOf(child), err)
		}
	}
	return nil
}

// suspend also sets the policy Orphan, so that from now on no deletion of the ChartRelease uninstalls anything.
func (x *ejection) suspend(ctx context.Context) error {
	patch := kube.Patch{Spec: map[string]any{"suspend": true, "deletionPolicy": v1alpha1.DeletionOrphan}}
	if _, err := x.Cluster.As("").Patch(ctx, x.ref(), &metav1.ObjectMeta{UID: x.release.UID}, patch); err != nil {
		return fmt.Errorf("suspending it: %w", err)
	}
	err := x.await(ctx, func() bool {
		if x.resource == nil || x.NoOperator {
			return true
		}
		ready := meta.FindStatusCondition(x.release.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == v1alpha1.ReasonSuspended && ready.ObservedGeneration == x.release.Generation
	})
	if err == nil && x.resource == nil {
		return errors.New("somebody has deleted it meanwhile")
	}
	return err
}

func (x *ejection) await(ctx context.Context, done func() bool) error {
	err := wait.PollUntilContextTimeout(ctx, poll, patience, true, func(ctx context.Context) (bool, error) {
		err := x.reload(ctx)
		return err == nil && done(), err
	})
	if wait.Interrupted(err) {
		return errors.New("it is suspended, but no operator has answered: start it, or pass --no-operator, and run this again")
	}
	return err
}

// giveToHelm takes Refit's marks off a child, and puts Helm's on one that Helm's record lists.
func (x *ejection) giveToHelm(ctx context.Context, child v1alpha1.Child, content *revision.Revision) error {
	ref := x.target.Cluster().APIs().Current(plan.RefOf(child))
	marks := kube.PatchMetadata{
		Labels:      map[string]*string{v1alpha1.LabelOrigin: nil},
		Annotations: map[string]*string{v1alpha1.AnnotationOwner: nil, object.AnnotationIntent: nil},
	}
	if obj, found := content.Find(ref); found && x.isListed(obj) {
		marks.Labels["app.kubernetes.io/managed-by"] = new("Helm")
		marks.Annotations[helmstorage.AnnotationName], marks.Annotations[helmstorage.AnnotationNamespace] = new(x.release.Name()), new(x.release.Namespace())
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := x.target.Get(ctx, ref)
		if live == nil || child.Role == v1alpha1.ChildForeign {
			return err
		}
		switch owner := object.OwnerOf(live); {
		case owner == x.release.Owner:
			live, err = x.target.Patch(ctx, ref, live, kube.Patch{Metadata: marks})
		case !owner.IsZero():
			return nil
		}
		if err == nil {
			_, err = ssa.SetManagers(ctx, x.target, live, func(o fields.Ownership) ([]metav1.ManagedFieldsEntry, error) { return o.GiveTo(helmManager) })
		}
		return err
	})
}

func (x *ejection) store() revision.Store {
	home := x.Cluster.As("")
	return revision.Store{Client: home, View: home.View(x.release.Owner), Owner: x.release.Owner, UID: x.release.UID, Cache: revision.NewCache()}
}

// remove names the resourceVersion, so that it cannot delete a release whose policy somebody has just set back.
func (x *ejection) remove(ctx context.Context) error {
	home := x.Cluster.As("")
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := x.reload(ctx); err != nil || x.resource == nil {
			return err
		}
		if x.release.Spec.DeletionPolicy != v1alpha1.DeletionOrphan {
			return errors.New("something, such as a GitOps tool, has set its deletionPolicy back: stop that, and run this again")
		}
		if err := home.Delete(ctx, x.ref(), x.resource, metav1.DeletePropagationBackground); err != nil || !x.NoOperator {
			return err
		}
		return x.finalize(ctx)
	})
	if err != nil {
		return err
	}
	return x.await(ctx, func() bool { return x.resource == nil || !slices.Contains(x.resource.Finalizers, v1alpha1.Finalizer) })
}

// finalize does what the operator would.
func (x *ejection) finalize(ctx context.Context) error {
	if err := x.store().Purge(ctx); err != nil {
		return err
	}
	if err := x.reload(ctx); err != nil || x.resource == nil {
		return err
	}
	others := slices.DeleteFunc(append([]string{}, x.resource.Finalizers...), func(name string) bool { return name == v1alpha1.Finalizer })
	_, err := x.Cluster.As("").Patch(ctx, x.ref(), x.resource, kube.Patch{Metadata: kube.PatchMetadata{Finalizers: others}})
	return err
}
