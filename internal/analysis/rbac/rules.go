package rbac

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/refit-operator/refit/internal/kube/object"
)

// Rules returns the rules for a namespace, or for "" those that are needed cluster-wide, in a stable order.
func (n *Needs) Rules(namespace string) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, permission := range n.least() {
		if permission.Namespace == namespace {
			rule := rbacv1.PolicyRule{APIGroups: []string{permission.Group}, Resources: []string{permission.Resource}, Verbs: []string{permission.Verb}}
			if permission.Name != "" {
				rule.ResourceNames = []string{permission.Name}
			}
			rules = append(rules, rule)
		}
	}
	if namespace == "" {
		for url, verbs := range n.urls {
			rules = append(rules, rbacv1.PolicyRule{NonResourceURLs: []string{url}, Verbs: verbs})
		}
	}
	return Compact(rules)
}

// Objects returns a ServiceAccount, and the roles and bindings that give it the
// permissions. They are named after the release, so that releases can share the ServiceAccount.
func (n *Needs) Objects(namespace, serviceAccount, release string) []runtime.Object {
	objects := []runtime.Object{&corev1.ServiceAccount{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: object.ServiceAccount.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: serviceAccount},
	}}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: serviceAccount}}
	name := "refit:" + namespace + ":" + release
	kind := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}
	role := func(kind string) rbacv1.RoleRef {
		return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
	}
	for _, scope := range n.Namespaces() {
		metadata := metav1.ObjectMeta{Namespace: scope, Name: name}
		objects = append(objects,
			&rbacv1.Role{TypeMeta: kind("Role"), ObjectMeta: metadata, Rules: n.Rules(scope)},
			&rbacv1.RoleBinding{TypeMeta: kind("RoleBinding"), ObjectMeta: metadata, RoleRef: role("Role"), Subjects: subjects})
	}
	if rules := n.Rules(""); len(rules) > 0 {
		metadata := metav1.ObjectMeta{Name: name}
		objects = append(objects,
			&rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: metadata, Rules: rules},
			&rbacv1.ClusterRoleBinding{TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: metadata, RoleRef: role("ClusterRole"), Subjects: subjects})
	}
	return objects
}
