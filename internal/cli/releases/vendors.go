package releases

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
)

// Nothing marks a vendor's kind but the status of its resources. So a few of each custom kind are looked at.
const (
	sampleSize    = 20
	samplesAtOnce = 8
)

// Fleet lists the releases of all kinds that a label selector matches in a namespace, or for "" in all.
type Fleet struct {
	client              Client
	namespace, selector string
	vendors             []*Found
}

// Fleet finds the vendors' kinds that have releases now.
func (c Client) Fleet(ctx context.Context, namespace, selector string) (*Fleet, error) {
	vendors, err := c.sampleVendors(ctx, namespace, "", metav1.ListOptions{LabelSelector: selector, Limit: sampleSize})
	return &Fleet{client: c, namespace: namespace, selector: selector, vendors: vendors}, err
}

// HasVendors reports whether there are releases of other kinds than ChartRelease.
func (f *Fleet) HasVendors() bool { return len(f.vendors) > 0 }

// List returns the ChartReleases, then the others by kind.
func (f *Fleet) List(ctx context.Context) ([]*Found, error) {
	all, err := f.client.List(ctx, f.namespace, f.selector)
	if onlyVendors := f.HasVendors() && (errors.Is(err, errNotServed) || apierrors.IsForbidden(err)); err != nil && !onlyVendors {
		return nil, err
	}
	for _, sample := range f.vendors {
		found, err := f.client.list(ctx, sample.resource, f.namespace, metav1.ListOptions{LabelSelector: f.selector})
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// sampleVendors returns one release of each vendor's kind that has any among those which options select. kind, if it is given, is written as for kubectl.
func (c Client) sampleVendors(ctx context.Context, namespace, kind string, options metav1.ListOptions) ([]*Found, error) {
	resources, err := c.customResources(kind)
	samples := make([]*Found, len(resources))
	var group errgroup.Group
	group.SetLimit(samplesAtOnce)
	for i, resource := range resources {
		group.Go(func() error {
			found, _ := c.list(ctx, resource, namespace, options) // Most kinds are others', which the user need not be able to list.
			if first := slices.IndexFunc(found, isReconciled); first >= 0 {
				samples[i] = found[first]
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.DeleteFunc(samples, func(sample *Found) bool { return sample == nil }), err
}

func isReconciled(found *Found) bool { return found.Packaged != nil }

func (c Client) customResources(kind string) (resources []schema.GroupVersionResource, _ error) {
	lists, err := c.discovery.ServerPreferredNamespacedResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discovering the cluster's APIs: %w", err)
	}
	kind, group, _ := strings.Cut(kind, ".")
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion) // The server has written it.
		if scheme.Scheme.IsGroupRegistered(version.Group) || !strings.HasPrefix(version.Group, group) {
			continue
		}
		for _, resource := range list.APIResources {
			names := append([]string{"", resource.Name, strings.ToLower(resource.Kind)}, resource.ShortNames...)
			if slices.Contains(names, kind) && slices.Contains(resource.Verbs, "watch") && version.WithResource(resource.Name).GroupResource() != chartReleases.GroupResource() {
				resources = append(resources, version.WithResource(resource.Name))
			}
		}
	}
	slices.SortFunc(resources, func(a, b schema.GroupVersionResource) int { return strings.Compare(a.String(), b.String()) })
	return resources, nil
}
