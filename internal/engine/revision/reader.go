package revision

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Reader finds the content of the revisions in a release's history, and has their Secret values hidden.
type Reader struct {
	Store    Store
	Redactor *Redactor
}

// LocationOf returns where an entry of the history says that its content is.
func LocationOf(entry *v1alpha1.Revision) Location {
	return Location{Secret: entry.Secret, Digest: entry.Digest}
}

// Content returns a revision's content. If that is lost, the error is a Stall and ErrLost.
func (r Reader) Content(ctx context.Context, entry *v1alpha1.Revision) (*Revision, error) {
	if entry.Digest == "" {
		return nil, fault.Stalled(v1alpha1.ReasonRevisionLost,
			"revision %d of the backup cannot be used: %w, or %s %s is unavailable or renders something else. Make that chart available, or upgrade the release",
			entry.Number, ErrLost, entry.ChartName, entry.Chart.Version)
	}
	content, err := r.Store.Load(ctx, LocationOf(entry))
	if errors.Is(err, ErrLost) {
		return nil, fault.Stalled(v1alpha1.ReasonRevisionLost,
			"revision %d cannot be read: %w. It is rendered again once its chart, %s %s, and its values are available",
			entry.Number, err, entry.ChartName, entry.Chart.Version)
	}
	if err != nil {
		return nil, err
	}
	r.Redactor.AddRevision(content)
	return content, nil
}

// ContentIfKept is Content, but returns nil for a revision that is lost or nil.
func (r Reader) ContentIfKept(ctx context.Context, entry *v1alpha1.Revision) (*Revision, error) {
	if entry == nil {
		return nil, nil
	}
	content, err := r.Content(ctx, entry)
	if errors.Is(err, ErrLost) {
		return nil, nil
	}
	return content, err
}

// HideValuesOf has the Secret values of the revisions hidden whose objects may still exist: those back to the deployed one.
func (r Reader) HideValuesOf(ctx context.Context, history []v1alpha1.Revision) {
	for _, entry := range history {
		_, _ = r.Content(ctx, &entry) // What cannot be read is not shown either.
		if entry.Phase == v1alpha1.PhaseDeployed {
			return
		}
	}
}

// Object returns an object as a revision rendered it. It returns nil if the
// revision is nil, lacks the object or cannot be read. It is safe for concurrent use.
func (r Reader) Object(ctx context.Context, entry *v1alpha1.Revision, ref object.Ref) *unstructured.Unstructured {
	if entry == nil || entry.Digest == "" {
		return nil
	}
	content, _ := r.Store.Load(ctx, LocationOf(entry)) // Without it, fields that others injected are simply left to them.
	if content == nil {
		return nil
	}
	obj, found := content.Find(ref)
	if !found {
		return nil
	}
	decoded, _ := obj.Decode()
	return decoded
}

// Readable returns a revision's content, if need be from a Secret that the status does not vouch for, or nil. It must not be applied.
func (r Reader) Readable(ctx context.Context, entry *v1alpha1.Revision) (*Revision, error) {
	content, err := r.ContentIfKept(ctx, entry)
	if content != nil || entry == nil || err != nil {
		return content, err
	}
	found, err := r.Store.Find(ctx, entry.Secret)
	if found == nil {
		return nil, err
	}
	return found.Revision, nil
}
