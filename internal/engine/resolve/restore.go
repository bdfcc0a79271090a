package resolve

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// editedRequest stands for a request other than the one that the release makes now.
const editedRequest = "restored"

// Backup is what the stored revisions say of a release that has no status. A tenant may have
// written them, so their objects are never applied: each is rendered again, from the release's own chart.
type Backup struct {
	revision.Progress
	// UID is that of the resource which was backed up.
	UID types.UID
	// Rendered has the revisions by the Secret that History names. It lacks one whose chart is gone, or renders something else.
	Rendered map[string]*revision.Revision
	// Objects and Hooks are those that the revisions name.
	Objects, Hooks []object.Ref
}

// Deployed returns the last good revision, and its content if that was rendered again.
func (b *Backup) Deployed() (*v1alpha1.Revision, *revision.Revision) {
	entry := b.History.Deployed()
	if entry == nil {
		return nil, nil
	}
	return entry, b.Rendered[entry.Secret]
}

// Restore returns nil for a release that has no stored revision to go on from.
func (r *Resolver) Restore(ctx context.Context, f lifecycle.Facts) (*Backup, error) {
	if len(f.History) > 0 {
		return r.restoreLate(ctx, f)
	}
	newest, err := r.Revisions.Store.Newest(ctx, 0)
	// This very resource's first revision, without a status, is from an install that had barely begun.
	if newest == nil || (newest.UID == r.Release.UID && newest.Number == 1) {
		return nil, err
	}
	if helm, err := r.helmRelease(ctx); helm != nil || err != nil {
		return nil, err // Its adoption had not finished, and begins again.
	}
	if err := r.readRequest(ctx, f); err != nil {
		return nil, err
	}
	backup := &Backup{Progress: newest.Progress, UID: newest.UID, Rendered: map[string]*revision.Revision{}}
	if len(backup.History) == 0 {
		backup.History, err = r.inferHistory(ctx, newest)
	}
	if err != nil {
		return nil, err
	}
	for _, entry := range backup.History {
		if err := r.restoreRevision(ctx, backup, entry.Secret); err != nil {
			return nil, err
		}
	}
	latest := backup.History.Latest()
	if r.isUnedited(latest, newest, backup.Rendered[newest.Secret] != nil) {
		latest.Inputs.Request = r.request.Digest
	} else {
		latest.Inputs.Request = editedRequest
	}
	return backup, nil
}

// restoreLate tries again for the revisions that a restore could not render. A chart may have become available since.
func (r *Resolver) restoreLate(ctx context.Context, f lifecycle.Facts) (*Backup, error) {
	backup := &Backup{Progress: revision.Progress{History: f.History}, UID: r.Release.UID, Rendered: map[string]*revision.Revision{}}
	err := r.readRequest(ctx, f)
	for _, entry := range f.History {
		if err == nil && entry.Digest == "" {
			err = r.restoreRevision(ctx, backup, entry.Secret)
		}
	}
	switch {
	case fault.ReasonOf(err) != "": // It must not keep an upgrade from replacing them.
		return nil, nil
	case err != nil, len(backup.Rendered) == 0:
		return nil, err
	default:
		return backup, nil
	}
}

// inferHistory is for revisions without a Progress. That means that the newest is deployed, unless 0.1.0 stored it, which
// noted nothing. Then the objects tell: the deployed one is the newest that they all agree with.
func (r *Resolver) inferHistory(ctx context.Context, newest *revision.Found) (lifecycle.History, error) {
	if newest.Values != "" {
		return historyOf(newest, true), nil
	}
	names, err := r.Revisions.Store.Names(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		found, err := r.Revisions.Store.Find(ctx, name)
		if err != nil {
			return nil, err
		}
		if found == nil {
			continue
		}
		applied, err := r.isApplied(ctx, found.Revision)
		if err != nil {
			return nil, err
		}
		if applied {
			return historyOf(found, true), nil
		}
	}
	return historyOf(newest, false), nil
}

func historyOf(found *revision.Found, applied bool) lifecycle.History {
	entry := v1alpha1.Revision{
		Number: int32(found.Number), Operation: v1alpha1.OperationInstall, ChartName: found.ChartName, Chart: found.Chart, Secret: found.Secret,
	}
	if found.Upgrade {
		entry.Operation = v1alpha1.OperationUpgrade
	}
	return lifecycle.HistoryOf(entry, applied)
}

// isApplied reports whether each of a revision's objects that exists was last written from it.
func (r *Resolver) isApplied(ctx context.Context, content *revision.Revision) (bool, error) {
	for _, obj := range content.Objects {
		ref := r.Target.Place(obj.Ref)
		summary, err := r.Target.View.Child(ctx, ref)
		if err != nil {
			return false, fault.Rejected(ref, err)
		}
		last, _ := content.Find(obj.Ref) // It may be rendered twice.
		if summary != nil && summary.Owner == r.Release.Owner && summary.Intent != last.Hash() && ref.GroupKind() != object.CRD {
			return false, nil
		}
	}
	return true, nil
}

func (r *Resolver) restoreRevision(ctx context.Context, backup *Backup, secret string) error {
	found, err := r.Revisions.Store.Find(ctx, secret)
	if found == nil || backup.Rendered[secret] != nil {
		return err
	}
	backup.Objects = append(backup.Objects, found.Refs()...)
	for _, hook := range found.Hooks {
		backup.Hooks = append(backup.Hooks, hook.Ref)
	}
	if applied := backup.History.Applied(); applied != nil && applied.Operation == v1alpha1.OperationRollback && applied.Secret == secret {
		ancestor, err := r.Revisions.Ancestor(ctx, nil, r.renewal()) // The revision that was rolled back is about to be swept.
		if err != nil {
			return err
		}
		found.Seed = ancestor.Seed
	}
	again, err := r.renderAgain(ctx, found.Revision, backup.History)
	if slices.Contains(lastingReasons, fault.ReasonOf(err)) {
		return nil // The release goes on without, as when a revision's Secret is lost.
	}
	if again != nil {
		backup.Rendered[secret] = again
	}
	return err
}

// lastingReasons say that a revision cannot be rendered again however long one waits.
var lastingReasons = []string{
	v1alpha1.ReasonChartNotFound, v1alpha1.ReasonVersionNotFound, v1alpha1.ReasonInvalidValues, v1alpha1.ReasonRenderFailed, v1alpha1.ReasonLimitExceeded,
	v1alpha1.ReasonVerificationFailed,
}

// renderAgain returns nil if it cannot be sure that the result stands for found.
func (r *Resolver) renderAgain(ctx context.Context, found *revision.Revision, history lifecycle.History) (*revision.Revision, error) {
	if found.ChartName != r.Release.Spec.Chart.Name {
		return nil, nil
	}
	if err := r.openSource(ctx); err != nil {
		return nil, err
	}
	chart, err := r.charts.Chart(ctx, found.ChartName, found.Chart.Version)
	if err != nil {
		return nil, err
	}
	values, err := r.valuesOf(found)
	if err != nil {
		return nil, stallFor(err, v1alpha1.ReasonInvalidValues)
	}
	d := &renderer{Resolver: r, before: found, seed: found.Seed, unread: sets.New[object.Ref]()}
	d.use(chart, values)
	again, err := d.asBase().Draft(ctx, d.seed)
	if err == nil && !found.Same(again) {
		again, err = d.inherit(ctx, d.asBase(), []revision.LiveFunc{storedObjects(found)})
	}
	if err != nil {
		return nil, stallFor(err, "")
	}
	again = d.complete(again)
	// The same chart and values may render otherwise in another cluster, by lookup or its capabilities.
	sameInputs := again.Values == found.Values && again.Options == found.Options && again.Chart.Digest == found.Chart.Digest
	if !sameInputs && !found.Same(again) {
		return nil, nil
	}
	again, err = d.catchUp(ctx, again, history)
	if err != nil {
		return nil, stallFor(err, "")
	}
	again.FromSecrets = found.FromSecrets
	again.Private = sets.List(sets.New(again.Private...).Insert(found.Private...))
	return again, nil
}

// catchUp gives a restored revision the generated values of the objects that were written after the backup.
// Whatever wrote those is taken to have answered the renew annotation.
func (d *renderer) catchUp(ctx context.Context, restored *revision.Revision, history lifecycle.History) (*revision.Revision, error) {
	if len(restored.Seed.Generated) == 0 {
		return restored, nil
	}
	newer, err := d.newerObjects(ctx, restored, history)
	if len(newer) == 0 {
		return restored, err
	}
	d.seed.Renewal = cmp.Or(d.renewal(), d.seed.Renewal)
	caughtUp, err := d.inherit(ctx, d.asBase(), newer)
	if err != nil {
		return nil, err
	}
	return d.complete(caughtUp), nil
}

// valuesOf guesses that a revision which has none stored had those of today.
func (r *Resolver) valuesOf(found *revision.Revision) (map[string]any, error) {
	if found.Values == "" {
		return r.request.Values()
	}
	return r.request.decodeValues(found.Values)
}

// isUnedited reports whether the release asks for what it last tried, which is newest. rendered is true if that could be rendered again.
func (r *Resolver) isUnedited(latest *v1alpha1.Revision, newest *revision.Found, rendered bool) bool {
	spec := r.Release.Spec
	switch recorded := latest.Inputs.Request; {
	case recorded == r.request.Digest:
		return true
	case recorded != "" && len(spec.ValuesFrom) == 0: // With a values file the digest differs in any case, as it is salted with a UID.
		return false
	case spec.Chart.Name != newest.ChartName, newest.Options != r.request.options, spec.Version != "" && !upgrade.SameVersion(spec.Version, newest.Chart.Version):
		return false
	case newest.Values == "":
		return rendered
	}
	asked, errAsked := r.request.Values()
	tried, errTried := r.valuesOf(newest.Revision)
	return errAsked == nil && errTried == nil && encodeValues(asked) == encodeValues(tried)
}
