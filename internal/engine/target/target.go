// Package target connects to the cluster that a release's objects go to, with the
// permissions of the release's author, and knows which objects there the release may take.
package target

import (
	"context"
	"errors"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/kube/storage"
)

const (
	// editBinding gives the user refit:NAMESPACE the edit role there, as a role cannot be impersonated.
	editBinding = "refit:edit"
	// authorizerLag is how long after its creation a binding may still be unknown to an API server.
	authorizerLag = 2 * time.Second
)

// Target is a release's connection during one reconcile.
type Target struct {
	Release *release.Release
	Local   *kube.Cluster
	Remotes *kube.Remotes
	// Home reads the release's own namespace with the operator's permissions.
	Home *kube.View

	// Client acts as the release in the target cluster, and View reads that. Connect sets them.
	Client kube.Client
	View   *kube.View

	// asCaller is true if a user's permissions stand in for the release's.
	asCaller bool
	// freshBinding is true while the authorizer may not know the namespace's binding yet.
	freshBinding bool
}

// Connect sets Client and View. Call Close afterwards, even if it fails.
func (t *Target) Connect(ctx context.Context) error {
	if t.Release.IsRemote() {
		return t.connectRemote(ctx)
	}
	var user string
	if !t.asCaller {
		user = t.Release.User()
	}
	if user != "" && t.Release.Spec.ServiceAccountName == "" {
		// An uninstall goes on without: a terminating namespace takes no new binding.
		if err := t.bindEdit(ctx, user); err != nil && !t.Release.Deleting {
			return err
		}
	}
	// Both views share the subscriptions, but only the release's reads with the release's permissions.
	t.Client = t.Local.As(user)
	t.View = t.Home.As(t.Client)
	return nil
}

func (t *Target) bindEdit(ctx context.Context, user string) error {
	ref := object.NewRef(object.RoleBinding, t.Release.Owner.Namespace, editBinding)
	if binding, err := t.Home.Child(ctx, ref); binding != nil || err != nil {
		t.freshBinding = binding != nil && time.Since(binding.CreationTimestamp.Time) < authorizerLag
		return err
	}
	operator := t.Local.As("")
	if live, err := operator.Get(ctx, ref); live != nil || err != nil {
		t.freshBinding = live != nil && time.Since(live.GetCreationTimestamp().Time) < authorizerLag
		return fault.Rejected(ref, err)
	}
	binding, err := object.From(ref, &rbacv1.RoleBinding{
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "edit"},
		Subjects: []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	})
	if err != nil {
		return err
	}
	object.SetLabel(binding, v1alpha1.LabelOrigin, v1alpha1.OriginKubernetes)
	t.freshBinding = true
	_, err = operator.Apply(ctx, binding, nil)
	if apierrors.IsConflict(err) {
		return nil // Another release of the namespace was first.
	}
	return fault.Rejected(ref, err)
}

func (t *Target) connectRemote(ctx context.Context) error {
	cluster, err := t.remoteCluster(ctx)
	if last := t.Remotes.Last(t.Release.Owner); err != nil && t.Release.Deleting && last != nil {
		cluster, err = last, nil
	}
	if err != nil {
		return err
	}
	if err := cluster.Unreachable(); err != nil {
		return err
	}
	t.Client = cluster.As("")
	t.View = t.Client.View(t.Release.Owner)
	return nil
}

func (t *Target) remoteCluster(ctx context.Context) (*kube.Cluster, error) {
	secret, err := t.Release.Secret(ctx, t.Home.Input, t.Release.Spec.Target.KubeconfigSecretRef.Name, "spec.target.kubeconfigSecretRef")
	if err != nil {
		return nil, err
	}
	kubeconfig, found := secret.Data["kubeconfig"]
	if !found {
		kubeconfig = secret.Data["value"] // As Cluster API and Flux name it.
	}
	if len(kubeconfig) == 0 {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidKubeconfig, "Secret %s/%s has no key kubeconfig: add it", secret.Namespace, secret.Name)
	}
	cluster, err := t.Remotes.Connect(t.Release.Owner, kubeconfig)
	if errors.Is(err, expansion.ErrLimit) {
		return nil, fault.Stalled(v1alpha1.ReasonLimitExceeded, "the kubeconfig in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	if err != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidKubeconfig, "the kubeconfig in Secret %s/%s is rejected: %w", secret.Namespace, secret.Name, err)
	}
	return cluster, nil
}

// Operator returns the client for the few things that Refit does with its own
// permissions in the target cluster. In a remote one, it has no others than the release's.
func (t *Target) Operator() kube.Client { return t.Client.Cluster().As("") }

// AtHome returns the client that acts as the release in the operator's cluster, wherever its objects go.
func (t *Target) AtHome() kube.Client {
	if t.Release.IsRemote() {
		return t.Local.As(t.Release.User())
	}
	return t.Client
}

// Storage finds out what holds data. The operator's permissions serve a release that may not list PVCs, as its data must be safe too.
func (t *Target) Storage() storage.Reader {
	if t.Client.Identity() == t.Operator().Identity() {
		return storage.Reader{t.Client}
	}
	return storage.Reader{t.Client, t.Operator()}
}

// APIs returns what the target cluster serves. Unlike View.APIs, it does not enqueue the release when that changes.
func (t *Target) APIs() *kube.APIs { return t.Client.Cluster().APIs() }

// Serves reports whether the cluster is known to serve an object's kind.
func (t *Target) Serves(ref object.Ref) bool {
	_, err := t.APIs().Resource(ref.GVK())
	return err == nil
}

// Place gives ref the namespace that its kind calls for, if the cluster serves the kind.
func (t *Target) Place(ref object.Ref) object.Ref {
	resource, err := t.APIs().Resource(ref.GVK())
	if err != nil {
		return ref
	}
	return resource.Place(ref, t.Release.Namespace())
}

// IsPremature reports whether a denial may only be the authorizer trailing a new binding.
func (t *Target) IsPremature(err error) bool {
	return t.freshBinding && fault.ReasonOf(err) == v1alpha1.ReasonPermissionDenied
}

// Outage returns a Stall if a remote cluster has stopped answering.
func (t *Target) Outage() error {
	if t.View == nil {
		return nil
	}
	return t.Client.Cluster().Unreachable()
}

// Unwatched reports whether something was read whose change would not enqueue the release.
func (t *Target) Unwatched() bool { return t.Home.Blind() || (t.View != nil && t.View.Blind()) }
