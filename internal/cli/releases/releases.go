// Package releases reads ChartReleases with a user's credentials, for the command line.
package releases

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// ErrNotFound says that a release does not exist.
var ErrNotFound = errors.New("does not exist")

// Client reads releases.
type Client struct {
	api dynamic.NamespaceableResourceInterface
}

// NewClient does no I/O.
func NewClient(config *rest.Config) (Client, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return Client{}, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return Client{api: client.Resource(v1alpha1.GroupVersion.WithResource("chartreleases"))}, nil
}

// Owner returns the identity that a release's children bear.
func Owner(release *v1alpha1.ChartRelease) object.Owner {
	return object.Owner{Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.ChartReleaseKind, Namespace: release.Namespace, Name: release.Name}
}

// Get returns a release, or an error that wraps ErrNotFound.
func (c Client) Get(ctx context.Context, namespace, name string) (*v1alpha1.ChartRelease, error) {
	resource, err := c.api.Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("ChartRelease %s/%s %w: `refit status -A` lists those that do", namespace, name, ErrNotFound)
	}
	return decode(resource, err)
}

// List returns the releases that a label selector matches in a namespace, or for "" in all.
func (c Client) List(ctx context.Context, namespace, selector string) ([]*v1alpha1.ChartRelease, error) {
	list, err := c.api.Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		return nil, errors.New("the cluster does not serve ChartReleases: install Refit first")
	} else if err != nil {
		return nil, fmt.Errorf("listing releases: %w", err)
	}
	releases := make([]*v1alpha1.ChartRelease, len(list.Items))
	for i := range list.Items {
		if releases[i], err = decode(&list.Items[i], nil); err != nil {
			return nil, err
		}
	}
	return releases, nil
}

// watch follows the release with a name, or for "" all that List returns.
func (c Client) watch(ctx context.Context, namespace, name, selector string) (watch.Interface, error) {
	options := metav1.ListOptions{LabelSelector: selector}
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	return c.api.Namespace(namespace).Watch(ctx, options)
}

// Try returns a release as the server would store it, without storing it. One that has a UID is an update.
func (c Client) Try(ctx context.Context, release *v1alpha1.ChartRelease) (*v1alpha1.ChartRelease, error) {
	ref := object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind, Namespace: release.Namespace, Name: release.Name}
	resource, err := object.From(ref, release)
	if err != nil {
		return nil, err
	}
	api, dryRun := c.api.Namespace(release.Namespace), []string{metav1.DryRunAll}
	if release.UID == "" {
		return decode(api.Create(ctx, resource, metav1.CreateOptions{DryRun: dryRun}))
	}
	return decode(api.Update(ctx, resource, metav1.UpdateOptions{DryRun: dryRun}))
}

// decode goes through JSON as the controller does, so that both find the same digest of the values.
func decode(resource *unstructured.Unstructured, err error) (*v1alpha1.ChartRelease, error) {
	if err != nil {
		return nil, err
	}
	release := &v1alpha1.ChartRelease{}
	encoded, err := json.Marshal(resource.Object)
	if err == nil {
		err = json.Unmarshal(encoded, release)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", object.RefOf(resource), err)
	}
	return release, nil
}
