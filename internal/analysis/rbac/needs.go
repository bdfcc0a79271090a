// Package rbac works out, from renderings alone, the least RBAC rules with
// which a release can be installed, upgraded and uninstalled.
package rbac

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/diagnosis"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/handover"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Needs collects permissions. The zero value is ready.
type Needs struct {
	// APIs, if set, says where kinds are served. Otherwise that is guessed for kinds that neither Kubernetes nor the chart defines.
	APIs *kube.APIs
	// AnyName keeps the permissions to cluster-scoped objects from being limited to their names.
	AnyName bool
	// VariableNames are those in the rules of roles that differ from release to release.
	VariableNames sets.Set[string]
	// Operator adds what the operator itself needs, for a release that runs as the operator's ServiceAccount.
	Operator bool
	// Tests adds what the chart's tests need.
	Tests bool
	// Warnings says what was guessed, or is granted more widely than it is used.
	Warnings []string

	permissions map[kube.Permission]bool
	// urls holds the verbs on each non-resource URL.
	urls    map[string][]string
	defined map[schema.GroupKind]kube.Resource
	// made holds the namespaces that the release creates. No Role can exist in them beforehand.
	made map[string]bool
}

// Add adds what a revision needs, if it is released to namespace. Add each
// version that the release will pass through, as the next one prunes it.
func (n *Needs) Add(content *revision.Revision, namespace string) error {
	objects := slices.Clone(content.Objects)
	for _, hook := range content.Hooks {
		objects = append(objects, hook.Object)
	}
	if n.Tests {
		objects = append(objects, manifest.ObjectsOf(content.Tests)...)
	}
	if err := n.learnKinds(objects); err != nil {
		return err
	}
	for i := range objects {
		objects[i].Ref = n.place(objects[i].Ref, namespace)
		n.addObject(objects[i])
	}
	for _, key := range content.Unseen {
		n.addLookup(key)
	}
	for i, obj := range objects {
		if err := n.addByContent(obj, objects, i >= len(content.Objects)); err != nil {
			return err
		}
	}
	return nil
}

// AddChild adds the permissions to write and remove one object.
func (n *Needs) AddChild(ref object.Ref) { n.addObject(manifest.Object{Ref: ref}) }

func (n *Needs) addObject(obj manifest.Object) {
	ref := obj.Ref
	resource := n.resource(ref.GroupKind())
	for _, verb := range plan.VerbsFor(obj) {
		name := ref.Name
		// The dry run that proves a recreate is a plain create, which RBAC cannot limit by name.
		// In a namespace, whoever may create pods can reach any object, so names there would only break upgrades.
		if verb == "create" || resource.Namespaced || n.AnyName {
			name = ""
		}
		n.grant(kube.PermissionsFor(resource, ref.Namespace, name, verb)...)
	}
	if n.Operator {
		n.grant(kube.PermissionsFor(resource, ref.Namespace, "", "list", "watch")...)
	}
	if resource.Namespaced { // To see, before it is deleted, whether PVCs would go with it.
		n.grant(kube.PermissionsFor(n.resource(object.PVC), ref.Namespace, "", "list")...)
	}
	if n.Operator && resource.Namespaced && !scheme.Scheme.IsGroupRegistered(resource.Group) { // A custom resource that owns PVCs is kept.
		n.grant(kube.PermissionsFor(n.resource(object.PVC), ref.Namespace, "", "patch")...)
		n.grant(kube.PermissionsFor(n.resource(object.StatefulSet), ref.Namespace, "", "get")...)
	}
	if ref.GroupKind() == object.Namespace && ref.Name != "" {
		n.made = with(n.made, ref.Name, true)
		n.grant(kube.PermissionsFor(n.resource(object.PVC), ref.Name, "", "list")...) // A namespace with PVCs is kept.
	}
}

// AddAdoption adds the permissions to read and delete Helm's records of a release.
func (n *Needs) AddAdoption(namespace string) {
	n.grant(kube.PermissionsFor(n.resource(object.Secret), namespace, "", "list", "delete")...)
}

func (n *Needs) addLookup(key object.Key) {
	resource := n.resource(schema.GroupKind{Group: key.Group, Kind: key.Kind})
	if !resource.Namespaced {
		key.Namespace = ""
	}
	verb := "get"
	if key.Name == "" {
		verb = "list"
	} else if n.AnyName {
		key.Name = ""
	}
	n.grant(kube.PermissionsFor(resource, key.Namespace, key.Name, verb)...)
}

func (n *Needs) addByContent(obj manifest.Object, all []manifest.Object, isHook bool) error {
	kind := obj.Ref.GroupKind()
	if diagnosis.HasPods(kind) { // To say why it is not ready.
		n.grant(kube.PermissionsFor(n.resource(object.Pod), obj.Ref.Namespace, "", "list")...)
		n.grant(kube.PermissionsFor(n.resource(object.Event), obj.Ref.Namespace, "", "list")...)
		n.grant(kube.Permission{Verb: "get", Resource: "pods/log", Namespace: obj.Ref.Namespace})
	}
	switch kind {
	case route:
		return n.addRoute(obj)
	case buildConfig, build:
		return n.addBuild(obj)
	}
	if kind.Group != object.Role.Group && (isHook || !immutable.IsWorkload(kind)) {
		return nil
	}
	content, err := obj.Decode()
	switch {
	case err != nil:
		return err
	case kind == object.Role, kind == object.ClusterRole:
		return n.addRole(content)
	case kind == object.RoleBinding, kind == object.ClusterRoleBinding:
		n.addBinding(content, all)
		return nil
	}
	// Any later version may change a selector, and a handover must not stop half-way for lack of permissions.
	release, operator := handover.Permissions(content)
	if n.grant(release...); n.Operator {
		n.grant(operator...)
	}
	// A handover is safer where it can see who else selects its pods.
	n.grant(kube.PermissionsFor(n.resource(object.DaemonSet), obj.Ref.Namespace, "", "list")...)
	if kind == object.Deployment {
		n.grant(kube.PermissionsFor(n.resource(kind), obj.Ref.Namespace, "", "list")...)
	}
	if kind != object.DaemonSet {
		n.grant(kube.PermissionsFor(n.resource(object.HPA), obj.Ref.Namespace, "", "list")...) // To leave the replicas to it.
	}
	return nil
}

func (n *Needs) place(ref object.Ref, namespace string) object.Ref {
	if ref.Namespace = cmp.Or(ref.Namespace, namespace); !n.resource(ref.GroupKind()).Namespaced {
		ref.Namespace = ""
	}
	return ref
}

func (n *Needs) grant(permissions ...kube.Permission) {
	for _, permission := range permissions {
		n.permissions = with(n.permissions, permission, true)
	}
}

func (n *Needs) warn(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(n.Warnings, warning) {
		n.Warnings = append(n.Warnings, warning)
	}
}

// Namespaces lists the namespaces in which rules are needed.
func (n *Needs) Namespaces() []string {
	found := map[string]bool{}
	for _, permission := range n.least() {
		found[permission.Namespace] = true
	}
	delete(found, "")
	return slices.Sorted(maps.Keys(found))
}

// least returns the permissions that no wider one includes.
func (n *Needs) least() (permissions []kube.Permission) {
	all := map[kube.Permission]bool{}
	for permission := range n.permissions {
		if n.made[permission.Namespace] {
			n.warn("the release creates the namespace %s, so the permissions there are granted cluster-wide", permission.Namespace)
			permission.Namespace = ""
		}
		all[permission] = true
	}
	for permission := range all {
		anyName, anywhere := permission, permission
		anyName.Name, anywhere.Namespace = "", ""
		both := anyName
		both.Namespace = ""
		if !slices.ContainsFunc([]kube.Permission{anyName, anywhere, both}, func(wider kube.Permission) bool { return wider != permission && all[wider] }) {
			permissions = append(permissions, permission)
		}
	}
	slices.Sort(n.Warnings)
	return permissions
}

func with[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}
