package pack

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// target is what a verb applies to: a URL, or a resource or one named object of it.
type target struct{ url, group, name, resource string }

type grants map[target][]string

func grantsOf(rules []rbacv1.PolicyRule) grants {
	all := grants{}
	for _, rule := range rules {
		for _, url := range rule.NonResourceURLs {
			all[target{url: url}] = append(all[target{url: url}], rule.Verbs...)
		}
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, name := range names {
					on := target{group: group, resource: resource, name: name}
					all[on] = append(all[on], rule.Verbs...)
				}
			}
		}
	}
	return all
}

// compact returns rules that allow the same, in a fixed order and without repeats. It leaves out what held allows.
func compact(rules []rbacv1.PolicyRule, held ...rbacv1.PolicyRule) (out []rbacv1.PolicyRule) {
	all, known := grantsOf(rules), grantsOf(held)
	for _, on := range slices.SortedFunc(maps.Keys(all), compareTargets) {
		general := target{url: on.url, group: on.group, resource: on.resource}
		covered := slices.Concat(known[on], known[general])
		if on != general {
			covered = append(covered, all[general]...)
		}
		verbs := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all[on]))), func(verb string) bool { return slices.Contains(covered, verb) })
		if len(verbs) > 0 {
			out = addRule(out, on, verbs)
		}
	}
	return out
}

func compareTargets(a, b target) int {
	return cmp.Or(strings.Compare(a.url, b.url), strings.Compare(a.group, b.group), strings.Compare(a.name, b.name), strings.Compare(a.resource, b.resource))
}

// addRule joins a rule that differs only in its resources, if there is one.
func addRule(rules []rbacv1.PolicyRule, on target, verbs []string) []rbacv1.PolicyRule {
	if on.url != "" {
		return append(rules, rbacv1.PolicyRule{NonResourceURLs: []string{on.url}, Verbs: verbs})
	}
	added := rule(on.group, on.resource, verbs...)
	if on.name != "" {
		added.ResourceNames = []string{on.name}
	}
	for i, other := range rules {
		if slices.Equal(other.APIGroups, added.APIGroups) && slices.Equal(other.ResourceNames, added.ResourceNames) && slices.Equal(other.Verbs, verbs) {
			rules[i].Resources = append(rules[i].Resources, on.resource)
			return rules
		}
	}
	return append(rules, added)
}
