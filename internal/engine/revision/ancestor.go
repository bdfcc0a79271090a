package revision

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/pkg/render"
)

// Ancestor is the stored revision that best tells a release's passwords.
type Ancestor struct {
	// Content is nil if there is none.
	Content *Revision
	// Seed is that of Content, with what rolled-back revisions had generated besides.
	Seed Seed
	// Vouched is true if the status has the digest of Content.
	Vouched bool
	// StandsIn is true if the latest revision is lost.
	StandsIn bool
	// Partial is true if objects may hold generated values that Seed lacks, or has in an older form.
	Partial bool
}

// Ancestor starts from the latest revision of a history, or of a backup if that is empty. renewal is the release's
// renew annotation. A lost revision is taken to have answered it, so that a loss never causes a renewal.
func (r Reader) Ancestor(ctx context.Context, history lifecycle.History, renewal string) (Ancestor, error) {
	history, err := r.orBackedUp(ctx, history)
	asked := Seed{Renewal: renewal}
	if len(history) == 0 {
		return Ancestor{Seed: asked, Partial: true}, err
	}
	ancestor, err := r.firstReadable(ctx, lineOf(history, r.Store.numberOf))
	if err == nil && ancestor.Content == nil {
		ancestor, err = r.unvouchedAncestor(r.Store.Newest(ctx, 0))
		ancestor.StandsIn = true
	}
	if err == nil && ancestor.Content != nil {
		ancestor.Seed, err = r.withUndone(ctx, ancestor.Seed, history, ancestor.Content.Number)
	}
	if ancestor.Content == nil || (ancestor.StandsIn && asked.Renews(ancestor.Seed)) {
		return Ancestor{Seed: asked, StandsIn: true, Partial: true}, err
	}
	ancestor.Partial = ancestor.Partial || ancestor.StandsIn
	return ancestor, err
}

// orBackedUp ends a backup's history with its newest revision, which the Progress leaves out if that was rolled back.
func (r Reader) orBackedUp(ctx context.Context, history lifecycle.History) (lifecycle.History, error) {
	if len(history) > 0 {
		return history, nil
	}
	newest, err := r.Store.Newest(ctx, 0)
	if newest == nil {
		return nil, err
	}
	history = newest.Progress.History
	return append(history.From(cmp.Or(history.Applied(), history.Latest())), v1alpha1.Revision{Secret: newest.Secret}), nil
}

// lineOf returns the entries that led to the latest one: each content once, and none that a rollback has undone.
func lineOf(history lifecycle.History, numberOf func(secret string) int) (line lifecycle.History) {
	below := math.MaxInt
	for _, entry := range history {
		if number := numberOf(entry.Secret); number < below {
			line, below = append(line, entry), number
		}
	}
	return line
}

func (r Reader) firstReadable(ctx context.Context, line lifecycle.History) (Ancestor, error) {
	for i := range line {
		ancestor, err := r.asAncestor(ctx, &line[i])
		if ancestor.Content != nil || err != nil {
			ancestor.StandsIn = i > 0
			return ancestor, err
		}
	}
	return Ancestor{}, nil
}

func (r Reader) asAncestor(ctx context.Context, entry *v1alpha1.Revision) (Ancestor, error) {
	if entry.Digest == "" { // It is from a backup, and has not been rendered again.
		return r.unvouchedAncestor(r.Store.Find(ctx, entry.Secret))
	}
	content, err := r.ContentIfKept(ctx, entry)
	if content == nil {
		return Ancestor{}, err
	}
	return Ancestor{Content: content, Seed: content.Seed, Vouched: true}, nil
}

func (r Reader) unvouchedAncestor(found *Found, err error) (Ancestor, error) {
	if found == nil {
		return Ancestor{}, err
	}
	r.Redactor.AddRevision(found.Revision)
	return Ancestor{Content: found.Revision, Seed: found.Seed, Partial: found.Partial}, nil
}

// withUndone returns the seed of a content, after the rollback of those with a higher number.
func (r Reader) withUndone(ctx context.Context, seed Seed, history lifecycle.History, number int) (Seed, error) {
	entries := map[int]*v1alpha1.Revision{}
	for i := range history {
		entries[r.Store.numberOf(history[i].Secret)] = &history[i]
	}
	var undone []Seed
	for _, later := range slices.Sorted(maps.Keys(entries)) {
		if later <= number {
			continue
		}
		ancestor, err := r.asAncestor(ctx, entries[later])
		if err != nil {
			return Seed{}, err
		}
		if ancestor.Content != nil {
			undone = append(undone, ancestor.Seed)
		}
	}
	return seed.afterUndoing(undone, history.Latest().Hold != nil), nil
}

// afterUndoing adds what the undone seeds, oldest first, had generated besides: data may still need that. A renewal
// stays answered once it is rolled back by hand. The next seed shows that, as it has the renewal and the old values.
func (s Seed) afterUndoing(undone []Seed, byHand bool) Seed {
	besides := render.Generated{}
	for _, later := range undone {
		maps.Copy(besides, later.Generated)
		if byHand || !later.replacesValuesOf(s) {
			s.Renewal = cmp.Or(later.Renewal, s.Renewal)
		}
	}
	return s.Completed(besides)
}

func (s Seed) replacesValuesOf(earlier Seed) bool {
	for key, value := range earlier.Generated {
		if s.Generated[key] != value {
			return true
		}
	}
	return false
}
