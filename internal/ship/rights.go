package ship

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
)

// rights are the operator's, by where they must hold.
type rights struct {
	// home is its own namespace, and watched those of its resources.
	home, watched, cluster []rbacv1.PolicyRule
}

// everywhere is for an operator that watches all namespaces.
func (r rights) everywhere() []rbacv1.PolicyRule { return compact(slices.Concat(r.watched, r.cluster)) }

func (r *release) deriveRights() error {
	for _, tried := range r.trials {
		own, removal, err := needsOf(tried)
		if err != nil {
			return err
		}
		r.needs, r.removal = r.needs.with(own), r.removal.with(removal)
	}
	r.needs = r.needs.with(needs{Cluster: r.ExtraRules})
	all := r.needs.with(r.operatorNeeds())
	// The previous release's objects are repaired until their turn comes, and a failed upgrade may return to them.
	// An older release may skip to this one, and has objects to prune.
	if r.previous != nil {
		r.removal = r.removal.with(r.previous.Removal)
		all = all.with(r.previous.Needs).with(r.removal)
	}
	ownLease := rule("coordination.k8s.io", "leases", "get", "update")
	ownLease.ResourceNames = []string{r.Name}
	r.rights = rights{watched: all.Namespaced, cluster: all.Cluster, home: []rbacv1.PolicyRule{rule("coordination.k8s.io", "leases", "create"), ownLease}}

	for on, verbs := range grantsOf(r.rights.everywhere()) {
		if slices.Contains(verbs, "escalate") || on.group == "*" && on.resource == "*" && slices.Contains(verbs, "*") {
			r.report.warn("the chart aggregates or grants unlimited roles, so the operator's rights amount to a cluster administrator's")
		}
	}
	return nil
}

func (r *release) operatorNeeds() needs {
	return needs{
		Namespaced: []rbacv1.PolicyRule{
			rule(r.API.Group, r.API.Plural, "get", "list", "watch", "patch"),
			rule(r.API.Group, r.API.Plural+"/status", "patch"),
			rule("", "secrets", "get", "list", "watch", "create", "delete"),
			rule("", "events", "create", "patch"),
		},
		Cluster: []rbacv1.PolicyRule{
			// To skip delete hooks in a namespace that is going.
			rule("", "namespaces", "get"),
			rule("authentication.k8s.io", "tokenreviews", "create"),
			rule("authorization.k8s.io", "subjectaccessreviews", "create"),
		},
	}
}
