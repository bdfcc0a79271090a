package resolve

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// findSeed takes generated values from the newest revision that can be read.
func (d *renderer) findSeed(ctx context.Context) error {
	newest, vouched, err := d.newestContent(ctx)
	if err == nil && vouched && newest != nil {
		newest, err = d.withUndoneSeeds(ctx, newest)
	}
	if err != nil {
		return err
	}
	d.seed, d.seeded = revision.Seed{Renewal: d.Release.Annotations[v1alpha1.AnnotationRenewGenerated]}, newest != nil
	switch {
	case newest == nil:
		d.seed.Salt = rand.Text()
		d.seed.Generated, err = d.olderGenerated(ctx)
	case d.seed.Renews(newest.Seed):
		d.seed.Salt = newest.Seed.Salt
	case !vouched && len(newest.Seed.Pins) > 0: // A pin can set any field, so those are inherited anew.
		d.seed, d.seeded = newest.Seed, false
		d.seed.Pins = nil
	default:
		d.seed = newest.Seed
	}
	return err
}

// olderGenerated returns what was generated before the latest revision, which is lost. The running objects' values go first.
func (d *renderer) olderGenerated(ctx context.Context) (render.Generated, error) {
	latest := d.history.Latest()
	if latest == nil {
		return nil, nil
	}
	older, err := d.Revisions.Store.StandIn(ctx, latest.Number)
	if older == nil || d.seed.Renews(older.Seed) {
		return nil, err
	}
	return older.Seed.Generated, nil
}

// withUndoneSeeds adds to the latest revision's seed what the revisions that it has rolled back had generated besides: data may
// still need that. A renewal that was rolled back by hand stays answered.
func (d *renderer) withUndoneSeeds(ctx context.Context, latest *revision.Revision) (*revision.Revision, error) {
	if d.history.Latest().Operation != v1alpha1.OperationRollback {
		return latest, nil
	}
	completed := *latest
	for i := len(d.history) - 1; i > 0; i-- {
		if entry := &d.history[i]; int(entry.Number) <= latest.Number || entry.Operation == v1alpha1.OperationRollback {
			continue
		}
		undone, err := d.Revisions.ContentIfKept(ctx, &d.history[i])
		if err != nil {
			return nil, err
		}
		if undone == nil {
			continue
		}
		generated := render.Generated{}
		for _, from := range []render.Generated{completed.Seed.Generated, undone.Seed.Generated, latest.Seed.Generated} {
			maps.Copy(generated, from)
		}
		completed.Seed.Generated = generated
		if d.history.Latest().Hold != nil {
			completed.Seed.Renewal = undone.Seed.Renewal
		}
	}
	return &completed, nil
}

// newestContent also finds a revision that was stored just before a crash, and never got into the status.
func (d *renderer) newestContent(ctx context.Context) (content *revision.Revision, vouched bool, err error) {
	latest, listed := d.history.Latest(), 0
	if latest != nil {
		listed = int(latest.Number)
	}
	found, err := d.Revisions.Store.Newest(ctx, listed)
	if found == nil && err == nil && latest != nil && latest.Digest == "" { // It was restored, and could not be rendered again.
		found, err = d.Revisions.Store.Find(ctx, latest.Secret)
	}
	switch {
	case err != nil:
		return nil, false, err
	case found != nil:
		return found.Revision, false, nil
	default:
		content, err = d.Revisions.ContentIfKept(ctx, latest)
		return content, true, err
	}
}

// findKept takes up what the release left with its PVCs, if a rendering may have made up a password that their data does not have.
func (d *renderer) findKept(ctx context.Context, content *revision.Revision) (found bool, err error) {
	namespaces := sets.New[string]()
	for _, obj := range content.ObjectsAndHooks() {
		if d.isNewSecret(obj.Ref) && len(content.Seed.Generated) > 0 {
			namespaces.Insert(d.Target.Place(obj.Ref).Namespace)
		}
	}
	if len(content.Seed.Generated) > len(d.seed.Generated) {
		namespaces.Insert(d.Release.Namespace())
	}
	for _, namespace := range sets.List(namespaces) {
		ref := revision.KeptRef(namespace, d.Release.Name(), content.ChartName)
		kept, err := revision.LoadKept(ctx, d.Target.Client, ref)
		if apierrors.IsForbidden(err) {
			d.unread.Insert(ref)
		} else if err != nil {
			return false, err
		}
		if !kept.IsEmpty() && kept.Serves(d.seed) {
			d.kept[namespace], d.seed.Generated, found = kept, kept.Complete(d.seed.Generated), true
		}
	}
	return found, nil
}

func (d *renderer) isNewSecret(ref object.Ref) bool {
	return ref.GroupKind() == object.Secret && (d.before == nil || d.before.Object(ref) == nil)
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

// inherit renders the chart with the generated values that its ancestors hold.
func (d *renderer) inherit(ctx context.Context, drafter revision.Drafter, ancestor revision.LiveFunc) (*revision.Revision, error) {
	seed, err := drafter.Inherit(ctx, d.seed, ancestor)
	if err != nil {
		return nil, err
	}
	d.seed, d.seeded = seed, true
	return drafter.Draft(ctx, seed)
}

// runningAncestor prefers an object in the cluster to a kept one.
func (d *renderer) runningAncestor(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	live, err := d.Target.Client.Get(ctx, d.Target.Place(ref))
	if apierrors.IsForbidden(err) { // The plan lists the missing permissions, and nothing is written.
		d.unread.Insert(d.Target.Place(ref))
	} else if err != nil {
		return nil, err
	}
	if live == nil || (object.OwnerOf(live) != d.Release.Owner && !d.Target.MayAdopt(ctx, live)) {
		return d.keptAncestor(ctx, ref)
	}
	d.Revisions.Redactor.AddObject(live.Object)
	return live, nil
}

// keptAncestor returns a Secret that the release had deleted, and now has again.
func (d *renderer) keptAncestor(_ context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	placed := d.Target.Place(ref)
	kept := d.kept[placed.Namespace].Secret(placed)
	if kept == nil || !d.isNewSecret(ref) {
		return nil, nil
	}
	d.Revisions.Redactor.AddObject(kept.Object)
	return kept, nil
}
