package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/refit-operator/refit/internal/kube/object"
)

// ErrNotServed says that the cluster has no such kind, so no such object either.
var ErrNotServed = errors.New("the cluster does not serve this kind")

// Resource is where the objects of a kind are served.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Place gives ref no namespace if the resource has none, and otherwise the default if it lacks one.
func (r Resource) Place(ref object.Ref, defaultNamespace string) object.Ref {
	ref.Namespace = cmp.Or(ref.Namespace, defaultNamespace)
	if !r.Namespaced {
		ref.Namespace = ""
	}
	return ref
}

// APIs is what a cluster served at one moment. It is never changed.
type APIs struct {
	// KubeVersion is the API server's version.
	KubeVersion string
	// Digest changes when the version or the set of APIs does.
	Digest string

	names     []string
	resources map[schema.GroupVersionKind]Resource
	preferred map[schema.GroupKind]schema.GroupVersionKind
	// dead holds the aggregated APIs that are registered and do not answer.
	dead map[schema.GroupVersion]error
}

func discover(client *discovery.DiscoveryClient) (*APIs, error) {
	server, err := client.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("asking for the cluster's version: %w", err)
	}
	_, lists, err := client.ServerGroupsAndResources()
	dead, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("discovering the cluster's APIs: %w", err)
	}
	return newAPIs(server.GitVersion, lists, dead), nil
}

func newAPIs(kubeVersion string, lists []*metav1.APIResourceList, dead map[schema.GroupVersion]error) *APIs {
	apis := &APIs{
		KubeVersion: kubeVersion, dead: dead,
		resources: map[schema.GroupVersionKind]Resource{}, preferred: map[schema.GroupKind]schema.GroupVersionKind{},
	}
	names := map[string]bool{}
	for groupVersion := range dead {
		names[groupVersion.String()] = true
	}
	for _, list := range lists {
		names[list.GroupVersion] = true
		for _, resource := range list.APIResources {
			names[list.GroupVersion+"/"+resource.Kind] = true
			apis.add(schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind), resource)
		}
	}
	apis.names = slices.Sorted(maps.Keys(names))
	apis.Digest = object.Hash(append([]string{kubeVersion}, apis.names...)...)
	return apis
}

func (a *APIs) add(kind schema.GroupVersionKind, resource metav1.APIResource) {
	if strings.Contains(resource.Name, "/") {
		return
	}
	a.resources[kind] = Resource{kind.GroupVersion().WithResource(resource.Name), resource.Namespaced}
	if best, known := a.preferred[kind.GroupKind()]; !known || version.CompareKubeAwareVersionStrings(kind.Version, best.Version) > 0 {
		a.preferred[kind.GroupKind()] = kind
	}
}

// Resource maps a kind. The error is ErrNotServed only if the kind is surely absent.
func (a *APIs) Resource(kind schema.GroupVersionKind) (Resource, error) {
	if resource, served := a.resources[kind]; served {
		return resource, nil
	}
	if err, isDead := a.dead[kind.GroupVersion()]; isDead {
		return Resource{}, fmt.Errorf("the aggregated API %s does not answer: %w", kind.GroupVersion(), err)
	}
	return Resource{}, fmt.Errorf("%s %s: %w", kind.GroupVersion(), kind.Kind, ErrNotServed)
}

// Current returns ref at a version that is still served, if there is one.
// It leaves a version of a dead aggregated API alone: that kind is not gone.
func (a *APIs) Current(ref object.Ref) object.Ref {
	if _, served := a.resources[ref.GVK()]; !served {
		if kind, known := a.preferred[ref.GroupKind()]; known {
			ref.APIVersion = kind.GroupVersion().String()
		}
	}
	return ref
}

// Names lists the APIs as .Capabilities.APIVersions does. A dead aggregated API
// keeps the kinds it has in earlier, lest a chart drop objects during its outage.
func (a *APIs) Names(earlier []string) []string {
	names := slices.Clone(a.names)
	for groupVersion := range a.dead {
		for _, name := range earlier {
			if strings.HasPrefix(name, groupVersion.String()+"/") {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
