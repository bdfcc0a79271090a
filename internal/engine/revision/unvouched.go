package revision

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// maxEntries is several times what a release of 5,000 objects has outside its objects' bodies.
const maxEntries = 500_000

// Found is a revision that status does not vouch for. A tenant may have written
// it, so it is never applied: it only tells what to render again.
type Found struct {
	// Revision's seed has no pins, which can set any field, and no value that could change a manifest's structure.
	*Revision
	// Partial is true if the stored seed has any of those. Inherit finds them again in objects.
	Partial bool
	Secret  string
	// UID is that of the resource which stored it. After a restore, that is another one.
	UID      types.UID
	Progress Progress
}

// Newest returns the readable revision with the highest number above after, or nil.
// If the watch shows any, the server is asked too: a restore must not miss one that the watch has yet to see.
func (s Store) Newest(ctx context.Context, after int) (*Found, error) {
	names, err := s.Names(ctx)
	if len(names) == 0 || s.numberOf(names[0]) <= after {
		return nil, err
	}
	secrets, err := s.Client.Summaries(ctx, s.ref(""))
	if err != nil {
		return nil, err
	}
	names = s.namesOf(slices.DeleteFunc(secrets, s.isOther))
	for _, name := range names {
		if s.numberOf(name) <= after {
			break
		}
		if found, err := s.Find(ctx, name); found != nil || err != nil {
			return found, err
		}
	}
	return nil, nil
}

// Names lists the first Secret of each revision, newest first.
func (s Store) Names(ctx context.Context) ([]string, error) {
	records, err := s.records(ctx)
	return s.namesOf(records), err
}

func (s Store) namesOf(records []*kube.Summary) (names []string) {
	slices.SortFunc(records, func(a, b *kube.Summary) int {
		return cmp.Or(s.numberOf(b.Name)-s.numberOf(a.Name), b.CreationTimestamp.Compare(a.CreationTimestamp.Time))
	})
	for _, record := range records {
		if s.numberOf(record.Name) > 0 {
			names = append(names, record.Name)
		}
	}
	return names
}

// Find returns the revision in one of the release's Secrets, or nil if there is none that can be read.
func (s Store) Find(ctx context.Context, name string) (*Found, error) {
	if !strings.HasPrefix(name, s.prefix()) {
		return nil, nil
	}
	content, first, err := s.read(ctx, Location{Secret: name})
	if err != nil && !errors.Is(err, ErrLost) {
		return nil, err
	}
	decoded := decodeUnvouched(content)
	if decoded == nil {
		return nil, nil
	}
	stored := decoded.Seed
	decoded.Seed.Generated, decoded.Seed.Pins = stored.Generated.Plausible(), nil
	return &Found{
		Revision: decoded, Partial: len(stored.Pins) > 0 || len(stored.Generated) > len(decoded.Seed.Generated),
		Secret: name, UID: types.UID(first.Annotations[annotationUID]),
		Progress: decodeProgress(first.Annotations[object.AnnotationHistory], name),
	}, nil
}

// decodeUnvouched decodes a revision that a tenant may have written, or returns nil.
// Three bytes of JSON can decode to hundreds, so its entries are counted first.
func decodeUnvouched(content []byte) *Revision {
	// Valid also bounds the depth, which Token does not.
	if !json.Valid(content) {
		return nil
	}
	revision := &Revision{}
	counter := entryCounter{Decoder: json.NewDecoder(bytes.NewReader(content))}
	if !counter.fits() || json.Unmarshal(content, revision) != nil {
		return nil
	}
	return revision
}

type entryCounter struct {
	*json.Decoder
	count int
}

// fits reads one value, and reports whether the entries so far are within maxEntries.
func (c *entryCounter) fits() bool {
	token, err := c.Token()
	if c.count++; err != nil || c.count > maxEntries {
		return false
	}
	if _, nests := token.(json.Delim); !nests {
		return true
	}
	next := c.fits
	if token == json.Delim('{') {
		next = c.memberFits
	}
	for c.More() {
		if !next() {
			return false
		}
	}
	_, err = c.Token()
	return err == nil
}

// memberFits does not look into an object's body, which stays encoded.
func (c *entryCounter) memberFits() bool {
	key, err := c.Token()
	if key == "body" {
		return c.Decode(new(json.RawMessage)) == nil
	}
	return err == nil && c.fits()
}
