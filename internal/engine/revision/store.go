package revision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	// SecretType names the format: gzipped JSON under the key content, continued
	// in as many Secrets NAME.1, NAME.2, … as the key parts says.
	SecretType = "refit.dev/record.v1"
	// NotesKey holds a revision's NOTES.txt as plain text.
	NotesKey = "notes"

	annotationUID = "refit.dev/release-uid"
	journalLabel  = "handover"
	partSize      = 900 << 10
	maxNotes      = 64 << 10
	maxParts      = maxDecoded / partSize
)

// ErrLost says that a record's Secrets are gone, or hold something else.
var ErrLost = errors.New("the Secret is missing or was altered")

// Location is where a record is, and what it must contain.
type Location struct{ Secret, Digest string }

// Store keeps the records of one release in its own namespace. They are named
// by their content, so writing one again after a crash is no write at all.
type Store struct {
	Client kube.Client
	View   *kube.View
	Owner  object.Owner
	UID    types.UID
	Cache  *Cache
}

// Save stores a revision.
func (s Store) Save(ctx context.Context, revision *Revision) (Location, error) {
	return s.SaveWith(ctx, revision, Progress{})
}

// SaveWith stores a revision that is to be the newest, and with it the release's progress.
func (s Store) SaveWith(ctx context.Context, revision *Revision, progress Progress) (Location, error) {
	notes := revision.Notes[:min(len(revision.Notes), maxNotes)]
	location, size, err := s.put(ctx, "v"+strconv.Itoa(revision.Number), revision, notes, progress)
	if err == nil {
		s.Cache.put(s.cacheKey(location.Secret), cacheEntry{revision, location.Digest, size})
	}
	return location, err
}

// Load returns the revision at location, or ErrLost.
func (s Store) Load(ctx context.Context, location Location) (*Revision, error) {
	key := s.cacheKey(location.Secret)
	if cached := s.Cache.get(key); cached.revision != nil && cached.digest == location.Digest {
		return cached.revision, nil
	}
	revision := &Revision{}
	size, err := s.get(ctx, location, revision)
	if err != nil {
		return nil, err
	}
	s.Cache.put(key, cacheEntry{revision, location.Digest, size})
	return revision, nil
}

// Remember lets Load find a revision that is not stored, for a preview.
func (s Store) Remember(revision *Revision) Location {
	location := Location{Secret: s.prefix() + "v" + strconv.Itoa(revision.Number), Digest: "unsaved"}
	s.Cache.put(s.cacheKey(location.Secret), cacheEntry{revision: revision, digest: location.Digest})
	return location
}

// Uncache frees the memory of a revision that is unlikely to be read again.
func (s Store) Uncache(location Location) { s.Cache.drop(s.cacheKey(location.Secret)) }

func (s Store) cacheKey(secret string) string { return s.Owner.String() + "/" + secret }

// SaveJournal stores the journal of a handover.
func (s Store) SaveJournal(ctx context.Context, journal any) (Location, error) {
	location, _, err := s.put(ctx, journalLabel, journal, "", Progress{})
	return location, err
}

// LoadJournal reads the journal at location, or returns ErrLost.
func (s Store) LoadJournal(ctx context.Context, location Location, journal any) error {
	_, err := s.get(ctx, location, journal)
	return err
}

// Has reports whether the record's Secret exists.
func (s Store) Has(ctx context.Context, location Location) (bool, error) {
	summary, err := s.View.Child(ctx, s.ref(location.Secret))
	if summary != nil || err != nil {
		return summary != nil, err
	}
	live, err := s.Client.Get(ctx, s.ref(location.Secret)) // The watch may trail a recent write.
	return live != nil, err
}

// Sweep deletes the release's records but those named in keep.
func (s Store) Sweep(ctx context.Context, keep ...string) error {
	records, err := s.records(ctx)
	return fault.Worst(err, s.remove(ctx, slices.DeleteFunc(records, func(record *kube.Summary) bool {
		return isPartOf(record, keep)
	})))
}

func isPartOf(secret *kube.Summary, records []string) bool {
	return slices.ContainsFunc(records, func(name string) bool { return strings.HasPrefix(secret.Name, name) })
}

// SweepJournals deletes the release's handover journals but those named in keep.
func (s Store) SweepJournals(ctx context.Context, keep ...string) error {
	records, err := s.records(ctx)
	return fault.Worst(err, s.remove(ctx, slices.DeleteFunc(records, func(record *kube.Summary) bool {
		return !strings.HasPrefix(record.Name, s.prefix()+journalLabel+".") || isPartOf(record, keep)
	})))
}

// Purge deletes all of the release's records. It asks the server for them: no
// later reconcile would find one that the watch has yet to see.
func (s Store) Purge(ctx context.Context) error {
	secrets, err := s.Client.Summaries(ctx, s.ref(""))
	return fault.Worst(err, s.remove(ctx, slices.DeleteFunc(secrets, s.isOther)))
}

func (s Store) remove(ctx context.Context, records []*kube.Summary) (failed error) {
	for _, record := range records {
		s.Cache.drop(s.cacheKey(record.Name))
		failed = fault.Worst(failed, s.Client.Delete(ctx, s.ref(record.Name), record, metav1.DeletePropagationBackground))
	}
	return failed
}

func (s Store) records(ctx context.Context) ([]*kube.Summary, error) {
	secrets, err := s.View.Secrets(ctx, s.Owner.Namespace)
	return slices.DeleteFunc(secrets, s.isOther), err
}

// isOther is true for a Secret that is not one of the release's records.
func (s Store) isOther(secret *kube.Summary) bool {
	return secret.Owner != s.Owner || !strings.HasPrefix(secret.Name, s.prefix()) || secret.Intent != ""
}

func (s Store) prefix() string {
	name := strings.TrimRight(s.Owner.Name[:min(len(s.Owner.Name), 100)], ".-")
	return "refit." + name + "." + object.Hash(s.Owner.String())[:6] + "."
}

// numberOf returns the revision number in the name of a revision's first Secret, or 0.
func (s Store) numberOf(name string) int {
	parts := strings.Split(strings.TrimPrefix(name, s.prefix()+"v"), ".")
	if number, err := strconv.Atoi(parts[0]); err == nil && len(parts) == 2 {
		return number
	}
	return 0
}

func (s Store) ref(name string) object.Ref {
	return object.NewRef(object.Secret, s.Owner.Namespace, name)
}

func partName(first string, part int) string {
	if part == 0 {
		return first
	}
	return first + "." + strconv.Itoa(part)
}

// put writes the first Secret last, so that a record whose first Secret exists is whole.
func (s Store) put(ctx context.Context, label string, record any, notes string, progress Progress) (Location, int, error) {
	content, err := json.Marshal(record)
	if err != nil {
		return Location{}, 0, fmt.Errorf("encoding a record: %w", err)
	}
	if len(content) > maxDecoded {
		return Location{}, 0, fault.Stalled(v1alpha1.ReasonLimitExceeded, "the release's objects take more than %d MiB as JSON: split the chart", maxDecoded>>20)
	}
	digest := digestOf(content)
	location := Location{Secret: s.prefix() + label + "." + digest[len(digest)-10:], Digest: digest}
	parts := slices.Collect(slices.Chunk(compress(content), partSize))
	for i, part := range slices.Backward(parts) {
		secret := &corev1.Secret{Type: SecretType, Immutable: new(true), Data: map[string][]byte{"content": part}}
		if i == 0 {
			secret.Data["parts"], secret.Data[NotesKey] = []byte(strconv.Itoa(len(parts))), []byte(notes)
		}
		if annotation := progress.encode(location.Secret); i == 0 && annotation != "" {
			object.SetAnnotation(secret, object.AnnotationHistory, annotation)
		}
		if err := s.create(ctx, partName(location.Secret, i), secret); err != nil {
			return Location{}, 0, err
		}
	}
	return location, len(content), nil
}

func (s Store) create(ctx context.Context, name string, secret *corev1.Secret) error {
	if existing, err := s.View.Child(ctx, s.ref(name)); existing != nil || err != nil {
		return err
	}
	s.Owner.Mark(secret)
	object.SetAnnotation(secret, annotationUID, string(s.UID))
	content, err := object.From(s.ref(name), secret)
	if err != nil {
		return err
	}
	created, err := s.Client.Create(ctx, content)
	if err == nil {
		s.View.Wrote(s.ref(name), kube.Summarize(created))
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return fault.Rejected(s.ref(name), err)
}

func (s Store) get(ctx context.Context, location Location, record any) (size int, err error) {
	content, _, err := s.read(ctx, location)
	if err != nil {
		return 0, err
	}
	if digestOf(content) != location.Digest || json.Unmarshal(content, record) != nil {
		return 0, fmt.Errorf("%s: %w", s.ref(location.Secret), ErrLost)
	}
	return len(content), nil
}

func (s Store) read(ctx context.Context, location Location) (content []byte, first *corev1.Secret, err error) {
	var packed []byte
	name := location.Secret
	for part, parts := 0, 1; part < min(parts, maxParts); part++ {
		live, err := s.Client.Get(ctx, s.ref(partName(name, part)))
		if err != nil {
			return nil, nil, err
		}
		if live == nil {
			return nil, nil, fmt.Errorf("%s: %w", s.ref(partName(name, part)), ErrLost)
		}
		secret, err := object.As[corev1.Secret](live)
		if err != nil {
			return nil, nil, err
		}
		if packed = append(packed, secret.Data["content"]...); part == 0 {
			first = secret
			parts, _ = strconv.Atoi(string(secret.Data["parts"])) // A wrong count fails to unpack.
		}
	}
	if content, err = decompress(packed, location.Digest); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", s.ref(name), ErrLost)
	}
	return content, first, nil
}
