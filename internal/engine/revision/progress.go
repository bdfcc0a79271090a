package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Progress is what a release's status says and its revisions do not: which was deployed, and what failed. It is stored in
// an annotation of the newest revision's Secret, as a backup need not have the status. It is zero if that revision is simply deployed.
type Progress struct {
	// History reaches back to the last good revision. It has no times and no digests.
	History lifecycle.History `json:"history,omitempty"`
	// HaltedRollout is the one that the release waits for.
	HaltedRollout string `json:"haltedRollout,omitempty"`
}

// ProgressOf returns that of a release with a history. halted names a halted rollout that it waits for, if any.
func ProgressOf(history lifecycle.History, halted string) Progress {
	latest := history.Latest()
	// A first install without hooks ends the same way when its objects are put back.
	plain := latest.Phase == v1alpha1.PhaseDeployed || (len(history) == 1 && latest.Phase == v1alpha1.PhaseFinishing)
	if plain && latest.Failure == nil && latest.Operation != v1alpha1.OperationRollback && halted == "" {
		return Progress{}
	}
	progress := Progress{HaltedRollout: halted}
	for _, entry := range history {
		entry.StartedAt, entry.LastObservedAt, entry.Digest = metav1.Time{}, nil, ""
		entry.FailedAt, entry.CrashFreeSince, entry.ReadySince = nil, nil, nil
		progress.History = append(progress.History, entry)
		if entry.Phase == v1alpha1.PhaseDeployed {
			break
		}
	}
	return progress
}

// encode leaves out the name of the Secret that is to bear the annotation, which is not known when its revision begins.
func (p Progress) encode(bearer string) string {
	if len(p.History) == 0 {
		return ""
	}
	p.History = slices.Clone(p.History)
	for i := range p.History {
		if p.History[i].Secret == bearer {
			p.History[i].Secret = ""
		}
	}
	encoded, _ := json.Marshal(p) // It has only texts and numbers.
	return string(encoded)
}

// decodeProgress returns zero for an annotation that is damaged. A tenant may have written it, so it vouches for no content.
func decodeProgress(annotation, bearer string) (p Progress) {
	if json.Unmarshal([]byte(annotation), &p) != nil || len(p.History) > lifecycle.MaxHistory {
		return Progress{}
	}
	for i := range p.History {
		p.History[i].Secret, p.History[i].Digest = cmp.Or(p.History[i].Secret, bearer), ""
	}
	return p
}

// NoteProgress brings the annotation up to date with a history. That takes no request if it is.
func (s Store) NoteProgress(ctx context.Context, history lifecycle.History, halted string) error {
	newest := slices.MaxFunc(history, func(a, b v1alpha1.Revision) int { return s.numberOf(a.Secret) - s.numberOf(b.Secret) })
	ref, annotation := s.ref(newest.Secret), ProgressOf(history, halted).encode(newest.Secret)
	secret, err := s.View.Child(ctx, ref)
	if secret == nil || secret.History == annotation {
		return err
	}
	value := &annotation
	if annotation == "" {
		value = nil
	}
	patched, err := s.Client.Patch(ctx, ref, secret, kube.Patch{Metadata: kube.PatchMetadata{Annotations: map[string]*string{object.AnnotationHistory: value}}})
	if err == nil {
		s.View.Wrote(ref, kube.Summarize(patched))
	}
	if fault.ReasonOf(fault.Rejected(ref, err)) != "" {
		return nil // Without the permission, a restore knows less. That is no reason to stop a release.
	}
	return err
}
