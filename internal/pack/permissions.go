package pack

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/internal/analysis/rbac"
	"github.com/refit-operator/refit/internal/kube/object"
)

// needs are permissions, in a release's namespace or beyond it.
type needs struct {
	Namespaced []rbacv1.PolicyRule `json:"namespaced,omitempty"`
	Cluster    []rbacv1.PolicyRule `json:"cluster,omitempty"`
}

func (n needs) with(more needs) needs {
	cluster := rbac.Compact(slices.Concat(n.Cluster, more.Cluster))
	return needs{Namespaced: rbac.Compact(slices.Concat(n.Namespaced, more.Namespaced), cluster...), Cluster: cluster}
}

// removal keeps the permissions to find, hand over and delete objects, and drops those to create or grant anything.
func (n needs) removal() needs {
	reduce := func(rules []rbacv1.PolicyRule) (kept []rbacv1.PolicyRule) {
		for _, rule := range rules {
			if slices.Contains(rule.Verbs, "delete") {
				rule.Verbs = slices.DeleteFunc(slices.Clone(rule.Verbs), func(verb string) bool {
					return !slices.Contains([]string{"get", "list", "watch", "patch", "delete"}, verb)
				})
				kept = append(kept, rule)
			}
		}
		return kept
	}
	return needs{Namespaced: reduce(n.Namespaced), Cluster: reduce(n.Cluster)}
}

// granted holds the operator's permissions, by where they apply.
type granted struct {
	// home is its own namespace, and watched those of its resources.
	home, watched, cluster []rbacv1.PolicyRule
}

// everywhere is for an operator that watches all namespaces.
func (r granted) everywhere() []rbacv1.PolicyRule {
	return rbac.Compact(slices.Concat(r.watched, r.cluster))
}

func (r *release) derivePermissions() error {
	found := rbac.Needs{AnyName: true, Operator: true, Tests: true, VariableNames: r.variableNames}
	for _, content := range r.trials {
		if err := found.Add(content, trialNamespace); err != nil {
			return err
		}
	}
	rendered := needs{Namespaced: found.Rules(trialNamespace), Cluster: found.Rules("")}
	// A bundle cannot grant anything in a namespace of its choice.
	for _, namespace := range found.Namespaces() {
		if namespace != trialNamespace {
			rendered.Cluster = append(rendered.Cluster, found.Rules(namespace)...)
		}
	}
	for _, warning := range found.Warnings {
		r.report.warn("%s", warning)
	}
	r.needs, r.removal = rendered.with(needs{Cluster: r.ExtraRules}), needs{}.with(rendered.removal())
	all := r.needs.with(r.operatorNeeds())
	// The previous release's objects are repaired until their turn comes, and a failed upgrade may return to them.
	// An older release may skip to this one, and has objects to prune.
	if r.previous != nil {
		r.removal = r.removal.with(r.previous.Removal)
		all = all.with(r.previous.Needs).with(r.removal)
	}
	ownLease := rule("coordination.k8s.io", "leases", "get", "update")
	ownLease.ResourceNames = []string{r.Name}
	r.permissions = granted{watched: all.Namespaced, cluster: all.Cluster, home: []rbacv1.PolicyRule{rule("coordination.k8s.io", "leases", "create"), ownLease}}
	if slices.ContainsFunc(all.Cluster, allowsEverything) {
		r.report.warn("the chart has a role without limits, so the operator's permissions are a cluster administrator's")
	}
	return nil
}

func (r *release) operatorNeeds() needs {
	// To leave the releases running when the CRD is deleted.
	ownCRD := rule(object.CRD.Group, "customresourcedefinitions", "get")
	ownCRD.ResourceNames = []string{r.API.Plural + "." + r.API.Group}
	return needs{
		Namespaced: []rbacv1.PolicyRule{
			rule(r.API.Group, r.API.Plural, "get", "list", "watch", "patch"),
			rule(r.API.Group, r.API.Plural+"/status", "patch"),
			rule("", "secrets", "get", "list", "watch", "create", "patch", "delete"),
			rule("", "events", "create", "patch"),
		},
		Cluster: []rbacv1.PolicyRule{
			ownCRD,
			// To skip delete hooks in a namespace that is being deleted.
			rule("", "namespaces", "get"),
			rule("authentication.k8s.io", "tokenreviews", "create"),
			rule("authorization.k8s.io", "subjectaccessreviews", "create"),
		},
	}
}

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func allowsEverything(rule rbacv1.PolicyRule) bool {
	return slices.Contains(rule.APIGroups, rbacv1.APIGroupAll) && slices.Contains(rule.Resources, rbacv1.ResourceAll) &&
		slices.Contains(rule.Verbs, rbacv1.VerbAll) && len(rule.ResourceNames) == 0
}
