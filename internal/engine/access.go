package engine

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	// editBinding gives the user refit:NAMESPACE the edit role there, as a role cannot be impersonated.
	editBinding = "refit:edit"
	// authorizerLag is how long after its creation a binding may still be unknown to an API server.
	authorizerLag = 2 * time.Second
)

func (p *pass) isRemote() bool {
	return p.Spec.Target != nil && p.Spec.Target.KubeconfigSecretRef != nil
}

// connect sets up the client that has the rights of the release's author.
func (p *pass) connect(ctx context.Context) error {
	if p.isRemote() {
		return p.connectRemote(ctx)
	}
	var user string
	switch {
	case p.Spec.ServiceAccountName != "":
		user = "system:serviceaccount:" + p.Owner.Namespace + ":" + p.Spec.ServiceAccountName
	case !p.Trusted:
		user = "refit:" + p.Owner.Namespace
		// An uninstall goes on without: a terminating namespace takes no new binding.
		if err := p.bindEdit(ctx, user); err != nil && !p.Deleting {
			return err
		}
	}
	// Both views share the subscriptions, but only the release's reads with the release's rights.
	p.client = p.engine.Local.As(user)
	p.view = p.home.As(p.client)
	return nil
}

func (p *pass) bindEdit(ctx context.Context, user string) error {
	ref := object.NewRef(object.RoleBinding, p.Owner.Namespace, editBinding)
	if binding, err := p.home.Child(ctx, ref); binding != nil || err != nil {
		p.freshBinding = binding != nil && time.Since(binding.CreationTimestamp.Time) < authorizerLag
		return err
	}
	operator := p.engine.Local.As("")
	if live, err := operator.Get(ctx, ref); live != nil || err != nil {
		p.freshBinding = live != nil && time.Since(live.GetCreationTimestamp().Time) < authorizerLag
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
	p.freshBinding = true
	if _, err = operator.Apply(ctx, binding, nil); apierrors.IsConflict(err) {
		return nil // Another release of the namespace was first.
	}
	return fault.Rejected(ref, err)
}

func (p *pass) connectRemote(ctx context.Context) error {
	cluster, err := p.remoteCluster(ctx)
	if last := p.engine.Remotes.Last(p.Owner); err != nil && p.Deleting && last != nil {
		cluster, err = last, nil
	}
	if err != nil {
		return err
	}
	leave, err := cluster.Enter()
	if err != nil {
		return err
	}
	p.leave, p.client = leave, cluster.As("")
	p.view = p.client.View(p.Owner)
	return nil
}

func (p *pass) remoteCluster(ctx context.Context) (*kube.Cluster, error) {
	name := p.Spec.Target.KubeconfigSecretRef.Name
	secret, err := p.secret(ctx, name, "spec.target.kubeconfigSecretRef")
	if err != nil {
		return nil, err
	}
	kubeconfig, found := secret.Data["kubeconfig"]
	if !found {
		kubeconfig = secret.Data["value"] // As Cluster API and Flux name it.
	}
	if len(kubeconfig) == 0 {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidKubeconfig, "Secret %s/%s has no key kubeconfig: add it", p.Owner.Namespace, name)
	}
	cluster, err := p.engine.Remotes.Connect(p.Owner, kubeconfig)
	if err != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidKubeconfig, "the kubeconfig in Secret %s/%s is refused: %w", p.Owner.Namespace, name, err)
	}
	return cluster, nil
}

// operator returns the client for the few things that Refit does with its own
// rights in the target cluster. In a remote one, it has no others than the release's.
func (p *pass) operator() kube.Client { return p.client.Cluster().As("") }

// input returns an object of the release's own namespace that the spec refers to, or nil.
func (p *pass) input(ctx context.Context, kind schema.GroupKind, name string) (*unstructured.Unstructured, error) {
	ref := object.NewRef(kind, p.Owner.Namespace, name)
	input, err := p.home.Input(ctx, ref)
	return input, fault.Rejected(ref, err)
}

func (p *pass) secret(ctx context.Context, name, field string) (*corev1.Secret, error) {
	input, err := p.input(ctx, object.Secret, name)
	if err != nil {
		return nil, err
	}
	if input == nil {
		return nil, fault.Stalled(v1alpha1.ReasonReferenceNotFound, "Secret %s/%s, which %s names, does not exist: create it", p.Owner.Namespace, name, field)
	}
	return object.As[corev1.Secret](input)
}
