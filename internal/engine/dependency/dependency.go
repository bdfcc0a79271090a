// Package dependency orders releases by spec.dependsOn. It reads others from watches, and only
// those that the release may read itself, so that no message tells a tenant of another's.
package dependency

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// maxVisited bounds the search for a cycle, as each release on the way takes a watch.
const maxVisited = 64

// Awaited names the first of a release's dependencies that is not ready, or is "". A cycle is a Stall.
func Awaited(ctx context.Context, t *target.Target) (string, error) {
	dependencies := t.Release.Dependencies()
	denied, err := plan.Denial(ctx, t.AtHome(), Permissions(t.Release.Owner, dependencies...),
		"to see its dependencies in other namespaces, the release, acting as "+t.AtHome().Identity(), fault.GrantPermissions)
	if denied != nil || err != nil {
		return "", cmp.Or(denied, err)
	}
	var awaited string
	search := search{Target: t, visited: sets.New[object.Owner]()}
	for _, owner := range dependencies {
		dependency, err := read(ctx, t, owner)
		if err != nil {
			return "", err
		}
		why := whyUnready(dependency)
		if why == "" && owner != t.Release.Owner {
			continue
		}
		if err := search.findCycle(ctx, []object.Owner{t.Release.Owner, owner}); err != nil {
			return "", err
		}
		awaited = cmp.Or(awaited, fmt.Sprintf("its dependency %s, which %s", owner.Describe(), why))
	}
	return awaited, nil
}

// Permissions returns those that a release needs to read others. In its own namespace it needs none.
func Permissions(reader object.Owner, others ...object.Owner) (needed []kube.Permission) {
	for _, other := range others {
		if other.Namespace != reader.Namespace {
			needed = append(needed, kube.Permission{Verb: "get", Group: other.Group, Resource: "chartreleases", Namespace: other.Namespace, Name: other.Name})
		}
	}
	return needed
}

// read returns nil for a release that does not exist. Any change of it enqueues the reader.
func read(ctx context.Context, t *target.Target, owner object.Owner) (*release.Release, error) {
	ref := object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
	resource, err := t.Home.Input(ctx, ref)
	if resource == nil {
		return nil, fault.Rejected(ref, err)
	}
	return release.Decode(resource, release.ReadChartReleaseSpec), nil
}

// whyUnready returns "" for a release that is ready at its generation.
func whyUnready(r *release.Release) string {
	if r == nil {
		return "does not exist: create it, or remove it from spec.dependsOn"
	}
	ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady)
	reconciled, _ := upgrade.ParseStamp(r.Status.ReconciledVersion) // Without one, no generation is finished.
	switch {
	case r.Deleting:
		return "is being deleted"
	case ready == nil || ready.ObservedGeneration != r.Generation:
		return "is not ready"
	case ready.Status != metav1.ConditionTrue:
		return "is not ready (" + ready.Reason + ")"
	case r.Status.PendingPlan != nil && reconciled.Generation != r.Generation:
		return "waits for approval"
	default:
		return ""
	}
}

type search struct {
	*target.Target
	visited sets.Set[object.Owner]
}

// findCycle follows the releases that are not ready from the end of a path, and returns a Stall if they lead back to its start.
func (s search) findCycle(ctx context.Context, path []object.Owner) error {
	last := path[len(path)-1]
	if last == path[0] {
		names := make([]string, len(path))
		for i, owner := range path {
			names[i] = owner.Namespace + "/" + owner.Name
		}
		return fault.Stalled(v1alpha1.ReasonDependencyCycle, "these releases wait for each other: %s. Remove one from spec.dependsOn", strings.Join(names, " -> "))
	}
	if s.visited.Has(last) || s.visited.Len() == maxVisited {
		return nil
	}
	s.visited.Insert(last)
	if missing, err := s.AtHome().Missing(ctx, Permissions(path[0], last)); len(missing) > 0 || err != nil {
		return err
	}
	next, err := read(ctx, s.Target, last)
	if next == nil || whyUnready(next) == "" {
		return err
	}
	for _, owner := range next.Dependencies() {
		if err := s.findCycle(ctx, append(slices.Clip(path), owner)); err != nil {
			return err
		}
	}
	return nil
}
