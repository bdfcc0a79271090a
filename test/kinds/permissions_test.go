package kinds

import (
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var usualVerbs = []string{"create", "delete", "get", "list", "patch", "update", "watch"}

func rule(group string, verbs []string, resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Verbs: verbs, Resources: resources}
}

// rendered is the scaffold's rule for what a chart renders.
func rendered(group string, resources ...string) rbacv1.PolicyRule {
	return rule(group, []string{"*"}, resources...)
}

// scaffolded returns the rules that operator-sdk v1.42.0 writes for a chart that renders ConfigMaps and what more names.
func (p *project) scaffolded(more ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
	return append([]rbacv1.PolicyRule{
		rule("", []string{"get"}, "namespaces"),
		rule("", []string{"*"}, "secrets"),
		rule("", []string{"create"}, "events"),
		rule(p.group, usualVerbs, "webs", "webs/status", "webs/finalizers"),
		rendered("", "configmaps"),
	}, more...)
}

// scaffold grants those rules in the namespace alone.
func (p *project) scaffold(more ...rbacv1.PolicyRule) {
	p.T.Helper()
	p.grant(p.Namespace, p.scaffolded(more...)...)
}

// allowElection grants the scaffold's role for the operator's own namespace.
func (p *project) allowElection() {
	p.T.Helper()
	p.grant(p.Namespace, rule("coordination.k8s.io", usualVerbs, "leases"), rule("", []string{"create", "patch"}, "events"))
}

// grant gives the operator rules in a namespace, or for "" everywhere, and waits until they hold.
func (p *project) grant(namespace string, rules ...rbacv1.PolicyRule) {
	p.T.Helper()
	ctx := p.T.Context()
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{GenerateName: p.Namespace + "-"}, Rules: rules}
	p.Must(p.Client.Create(ctx, role))
	named := metav1.ObjectMeta{Name: role.Name, Namespace: namespace}
	ref, subjects := rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: p.user}}
	if namespace == "" {
		p.Must(p.Client.Create(ctx, &rbacv1.ClusterRoleBinding{ObjectMeta: named, RoleRef: ref, Subjects: subjects}))
	} else {
		p.Must(p.Client.Create(ctx, &rbacv1.RoleBinding{ObjectMeta: named, RoleRef: ref, Subjects: subjects}))
	}
	first := rules[0]
	p.Eventually("the permissions to hold", func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: p.user, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: slices.Min(first.Verbs), Group: first.APIGroups[0], Resource: first.Resources[0],
			},
		}}
		if err := p.Client.Create(ctx, review); err != nil || review.Status.Allowed {
			return err
		}
		return fmt.Errorf("%v is not allowed", first)
	})
}
