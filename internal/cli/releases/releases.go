// Package releases reads releases with a user's credentials, for the command line: ChartReleases, and the resources of vendors' kinds.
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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// ErrNotFound says that a release does not exist.
var ErrNotFound = errors.New("does not exist")

var (
	errNotServed  = errors.New("the cluster does not serve ChartReleases: install Refit first")
	chartReleases = v1alpha1.GroupVersion.WithResource("chartreleases")
)

// Client reads releases.
type Client struct {
	dynamic   dynamic.Interface
	discovery discovery.DiscoveryInterface
}

// NewClient does no I/O.
func NewClient(config *rest.Config) (c Client, err error) {
	config = rest.CopyConfig(config)
	config.WarningHandler = rest.NoWarnings{} // A look at every kind meets deprecated ones.
	if c.dynamic, err = dynamic.NewForConfig(config); err == nil {
		c.discovery, err = discovery.NewDiscoveryClientForConfig(config)
	}
	if err != nil {
		return Client{}, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return c, nil
}

// Owner returns the identity that a release's children bear.
func Owner(release *v1alpha1.ChartRelease) object.Owner {
	return object.Owner{Group: v1alpha1.GroupVersion.Group, Kind: v1alpha1.ChartReleaseKind, Namespace: release.Namespace, Name: release.Name}
}

// Get returns a ChartRelease, or an error that wraps ErrNotFound.
func (c Client) Get(ctx context.Context, namespace, name string) (*v1alpha1.ChartRelease, error) {
	resource, err := c.dynamic.Resource(chartReleases).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("ChartRelease %s/%s %w: `refit status -A` lists those that do", namespace, name, ErrNotFound)
	}
	return decode(resource, err)
}

// List returns the ChartReleases that a label selector matches in a namespace, or for "" in all. Some may be Undecodable.
func (c Client) List(ctx context.Context, namespace, selector string) ([]*Found, error) {
	found, err := c.list(ctx, chartReleases, namespace, metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) {
		return nil, errNotServed
	}
	return found, err
}

func (c Client) list(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (found []*Found, _ error) {
	list, err := c.dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	for i := range list.Items {
		found = append(found, newFound(resource, &list.Items[i]))
	}
	return found, nil
}

// watch follows the ChartRelease with a name, or for "" all that List returns.
func (c Client) watch(ctx context.Context, namespace, name, selector string) (watch.Interface, error) {
	options := metav1.ListOptions{LabelSelector: selector}
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	return c.dynamic.Resource(chartReleases).Namespace(namespace).Watch(ctx, options)
}

// Try returns a release as the server would store it, without storing it. One that has a UID is an update.
func (c Client) Try(ctx context.Context, release *v1alpha1.ChartRelease) (*v1alpha1.ChartRelease, error) {
	ref := object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.ChartReleaseKind, Namespace: release.Namespace, Name: release.Name}
	resource, err := object.From(ref, release)
	if err != nil {
		return nil, err
	}
	api, dryRun := c.dynamic.Resource(chartReleases).Namespace(release.Namespace), []string{metav1.DryRunAll}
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
