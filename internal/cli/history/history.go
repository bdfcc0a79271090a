// Package history shows a release's revisions: all in a table, the values of one, or what differs between two.
package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/cli/plan"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/resolve"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube"
)

const format = "refit.dev/history.v1"

// Report is the output of `refit history`. It holds no Secret value.
type Report struct {
	Format    string `json:"format"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Revisions are those that were asked for, or all.
	Revisions []Revision `json:"revisions"`
	// Values are those of the one revision that was asked for.
	Values json.RawMessage `json:"values,omitempty"`
	// Difference leads from the first of two revisions to the second.
	Difference *Difference `json:"difference,omitempty"`
	Warnings   []string    `json:"warnings,omitempty"`
}

// Revision is one entry of the history.
type Revision struct {
	Number     int32              `json:"number"`
	Operation  v1alpha1.Operation `json:"operation"`
	Chart      string             `json:"chart"`
	Version    string             `json:"version"`
	AppVersion string             `json:"appVersion,omitempty"`
	Phase      v1alpha1.Phase     `json:"phase"`
	StartedAt  metav1.Time        `json:"startedAt"`
	// Outcome says in a word what became of it.
	Outcome string `json:"outcome"`
	// Failure is a condition's reason.
	Failure string `json:"failure,omitempty"`
	// Cause says why it failed, or why it was made if it is a rollback.
	Cause   string `json:"cause,omitempty"`
	HookLog string `json:"hookLog,omitempty"`
}

// Difference is what one revision changes of another.
type Difference struct {
	Values  []plan.Field  `json:"values"`
	Objects []plan.Change `json:"objects"`
}

// Revisions describes the history in a status.
func Revisions(entries []v1alpha1.Revision) []Revision {
	described := make([]Revision, len(entries))
	for i, entry := range entries {
		described[i] = Revision{
			Number: entry.Number, Operation: entry.Operation, Chart: entry.ChartName, Version: entry.Chart.Version, AppVersion: entry.Chart.AppVersion,
			Phase: entry.Phase, StartedAt: entry.StartedAt, Outcome: lifecycle.Ending(&entry, i == 0),
		}
		if entry.Hold != nil {
			described[i].Cause = fmt.Sprintf("back to revision %d, on request", entry.Hold.Revision)
		}
		if failure := entry.Failure; failure != nil {
			described[i].Failure, described[i].Cause, described[i].HookLog = failure.Reason, failure.Message, failure.Log
		}
	}
	return described
}

// Of reports on all revisions, or on one or two with these numbers.
func Of(ctx context.Context, client kube.Client, r *release.Release, numbers []int32) (*Report, error) {
	report := &Report{Format: format, Kind: r.Owner.Kind, Namespace: r.Owner.Namespace, Name: r.Owner.Name, Revisions: Revisions(r.Status.History)}
	if len(numbers) == 0 {
		return report, nil
	}
	reader := revision.Reader{
		Store:    revision.Store{Client: client, View: client.View(r.Owner), Owner: r.Owner, UID: r.UID, Cache: revision.NewCache()},
		Redactor: &revision.Redactor{},
	}
	all := report.Revisions
	report.Revisions = nil
	var contents []*revision.Revision
	for _, number := range numbers {
		i, err := IndexOf(r.Status.History, number)
		if err != nil {
			return nil, err
		}
		content, err := reader.Store.Load(ctx, revision.LocationOf(&r.Status.History[i]))
		if err != nil {
			return nil, fmt.Errorf("revision %d cannot be read: %w", number, err)
		}
		if content.Values == "" {
			report.Warnings = append(report.Warnings, fmt.Sprintf("revision %d was stored by an operator that kept no values", number))
		}
		reader.Redactor.AddRevision(content)
		contents, report.Revisions = append(contents, content), append(report.Revisions, all[i])
	}
	_, _ = resolve.ReadRequest(ctx, r, client.Get, reader.Redactor) // It is called for the Secret values that it collects.
	if len(contents) == 1 {
		report.Values = shownValues(contents[0], reader.Redactor)
	} else {
		report.Difference = compare(contents[0], contents[1], reader.Redactor)
	}
	return report, nil
}

// IndexOf finds a revision in the history.
func IndexOf(entries []v1alpha1.Revision, number int32) (int, error) {
	var numbers []string
	for i, entry := range entries {
		if entry.Number == number {
			return i, nil
		}
		numbers = append(numbers, fmt.Sprint(entry.Number))
	}
	return 0, fmt.Errorf("revision %d is not stored: the release has %s", number, cmp.Or(strings.Join(numbers, ", "), "none"))
}

// Previous returns the number of the revision that a rollback goes to by default: the last one deployed before the content
// that runs. So a second rollback goes further back, and not to what the first one left. One that has failed is tried again.
func Previous(entries []v1alpha1.Revision) (int32, error) {
	latest := lifecycle.History(entries).Latest()
	if latest == nil {
		return 0, errors.New("it has no revision yet")
	}
	if latest.Hold != nil && lifecycle.HookFailed(latest) {
		return latest.Number, nil
	}
	first := latest.Number
	for _, entry := range entries {
		if entry.Digest == latest.Digest {
			first = min(entry.Number, ptr.Deref(entry.Hold, v1alpha1.Hold{Revision: first}).Revision)
		} else if entry.Number < first && (entry.Phase == v1alpha1.PhaseDeployed || entry.Phase == v1alpha1.PhaseSuperseded) {
			return entry.Number, nil
		}
	}
	return 0, errors.New("no earlier revision that was deployed is stored")
}
