package ship

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/internal/fields"
	"github.com/refit-operator/refit/internal/object"
	"github.com/refit-operator/refit/internal/plan"
	"github.com/refit-operator/refit/internal/recreate"
)

// needs are rights, in a release's namespace or beyond it.
type needs struct {
	Namespaced []rbacv1.PolicyRule `json:"namespaced,omitempty"`
	Cluster    []rbacv1.PolicyRule `json:"cluster,omitempty"`
}

func (n needs) with(more needs) needs {
	cluster := compact(slices.Concat(n.Cluster, more.Cluster))
	return needs{Namespaced: compact(slices.Concat(n.Namespaced, more.Namespaced), cluster...), Cluster: cluster}
}

func (n *needs) add(local bool, rules ...rbacv1.PolicyRule) {
	if local {
		n.Namespaced = append(n.Namespaced, rules...)
	} else {
		n.Cluster = append(n.Cluster, rules...)
	}
}

// needsOf returns what it takes to run a trial's release, and what it takes only to be rid of it.
func needsOf(tried trial) (all, removal needs, _ error) {
	for _, obj := range tried.objects {
		ref := object.RefOf(obj)
		resource, local := tried.locate(ref)
		verbs := append(plan.VerbsFor(ref), "list", "watch")
		all.add(local, rule(resource.Group, resource.Resource, verbs...))
		removal.add(local, rule(resource.Group, resource.Resource, slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool { return verb == "create" })...))

		asRelease, asOperator := recreate.Rights(obj)
		for _, right := range slices.Concat(asRelease, asOperator) {
			all.add(local, rule(right.Group, right.Resource, right.Verb))
			removal.add(local, rule(right.Group, right.Resource, right.Verb))
		}
		if kind := ref.GroupKind(); kind == object.Deployment || kind == object.StatefulSet {
			all.add(local, rule(object.Autoscaler.Group, "horizontalpodautoscalers", "list"))
		} else if kind == object.Namespace {
			all.add(false, rule("", "persistentvolumeclaims", "list"))
		}
		granted, err := tried.toGrant(obj)
		if err != nil {
			return all, removal, err
		}
		all.add(local, granted...)
	}
	for _, ref := range tried.lookups {
		resource, local := tried.locate(ref)
		verb := "get"
		if ref.Name == "" {
			verb = "list"
		}
		all.add(local && ref.Namespace != "", rule(resource.Group, resource.Resource, verb))
	}
	return all, removal, nil
}

// rbacObject has the fields of roles and of bindings.
type rbacObject struct {
	Rules           []rbacv1.PolicyRule     `json:"rules"`
	AggregationRule *rbacv1.AggregationRule `json:"aggregationRule"`
	RoleRef         rbacv1.RoleRef          `json:"roleRef"`
}

// toGrant returns what Kubernetes wants to see before it lets anyone write a role or a binding.
func (t trial) toGrant(obj *unstructured.Unstructured) ([]rbacv1.PolicyRule, error) {
	if obj.GroupVersionKind().Group != rbacv1.GroupName {
		return nil, nil
	}
	typed, err := object.As[rbacObject](obj)
	if err != nil {
		return nil, err
	}
	rules := typed.Rules
	if typed.AggregationRule != nil {
		rules = append(rules, rule(rbacv1.GroupName, "clusterroles", "escalate"))
	}
	if role := typed.RoleRef; role.Name != "" && !t.definesRules(role) {
		bind := rule(rbacv1.GroupName, strings.ToLower(role.Kind)+"s", "bind")
		bind.ResourceNames = []string{role.Name}
		rules = append(rules, bind)
	}
	for i, rule := range rules {
		// A name that follows from the release's cannot be known in advance.
		if slices.ContainsFunc(rule.ResourceNames, func(name string) bool { return strings.Contains(name, probe) }) {
			rules[i].ResourceNames = nil
		}
	}
	return rules, nil
}

func (t trial) definesRules(role rbacv1.RoleRef) bool {
	return slices.ContainsFunc(t.objects, func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == role.Kind && obj.GetName() == role.Name && obj.Object["aggregationRule"] == nil
	})
}

// locate returns an object's resource, and whether the object is surely in the release's namespace.
func (t trial) locate(ref object.Ref) (resource schema.GroupResource, local bool) {
	kind := ref.GroupKind()
	resource = schema.GroupResource{Group: kind.Group, Resource: pluralOf(kind.Kind)}
	namespaced := ref.Namespace != ""
	if scheme.Scheme.IsGroupRegistered(kind.Group) || kind == object.CRD || kind == object.APIService {
		namespaced = !slices.Contains(clusterKinds, kind.Kind)
	}
	for _, obj := range t.objects {
		spec := func(path ...string) string { return append(fields.Pointer{"spec"}, path...).Text(obj.Object) }
		if obj.GetKind() == object.CRD.Kind && spec("group") == kind.Group && spec("names", "kind") == kind.Kind {
			resource.Resource, namespaced = spec("names", "plural"), spec("scope") == "Namespaced"
		}
	}
	return resource, namespaced && (ref.Namespace == "" || ref.Namespace == probeNamespace)
}

// clusterKinds are the built-in kinds that have no namespace.
var clusterKinds = strings.Fields(`APIService CertificateSigningRequest ClusterRole ClusterRoleBinding ClusterTrustBundle ComponentStatus
	CSIDriver CSINode CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema IngressClass IPAddress MutatingAdmissionPolicy
	MutatingAdmissionPolicyBinding MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration
	ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersionMigration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding
	ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass`)

// pluralOf guesses the resource of a kind, as its author most likely named it.
func pluralOf(kind string) string {
	singular := strings.ToLower(kind)
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(singular, ending) })
	}
	switch {
	case endsIn("ay", "ey", "oy"):
		return singular + "s"
	case endsIn("x", "ch", "sh"):
		return singular + "es"
	case endsIn("s") && !endsIn("ss", "us", "is", "as"):
		return singular
	}
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}
