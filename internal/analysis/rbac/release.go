package rbac

import (
	"cmp"
	"context"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/dependency"
	enginerelease "github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// AddRelease adds what a release needs: for the objects in its status, for the version that it asks for, and for further versions.
func (n *Needs) AddRelease(ctx context.Context, renderer *offline.Renderer, release *v1alpha1.ChartRelease, versions ...string) error {
	version, err := renderer.Version(ctx, release)
	if err != nil {
		return err
	}
	asked, namespace := enginerelease.Of(release, nil), offline.Namespace(release)
	n.Tests = n.Tests || release.Spec.Test.Enable
	for _, version := range slices.Concat([]string{version}, versions) {
		drafter, err := renderer.Drafter(ctx, release, version)
		if err != nil {
			return err
		}
		if err := n.addChart(ctx, drafter, namespace); err != nil {
			return err
		}
	}
	for _, child := range release.Status.Inventory {
		isTarget := asked.CreatesNamespace() && child.Kind == object.Namespace.Kind && child.Name == namespace
		if child.Role != v1alpha1.ChildForeign && !isTarget {
			n.AddChild(object.Ref(child.ObjectReference))
		}
	}
	if asked.Adopts() {
		for _, storage := range storageNamespaces(asked) {
			n.AddAdoption(storage)
		}
	}
	if !asked.IsRemote() {
		n.grant(dependency.Permissions(asked.Owner, asked.Dependencies()...)...)
	}
	return nil
}

// storageNamespaces returns where an adoption looks for Helm's records. Flux keeps them beside its own resource.
func storageNamespaces(r *enginerelease.Release) []string {
	if r.StorageNamespace() != "" {
		return []string{r.StorageNamespace()}
	}
	return slices.Compact([]string{r.Namespace(), cmp.Or(r.Owner.Namespace, r.Namespace())})
}

// AddAdopted adds the objects of the Helm release that a release is to adopt, which it prunes if its chart lacks them.
func (n *Needs) AddAdopted(ctx context.Context, client kube.Client, release *v1alpha1.ChartRelease) error {
	namespace := offline.Namespace(release)
	for _, storage := range storageNamespaces(enginerelease.Of(release, nil)) {
		helm, err := helmstorage.Find(ctx, client, storage, cmp.Or(release.Spec.ReleaseName, release.Name))
		if err != nil {
			return err
		}
		if helm == nil || helm.Namespace != namespace {
			continue
		}
		for _, ref := range helm.Objects() {
			n.AddChild(n.place(ref, namespace))
		}
	}
	return nil
}

// WarnOfNames warns of each granted name that clean would hide. A rule needs the very name: to leave it out would grant every object of the kind.
func (n *Needs) WarnOfNames(clean func(string) string) {
	for permission := range n.permissions {
		if clean(permission.Name) != permission.Name {
			n.warn("a name of %s in these rules may hold a Secret's value: treat the output as that Secret", permission.Resource)
		}
	}
}

// addChart adds an install and an upgrade, as a chart may render other objects for each.
func (n *Needs) addChart(ctx context.Context, drafter revision.Drafter, namespace string) error {
	installed, err := offline.Install(ctx, drafter)
	if err != nil {
		return err
	}
	if err := n.Add(installed, namespace); err != nil {
		return err
	}
	upgraded, err := offline.Upgrade(ctx, drafter, installed)
	if err != nil {
		return err
	}
	// Names that contain the revision or a random part cannot be granted in advance.
	second, err := offline.Install(ctx, drafter)
	if err != nil {
		return err
	}
	for _, ref := range slices.Concat(refsOf(upgraded), refsOf(second)) {
		if !slices.Contains(refsOf(installed), ref) {
			ref.Name = ""
			n.AddChild(n.place(ref, namespace))
		}
	}
	return n.Add(upgraded, namespace)
}

func refsOf(content *revision.Revision) (refs []object.Ref) {
	for _, obj := range content.Objects {
		refs = append(refs, obj.Ref)
	}
	for _, hook := range content.Hooks {
		refs = append(refs, hook.Ref)
	}
	return refs
}
