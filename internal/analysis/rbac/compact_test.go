package rbac

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/refit-operator/refit/internal/kube"
)

func allows(rules []rbacv1.PolicyRule, p kube.Permission) bool {
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Verbs, p.Verb) && slices.Contains(rule.APIGroups, p.Group) && slices.Contains(rule.Resources, p.Resource) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, p.Name))
	})
}

func TestCompactAllowsTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	words := []string{"", "b", "c"}
	some := func() []string {
		return slices.DeleteFunc(slices.Clone(words), func(string) bool { return random.IntN(2) == 0 })
	}
	for range 200 {
		all := make([]rbacv1.PolicyRule, 6)
		for i := range all {
			all[i] = rbacv1.PolicyRule{Verbs: some(), APIGroups: some(), Resources: some(), ResourceNames: some()}
		}
		rules, granted := all[:4], all[4:]
		compacted := Compact(rules, granted...)
		for i := range 27 * 4 {
			p := kube.Permission{Verb: words[i%3], Group: words[i/3%3], Resource: words[i/9%3], Name: []string{"", "b", "c", "other"}[i/27]}
			if allows(all, p) != allows(slices.Concat(compacted, granted), p) || allows(compacted, p) && !allows(rules, p) {
				t.Fatalf("%+v differs between\n%v\n%v\nbeside %v", p, rules, compacted, granted)
			}
		}
		slices.Reverse(rules)
		if diff := cmp.Diff(compacted, Compact(rules, granted...)); diff != "" {
			t.Fatalf("the order of the rules matters:\n%s", diff)
		}
	}
}

func TestCompactMergesAndDropsRedundantRules(t *testing.T) {
	rule := func(verbs, resources []string, names ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{""}, Verbs: verbs, Resources: resources, ResourceNames: names}
	}
	get, list, pods, secrets := []string{"get"}, []string{"list"}, []string{"pods"}, []string{"secrets"}
	metrics := rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: get}
	got := Compact([]rbacv1.PolicyRule{
		metrics, metrics,
		rule(get, secrets, "b"), rule(get, secrets, "a"), rule(list, secrets, "a"),
		rule(get, pods, "a"), rule(list, pods), rule(get, pods), rule([]string{"list", "get"}, []string{"nodes"}),
	}, rule(list, secrets))
	want := []rbacv1.PolicyRule{rule([]string{"get", "list"}, []string{"nodes", "pods"}), rule(get, secrets, "a", "b"), metrics}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
