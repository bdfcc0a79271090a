package resolve

import (
	"context"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// sourcesFor returns where to look for values that a rendering has made up, and that exist already. The first goes first.
func (d *renderer) sourcesFor(ctx context.Context, content *revision.Revision) (sources []revision.LiveFunc, err error) {
	madeUp := len(content.Seed.Generated) > len(d.seed.Generated)
	hasKept, err := d.findKept(ctx, content)
	if err != nil {
		return nil, err
	}
	if !d.seeded && d.mayHaveAncestors(ctx, content) {
		return []revision.LiveFunc{d.runningObject, storedObjects(d.ancestor), d.keptSecret}, nil
	}
	if madeUp && !d.renews && d.history.Latest() != nil {
		sources, err = d.newerObjects(ctx, content, d.history)
	}
	if hasKept {
		sources = append(sources, d.keptSecret)
	}
	return sources, err
}

// mayHaveAncestors reports whether running objects may hold values that no revision remembers.
func (d *renderer) mayHaveAncestors(ctx context.Context, content *revision.Revision) bool {
	if d.Release.Adopts() || d.history.Latest() != nil {
		return true
	}
	return len(content.Seed.Generated) > 0 && slices.ContainsFunc(content.Objects, func(obj manifest.Object) bool {
		summary, err := d.Target.View.Child(ctx, d.Target.Place(obj.Ref))
		return err != nil || (summary != nil && summary.Owner == d.Release.Owner)
	})
}

// inherit renders the chart with the generated values of objects. Each is taken from the first source that has it.
func (d *renderer) inherit(ctx context.Context, drafter revision.Drafter, sources []revision.LiveFunc) (*revision.Revision, error) {
	seed, err := drafter.Inherit(ctx, d.seed, func(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
		for _, source := range sources {
			found, err := source(ctx, ref)
			if found != nil {
				d.Revisions.Redactor.AddObject(found.Object)
			}
			if found != nil || err != nil {
				return found, err
			}
		}
		return nil, nil
	})
	if err != nil {
		return nil, err
	}
	d.seed, d.seeded = seed, true
	return drafter.Draft(ctx, seed)
}

// runningObject returns one that is the release's, or that it may adopt.
func (d *renderer) runningObject(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	live, err := d.Target.Client.Get(ctx, d.Target.Place(ref))
	if apierrors.IsForbidden(err) { // The plan lists the missing permissions, and nothing is written.
		d.unread.Insert(d.Target.Place(ref))
		return nil, nil
	}
	if live == nil || (object.OwnerOf(live) != d.Release.Owner && !d.Target.MayAdopt(ctx, live)) {
		return nil, err
	}
	return live, nil
}

// keptSecret returns a Secret that the release had deleted, and now has again.
func (d *renderer) keptSecret(_ context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	if !d.isNewSecret(ref) {
		return nil, nil
	}
	placed := d.Target.Place(ref)
	return d.kept[placed.Namespace].Secret(placed), nil
}

// storedObjects has those of a revision, which may be nil.
func storedObjects(content *revision.Revision) revision.LiveFunc {
	return func(_ context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
		if content == nil {
			return nil, nil
		}
		return content.Object(ref), nil
	}
}

// newerObjects returns a source for those of a rendering's objects that run as no revision of a history has them, if there are any.
// A later revision has written them: the cluster has gone on since the backup that the release was restored from.
func (d *renderer) newerObjects(ctx context.Context, content *revision.Revision, history lifecycle.History) ([]revision.LiveFunc, error) {
	unknown, err := d.runningHashes(ctx, content)
	if err != nil {
		return nil, err
	}
	if d.before != nil {
		maps.DeleteFunc(unknown, d.before.Has)
	}
	for i := 0; i < len(history) && len(unknown) > 0; i++ {
		stored, err := d.Revisions.Readable(ctx, &history[i])
		if err != nil {
			return nil, err
		}
		if stored != nil {
			maps.DeleteFunc(unknown, stored.Has)
		}
	}
	if len(unknown) == 0 {
		return nil, nil
	}
	return []revision.LiveFunc{func(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
		if _, isNewer := unknown[d.Target.Place(ref)]; !isNewer {
			return nil, nil
		}
		return d.runningObject(ctx, ref)
	}}, nil
}

// runningHashes tells what was last applied to those of a rendering's objects that are the release's.
func (d *renderer) runningHashes(ctx context.Context, content *revision.Revision) (map[object.Ref]string, error) {
	hashes := map[object.Ref]string{}
	for _, obj := range content.Objects {
		ref := d.Target.Place(obj.Ref)
		summary, err := d.Target.View.Child(ctx, ref)
		if err != nil && !apierrors.IsForbidden(err) { // The plan lists the missing permissions.
			return nil, fault.Rejected(ref, err)
		}
		isOurs := summary != nil && summary.Owner == d.Release.Owner && ref.GroupKind() != object.CRD
		if isOurs && summary.Intent != "" && !strings.HasPrefix(summary.Intent, object.InterimIntent) {
			hashes[ref] = summary.Intent
		}
	}
	return hashes, nil
}
