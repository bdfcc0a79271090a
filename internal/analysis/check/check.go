// Package check tells, with no cluster, which immutable fields change between two versions of a chart.
package check

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
	"github.com/refit-operator/refit/pkg/render"
)

const format = "refit.dev/check.v1"

// Report is the output of `refit check`.
type Report struct {
	Format  string   `json:"format"`
	Chart   string   `json:"chart"`
	From    string   `json:"from"`
	To      string   `json:"to"`
	Changes []Change `json:"changes"`
	// Successions are the objects that change their name or their kind.
	Successions []Succession `json:"successions,omitempty"`
	// Warnings name what will make a later upgrade change an immutable field.
	Warnings []string `json:"warnings,omitempty"`
}

// Change is an object that cannot be updated in place.
type Change struct {
	object.Ref `json:",inline"`
	Template   string             `json:"template"`
	Fields     []immutable.Change `json:"fields"`
	// Method says how Refit recreates it.
	Method string `json:"method"`
	// Consent says why Refit does that only with consent. It is empty if none is needed.
	Consent string `json:"consent,omitempty"`
	// OnlyAsInstall is true if the change appears only when each version is rendered as an install, as Argo CD does.
	OnlyAsInstall bool `json:"onlyAsInstall,omitempty"`
	// Accepted is true if the user knows of each of its fields.
	Accepted bool `json:"accepted,omitempty"`
}

// Charts renders old as an install and compares it with next: as its upgrade,
// and as an install again, which is how `helm template` and Argo CD render it.
func Charts(ctx context.Context, old, next *render.Chart, input render.Input) (*Report, error) {
	installed, err := offline.Install(ctx, revision.Drafter{Render: render.Render, Chart: old, Input: input})
	if err != nil {
		return nil, fmt.Errorf("rendering %s %s: %w", old.Name(), old.Version(), err)
	}
	drafter := revision.Drafter{Render: render.Render, Chart: next, Input: input}
	upgraded, err := offline.Upgrade(ctx, drafter, installed)
	if err != nil {
		return nil, fmt.Errorf("rendering %s %s: %w", next.Name(), next.Version(), err)
	}
	report, err := Revisions(installed, upgraded)
	if err != nil {
		return nil, err
	}
	if old.Name() != next.Name() {
		report.Warnings = append(report.Warnings, fmt.Sprintf("%s and %s are different charts, and only objects of the same name are compared", old.Name(), next.Name()))
	}
	drafter.Input.Release.Revision, drafter.Input.Release.Upgrade = 1, false
	reinstalled, err := drafter.Draft(ctx, upgraded.Seed)
	if err != nil {
		report.Warnings = append(report.Warnings, "it renders as an upgrade, but not as an install: "+err.Error())
		return report, nil //nolint:nilerr // The upgrade has been checked.
	}
	return report, report.addOnlyAsInstall(installed, reinstalled)
}

func (r *Report) addOnlyAsInstall(installed, reinstalled *revision.Revision) error {
	others, err := Revisions(installed, reinstalled)
	if err != nil {
		return err
	}
	for _, change := range others.Changes {
		if change.OnlyAsInstall = true; !slices.ContainsFunc(r.Changes, func(known Change) bool { return known.Ref == change.Ref }) {
			r.Changes = append(r.Changes, change)
		}
	}
	return nil
}

// Revisions compares two renderings. Hooks are created anew each time, so they do not count.
func Revisions(old, next *revision.Revision) (*Report, error) {
	report := &Report{Format: format, Chart: next.ChartName, From: old.Chart.Version, To: next.Chart.Version, Changes: []Change{}}
	for _, obj := range next.Objects {
		after, err := obj.Decode()
		if err != nil {
			return nil, err
		}
		report.Warnings = append(report.Warnings, versionLabels(after, next)...)
		earlier, found := old.Find(obj.Ref)
		if !found {
			continue
		}
		before, err := earlier.Decode()
		if err != nil {
			return nil, err
		}
		if change := compare(obj, before, after); len(change.Fields) > 0 {
			report.Changes = append(report.Changes, change)
		}
	}
	var err error
	report.Successions, err = successions(old, next)
	return report, err
}

func compare(obj manifest.Object, before, after *unstructured.Unstructured) Change {
	return Change{
		Ref: obj.Ref, Template: obj.Template, Fields: append(immutable.Changes(before, after), otherChanges(before, after)...),
		Method: immutable.MethodFor(obj.Ref.GroupKind()).Summary, Consent: immutable.Risk(before),
	}
}
