package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// grantTTL is how long a right that was seen is assumed to last. The server
// still decides each request; a stale answer only makes a stall come later.
const grantTTL = time.Minute

// Right is the permission for one verb on one object.
type Right struct {
	Verb, Group, Resource, Namespace, Name string
}

// RightsTo lists the rights for verbs on an object of resource. The name may be empty.
func RightsTo(resource Resource, namespace, name string, verbs ...string) []Right {
	rights := make([]Right, len(verbs))
	for i, verb := range verbs {
		rights[i] = Right{Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: namespace, Name: name}
	}
	return rights
}

// DescribeRights lists rights as a person would grant them, one entry a resource.
func DescribeRights(rights []Right) []string {
	verbs := map[string][]string{}
	for _, right := range rights {
		subject := strings.TrimSuffix(right.Resource+"."+right.Group, ".") + " cluster-wide"
		if right.Namespace != "" {
			subject = strings.TrimSuffix(subject, "cluster-wide") + "in " + right.Namespace
		}
		verbs[subject] = append(verbs[subject], right.Verb)
	}
	var entries []string
	for _, subject := range slices.Sorted(maps.Keys(verbs)) {
		slices.Sort(verbs[subject])
		entries = append(entries, strings.Join(slices.Compact(verbs[subject]), ", ")+" "+subject)
	}
	return entries
}

// Missing returns those of rights that c's user lacks.
func (c Client) Missing(ctx context.Context, rights []Right) ([]Right, error) {
	var missing []Right
	denied := map[Right]bool{}
	reviewed := map[string]bool{}
	for _, right := range rights {
		general := right
		general.Name = ""
		if denied[general] || c.cluster.grants.allow(c.user, right) {
			continue
		}
		if !reviewed[right.Namespace] && right.Namespace != "" {
			reviewed[right.Namespace] = true
			if c.reviewRules(ctx, right.Namespace); c.cluster.grants.allow(c.user, right) {
				continue
			}
		}
		allowed, err := c.reviewAccess(ctx, general, right)
		if err != nil {
			return nil, err
		}
		if !allowed {
			denied[general] = true
			missing = append(missing, right)
		}
	}
	return missing, nil
}

// reviewRules learns all of a user's rights in a namespace by one request. Not
// every authorizer can list them, so a failure only means asking one by one.
func (c Client) reviewRules(ctx context.Context, namespace string) {
	ctx, cancel := c.context(ctx)
	defer cancel()
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	if review, err := c.cluster.authorization.SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{}); err == nil {
		c.cluster.grants.add(c.user, namespace, review.Status.ResourceRules...)
	}
}

// reviewAccess reports whether any of rights is granted.
func (c Client) reviewAccess(ctx context.Context, rights ...Right) (bool, error) {
	ctx, cancel := c.context(ctx)
	defer cancel()
	for _, right := range slices.Compact(rights) {
		review, err := c.cluster.authorization.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: right.Verb, Group: right.Group, Resource: right.Resource, Namespace: right.Namespace, Name: right.Name,
			}},
		}, metav1.CreateOptions{})
		if err != nil {
			return false, fmt.Errorf("asking whether the release may %s %s: %w", right.Verb, right.Resource, err)
		}
		if review.Status.Allowed {
			c.cluster.grants.add(c.user, right.Namespace, ruleFor(right))
			return true, nil
		}
	}
	return false, nil
}

func ruleFor(right Right) authorizationv1.ResourceRule {
	rule := authorizationv1.ResourceRule{Verbs: []string{right.Verb}, APIGroups: []string{right.Group}, Resources: []string{right.Resource}}
	if right.Name != "" {
		rule.ResourceNames = []string{right.Name}
	}
	return rule
}

// grants remembers rights that the server confirmed, by user and namespace.
type grants struct {
	mu    sync.Mutex
	since time.Time
	rules map[[2]string][]authorizationv1.ResourceRule
}

func (g *grants) add(user, namespace string, rules ...authorizationv1.ResourceRule) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.since) > grantTTL {
		g.since, g.rules = time.Now(), map[[2]string][]authorizationv1.ResourceRule{}
	}
	key := [2]string{user, namespace}
	for _, rule := range rules {
		if !slices.ContainsFunc(g.rules[key], func(known authorizationv1.ResourceRule) bool { return sameRule(known, rule) }) {
			g.rules[key] = append(g.rules[key], rule)
		}
	}
}

func sameRule(a, b authorizationv1.ResourceRule) bool {
	return slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Verbs, b.Verbs) &&
		slices.Equal(a.APIGroups, b.APIGroups) && slices.Equal(a.ResourceNames, b.ResourceNames)
}

func (g *grants) allow(user string, right Right) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	covers := func(listed []string, wanted string) bool {
		return slices.Contains(listed, "*") || slices.Contains(listed, wanted)
	}
	return time.Since(g.since) <= grantTTL &&
		slices.ContainsFunc(g.rules[[2]string{user, right.Namespace}], func(rule authorizationv1.ResourceRule) bool {
			return covers(rule.Verbs, right.Verb) && covers(rule.APIGroups, right.Group) && covers(rule.Resources, right.Resource) &&
				(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, right.Name))
		})
}
