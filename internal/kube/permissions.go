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

	"github.com/refit-operator/refit/internal/fault"
)

// grantTTL is how long a permission that was seen is assumed to last. The server
// still decides each request; a stale answer only makes a stall come later.
const grantTTL = time.Minute

// Permission is the permission for one verb on one object.
type Permission struct {
	Verb, Group, Resource, Namespace, Name string
}

// PermissionsFor lists the permissions for verbs on an object of resource. The name may be empty.
func PermissionsFor(resource Resource, namespace, name string, verbs ...string) []Permission {
	permissions := make([]Permission, len(verbs))
	for i, verb := range verbs {
		permissions[i] = Permission{Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: namespace, Name: name}
	}
	return permissions
}

// DescribePermissions lists permissions as a person would grant them, one entry a resource.
func DescribePermissions(permissions []Permission) []string {
	verbs := map[string][]string{}
	for _, permission := range permissions {
		subject := strings.TrimSuffix(permission.Resource+"."+permission.Group, ".") + " cluster-wide"
		if permission.Namespace != "" {
			subject = strings.TrimSuffix(subject, "cluster-wide") + "in " + permission.Namespace
		}
		verbs[subject] = append(verbs[subject], permission.Verb)
	}
	var entries []string
	for _, subject := range slices.Sorted(maps.Keys(verbs)) {
		slices.Sort(verbs[subject])
		entries = append(entries, strings.Join(slices.Compact(verbs[subject]), ", ")+" "+subject)
	}
	return entries
}

// Missing returns those of permissions that c's user lacks.
func (c Client) Missing(ctx context.Context, permissions []Permission) ([]Permission, error) {
	var missing []Permission
	denied := map[Permission]bool{}
	reviewed := map[string]bool{}
	for _, permission := range permissions {
		general := permission
		general.Name = ""
		if denied[general] || c.cluster.grants.allow(c.user, permission) {
			continue
		}
		if !reviewed[permission.Namespace] && permission.Namespace != "" {
			reviewed[permission.Namespace] = true
			if c.reviewRules(ctx, permission.Namespace); c.cluster.grants.allow(c.user, permission) {
				continue
			}
		}
		allowed, err := c.reviewAccess(ctx, general, permission)
		if err != nil {
			return nil, err
		}
		if !allowed {
			denied[general] = true
			missing = append(missing, permission)
		}
	}
	return missing, nil
}

// Lacks returns a Probe for a permission that Missing has returned.
func (c Client) Lacks(permission Permission) fault.Probe {
	return func(ctx context.Context) bool {
		allowed, err := c.reviewAccess(ctx, permission)
		return err == nil && !allowed
	}
}

// reviewRules learns all of a user's permissions in a namespace by one request. Not
// every authorizer can list them, so a failure only means asking one by one.
func (c Client) reviewRules(ctx context.Context, namespace string) {
	ctx, cancel := c.context(ctx)
	defer cancel()
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	if review, err := c.cluster.authorization.SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{}); err == nil {
		c.cluster.grants.add(c.user, namespace, review.Status.ResourceRules...)
	}
}

// reviewAccess reports whether any of permissions is granted. It asks again if the server may have been starting.
func (c Client) reviewAccess(ctx context.Context, permissions ...Permission) (bool, error) {
	permissions, sentAt := slices.Compact(permissions), time.Now()
	allowed, err := c.reviewEach(ctx, permissions)
	if allowed || err != nil {
		return allowed, err
	}
	if isDoubted := c.cluster.startup.noteDenial(sentAt); !isDoubted {
		return false, nil
	}
	if err := c.cluster.checkStarted(); err != nil {
		return false, err
	}
	return c.reviewEach(ctx, permissions)
}

func (c Client) reviewEach(ctx context.Context, permissions []Permission) (bool, error) {
	for _, permission := range permissions {
		ctx, cancel := c.context(ctx)
		review, err := c.cluster.authorization.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: permission.Verb, Group: permission.Group, Resource: permission.Resource, Namespace: permission.Namespace, Name: permission.Name,
			}},
		}, metav1.CreateOptions{})
		cancel()
		if err != nil {
			return false, fmt.Errorf("asking whether the release may %s %s: %w", permission.Verb, permission.Resource, err)
		}
		if review.Status.Allowed {
			c.cluster.grants.add(c.user, permission.Namespace, ruleFor(permission))
			return true, nil
		}
	}
	return false, nil
}

func ruleFor(permission Permission) authorizationv1.ResourceRule {
	rule := authorizationv1.ResourceRule{Verbs: []string{permission.Verb}, APIGroups: []string{permission.Group}, Resources: []string{permission.Resource}}
	if permission.Name != "" {
		rule.ResourceNames = []string{permission.Name}
	}
	return rule
}

// grants remembers permissions that the server confirmed, by user and namespace.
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

func (g *grants) allow(user string, permission Permission) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	covers := func(listed []string, wanted string) bool {
		return slices.Contains(listed, "*") || slices.Contains(listed, wanted)
	}
	return time.Since(g.since) <= grantTTL &&
		slices.ContainsFunc(g.rules[[2]string{user, permission.Namespace}], func(rule authorizationv1.ResourceRule) bool {
			return covers(rule.Verbs, permission.Verb) && covers(rule.APIGroups, permission.Group) && covers(rule.Resources, permission.Resource) &&
				(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, permission.Name))
		})
}
