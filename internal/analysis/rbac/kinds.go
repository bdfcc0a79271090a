package rbac

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Client libraries do not know which of Kubernetes' own kinds have no namespace.
var (
	clusterScopedGroups = []string{
		"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "flowcontrol.apiserver.k8s.io", "node.k8s.io",
	}
	clusterScopedKinds = []string{
		"CSIDriver", "CSINode", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding", "ClusterTrustBundle", "ComponentStatus",
		"DeviceClass", "DeviceTaintRule", "IPAddress", "IngressClass", "Namespace", "Node", "PersistentVolume", "PodSecurityPolicy",
		"PriorityClass", "ResourceSlice", "ServiceCIDR", "StorageClass", "VolumeAttachment", "VolumeAttributesClass",
	}
)

func (n *Needs) learnKinds(objects []manifest.Object) error {
	defined, err := plan.DefinedKinds(objects)
	for kind, resource := range defined {
		n.defined = with(n.defined, kind.GroupKind(), resource)
	}
	return err
}

// LearnFrom takes up the kinds that the CRDs of another release define.
func (n *Needs) LearnFrom(other *Needs) {
	for kind, resource := range other.defined {
		n.defined = with(n.defined, kind, resource)
	}
}

func (n *Needs) resource(kind schema.GroupKind) kube.Resource {
	if resource, defined := n.defined[kind]; defined {
		return resource
	}
	if n.APIs != nil {
		if resource, err := n.APIs.Resource(n.APIs.Current(object.NewRef(kind, "", "")).GVK()); err == nil {
			return resource
		}
	}
	resource := kube.Resource{GroupVersionResource: plural(kind)}
	if slices.Contains(clusterScopedGroups, kind.Group) {
		return resource
	}
	if scheme.Scheme.IsGroupRegistered(kind.Group) {
		resource.Namespaced = !slices.Contains(clusterScopedKinds, kind.Kind)
		return resource
	}
	if namespaced, known := openShiftScope(kind); known {
		resource.Namespaced = namespaced
		return resource
	}
	// A wrong guess of cluster scope would grant a tenant the kind in every namespace. An operator has that anyway.
	resource.Namespaced = !n.Operator || (!strings.HasPrefix(kind.Kind, "Cluster") && !strings.HasSuffix(kind.Kind, "Class"))
	scope := map[bool]string{true: "namespaced", false: "cluster-scoped"}[resource.Namespaced]
	n.warn("no definition of %s is available, so it is assumed to be the %s resource %s", kind, scope, resource.Resource)
	return resource
}

func plural(kind schema.GroupKind) schema.GroupVersionResource {
	guess, singular := meta.UnsafeGuessKindToResource(kind.WithVersion("v1"))
	switch name := singular.Resource; {
	case strings.HasSuffix(name, "ay"), strings.HasSuffix(name, "ey"):
		guess.Resource = name + "s" // Not "gatewaies".
	case name == scc.Resource:
		guess.Resource = name
	}
	return guess
}
