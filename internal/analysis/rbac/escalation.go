package rbac

import (
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Kubernetes lets a ServiceAccount write or bind a role only if it has the role's
// rules, or has the verbs escalate and bind. Granting the rules is safer: whoever
// may escalate a role can put anything in it.

func (n *Needs) addRole(content *unstructured.Unstructured) error {
	role, err := object.As[rbacv1.ClusterRole](content) // A Role has a subset of its fields.
	if err != nil {
		return err
	}
	if role.AggregationRule != nil {
		n.warn("ClusterRole %s aggregates others, which needs the verb escalate: the ServiceAccount can then put any rule in it", role.Name)
		n.grant(kube.PermissionsFor(n.resource(object.ClusterRole), "", n.roleName(role.Name), "bind", "escalate")...)
	}
	for _, rule := range role.Rules {
		n.hold(rule, role.Namespace)
	}
	return nil
}

func (n *Needs) hold(rule rbacv1.PolicyRule, namespace string) {
	for _, url := range rule.NonResourceURLs {
		n.urls = with(n.urls, url, slices.Concat(n.urls[url], rule.Verbs))
	}
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			for _, verb := range rule.Verbs {
				for _, name := range n.namesToHold(rule.ResourceNames, verb, resource) {
					n.grant(kube.Permission{Verb: verb, Group: group, Resource: resource, Namespace: namespace, Name: name})
				}
			}
		}
	}
}

// lendsPower has the verbs that give their holder what the named object allows, which for some other name is everything.
var lendsPower = []string{"use", "bind", "escalate", "impersonate", "approve", "sign", "attest"}

// namesToHold returns a rule's names, or "" for any.
func (n *Needs) namesToHold(names []string, verb, resource string) []string {
	isPowerful := slices.Contains(lendsPower, verb) || verb == rbacv1.VerbAll || resource == scc.Resource
	if len(names) == 0 || (n.AnyName && !isPowerful) {
		return []string{""}
	}
	if n.VariableNames.HasAny(names...) {
		n.warn("a role has %s on %s whose names differ from release to release, so the operator has that on all of them: to avoid it, use fixed names", verb, resource)
		return []string{""}
	}
	return names
}

// NamesInRoles returns the resourceNames of all rules of a revision's roles.
func NamesInRoles(content *revision.Revision) sets.Set[string] {
	names := sets.New[string]()
	for _, obj := range content.AllObjects() {
		var role rbacv1.ClusterRole
		if obj.Ref.GroupKind().Group != rbacv1.GroupName || json.Unmarshal(obj.Body, &role) != nil { // Add reports one that does not decode.
			continue
		}
		for _, rule := range role.Rules {
			names.Insert(rule.ResourceNames...)
		}
	}
	return names
}

// addBinding adds the permission to bind a role from outside the chart, whose rules are not known.
func (n *Needs) addBinding(binding *unstructured.Unstructured, all []manifest.Object) {
	kind, name := object.ClusterRole, fields.Pointer{"roleRef", "name"}.Text(binding.Object)
	role := object.NewRef(kind, "", name)
	if (fields.Pointer{"roleRef", "kind"}).Text(binding.Object) == object.Role.Kind {
		kind, role = object.Role, object.NewRef(object.Role, binding.GetNamespace(), name)
	}
	if !slices.ContainsFunc(all, func(obj manifest.Object) bool { return obj.Ref.Key() == role.Key() }) {
		n.grant(kube.PermissionsFor(n.resource(kind), binding.GetNamespace(), name, "bind")...)
	}
}

// roleName returns the name of one of the chart's roles, unless it may differ from release to release.
func (n *Needs) roleName(name string) string {
	if n.AnyName {
		return ""
	}
	return name
}
