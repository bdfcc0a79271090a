package rbac

import (
	"cmp"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacutil "k8s.io/kubectl/pkg/util/rbac"
)

// Compact returns rules that allow the same, merged and sorted. It leaves out what granted already allows.
// A wildcard is a name like any other here: it makes no rule redundant.
func Compact(rules []rbacv1.PolicyRule, granted ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
	wanted, present := breakDown(rules), sets.KeySet(breakDown(granted))
	var needed []rbacv1.PolicyRule
	for one, rule := range wanted {
		anyName := one
		anyName.name, anyName.named = "", false
		_, wantedForAnyName := wanted[anyName]
		redundant := present.HasAny(one, anyName) || one.named && wantedForAnyName
		if !redundant {
			needed = append(needed, rule)
		}
	}
	needed = merge(needed, func(rule *rbacv1.PolicyRule) *[]string { return &rule.Verbs })
	needed = merge(needed, func(rule *rbacv1.PolicyRule) *[]string { return &rule.ResourceNames })
	needed = merge(needed, func(rule *rbacv1.PolicyRule) *[]string { return &rule.Resources })
	slices.SortFunc(needed, func(a, b rbacv1.PolicyRule) int {
		return cmp.Or(slices.Compare(a.NonResourceURLs, b.NonResourceURLs), slices.Compare(a.APIGroups, b.APIGroups),
			slices.Compare(a.Resources, b.Resources), slices.Compare(a.ResourceNames, b.ResourceNames))
	})
	return needed
}

// grant is one verb on a URL, on a resource or on one named object.
type grant struct {
	verb, url, group, resource, name string
	named                            bool
}

// breakDown returns a rule of its own for each grant in rules.
func breakDown(rules []rbacv1.PolicyRule) map[grant]rbacv1.PolicyRule {
	singles := map[grant]rbacv1.PolicyRule{}
	for _, rule := range rules {
		for _, single := range rbacutil.BreakdownRule(rule) {
			singles[grant{
				verb: single.Verbs[0], url: cmp.Or(single.NonResourceURLs...), group: cmp.Or(single.APIGroups...),
				resource: cmp.Or(single.Resources...), name: cmp.Or(single.ResourceNames...), named: len(single.ResourceNames) > 0,
			}] = single
		}
	}
	return singles
}

// merge joins the rules that differ in one list alone. An empty list of names means all, so it joins no other.
func merge(rules []rbacv1.PolicyRule, list func(*rbacv1.PolicyRule) *[]string) (merged []rbacv1.PolicyRule) {
	index := map[string]int{}
	for _, rule := range rules {
		rest := rule
		*list(&rest) = make([]string, min(len(*list(&rule)), 1))
		key := fmt.Sprintf("%q", [][]string{rest.Verbs, rest.APIGroups, rest.Resources, rest.ResourceNames, rest.NonResourceURLs})
		if i, seen := index[key]; seen {
			*list(&merged[i]) = sets.List(sets.New(*list(&merged[i])...).Insert(*list(&rule)...))
		} else {
			index[key], merged = len(merged), append(merged, rule)
		}
	}
	return merged
}
