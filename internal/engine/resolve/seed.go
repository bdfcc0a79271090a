package resolve

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
)

// findSeed takes generated values from the newest revision that can be read.
func (d *renderer) findSeed(ctx context.Context) error {
	newest, err := d.newestContent(ctx)
	renewal := d.Release.Annotations[v1alpha1.AnnotationRenewGenerated]
	d.seeded = newest != nil
	switch {
	case newest == nil:
		d.seed = revision.Seed{Salt: rand.Text(), Renewal: renewal}
	case renewal != "" && renewal != newest.Seed.Renewal:
		d.seed = revision.Seed{Salt: newest.Seed.Salt, Renewal: renewal}
	default:
		d.seed = newest.Seed
	}
	return err
}

// newestContent also finds a revision that was stored just before a crash, and never got into the status.
func (d *renderer) newestContent(ctx context.Context) (*revision.Revision, error) {
	latest, listed := d.history.Latest(), 0
	if latest != nil {
		listed = int(latest.Number)
	}
	found, err := d.Revisions.Store.Newest(ctx, listed)
	switch {
	case err != nil:
		return nil, err
	case found != nil:
		return found.Revision, nil
	case latest != nil && latest.Digest == "": // It was restored, and could not be rendered again.
		found, err = d.Revisions.Store.Find(ctx, latest.Secret)
		return cmp.Or(found, &revision.Found{}).Revision, err
	default:
		return d.Revisions.ContentIfKept(ctx, latest)
	}
}

// findKept takes up the generated values that an earlier install left with its PVCs, unless new ones are asked for.
func (d *renderer) findKept(ctx context.Context, content *revision.Revision) error {
	if d.kept != nil || len(content.Seed.Generated) == 0 {
		return nil
	}
	namespaces := sets.New(d.Release.Namespace())
	for _, ref := range content.Refs() {
		namespaces.Insert(d.Target.Place(ref).Namespace)
	}
	d.kept = map[string]revision.Kept{}
	for _, namespace := range sets.List(namespaces.Delete("")) {
		kept, err := revision.LoadKept(ctx, d.Target.Client, revision.KeptRef(namespace, d.Release.Name(), content.ChartName))
		if err != nil {
			return err
		}
		if seed := kept.Seed(); !kept.IsEmpty() && (d.seed.Renewal == "" || d.seed.Renewal == seed.Renewal) {
			d.kept[namespace], d.seed.Generated, d.seed.Pins = kept, seed.Generated, seed.Pins
		}
	}
	return nil
}

// mayHaveAncestors reports whether running objects may hold values that no revision remembers.
func (d *renderer) mayHaveAncestors(ctx context.Context, content *revision.Revision) bool {
	if d.Release.Adopts() || d.history.Latest() != nil || len(d.kept) > 0 {
		return true
	}
	return len(content.Seed.Generated) > 0 && slices.ContainsFunc(content.Objects, func(obj manifest.Object) bool {
		summary, _ := d.Target.View.Child(ctx, d.Target.Place(obj.Ref)) // The plan meets the same error, and reports it.
		return summary != nil && summary.Owner == d.Release.Owner
	})
}

// inherit renders the chart with the generated values that the running objects hold.
func (d *renderer) inherit(ctx context.Context, drafter revision.Drafter) (*revision.Revision, error) {
	seed, err := drafter.Inherit(ctx, d.seed, d.ancestor)
	if err != nil {
		return nil, err
	}
	d.seed, d.seeded = seed, true
	return drafter.Draft(ctx, seed)
}

func (d *renderer) ancestor(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	ref = d.Target.Place(ref)
	live, err := d.Target.Client.Get(ctx, ref)
	if apierrors.IsForbidden(err) {
		return nil, nil // The plan lists the missing permissions, and nothing is written.
	}
	if live == nil || (object.OwnerOf(live) != d.Release.Owner && !d.Target.MayAdopt(ctx, live)) {
		live = d.kept[ref.Namespace].Secret(ref)
	}
	if live != nil {
		d.Revisions.Redactor.AddObject(live.Object)
	}
	return live, err
}
