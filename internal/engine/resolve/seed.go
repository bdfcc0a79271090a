package resolve

import (
	"context"
	"crypto/rand"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
)

// findSeed takes generated values from the stored revisions, unless they are to be renewed.
func (d *renderer) findSeed(ctx context.Context) error {
	asked := revision.Seed{Renewal: d.renewal()}
	ancestor, err := d.Revisions.Ancestor(ctx, d.history, asked.Renewal)
	if err != nil {
		return err
	}
	d.seed, d.seeded = ancestor.Seed, !ancestor.Partial
	if ancestor.Vouched { // Whole fields are inherited from it.
		d.ancestor = ancestor.Content
	}
	if ancestor.Content == nil || ancestor.StandsIn {
		d.seed.Salt = rand.Text() // Else the new Secret might get the name of one that was altered.
	}
	if asked.Renews(d.seed) {
		asked.Salt = d.seed.Salt
		d.seed, d.seeded, d.renews = asked, true, true
	}
	return d.addUnlistedValues(ctx)
}

func (r *Resolver) renewal() string { return r.Release.Annotations[v1alpha1.AnnotationRenewGenerated] }

// addUnlistedValues takes new values from a revision that was stored and never got into the status, so that a second try renders the same.
func (d *renderer) addUnlistedValues(ctx context.Context) error {
	latest := d.history.Latest()
	if latest == nil {
		return nil
	}
	unlisted, err := d.Revisions.Store.Newest(ctx, int(latest.Number))
	if unlisted != nil && unlisted.Seed.Renewal == d.seed.Renewal {
		d.seed = d.seed.Completed(unlisted.Seed.Generated)
	}
	return err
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
