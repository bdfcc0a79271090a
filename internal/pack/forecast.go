package pack

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/internal/analysis/check"
	"github.com/refit-operator/refit/internal/analysis/offline"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/recreate/immutable"
	"github.com/refit-operator/refit/pkg/render"
)

// forecast reports what becomes of a resource at each chart version of the previous release.
func (r *release) forecast(ctx context.Context) error {
	if r.previous == nil {
		return nil
	}
	latest, overridden := newest(r.charts), !maps.Equal(r.OverrideValues, r.previous.overrideValues)
	if len(r.previous.charts) == 1 && len(r.charts) > 1 {
		r.report.warn("resources no longer follow the operator's chart: each stays on the version that it runs until its annotations choose another")
	}
	for _, old := range r.previous.charts {
		same := findVersion(r.charts, old.Version())
		if same == nil {
			r.warnOfDropped(old)
		}
		for _, next := range slices.Compact([]*render.Chart{same, latest}) {
			if next != nil && (next.Digest() != old.Digest() || overridden) {
				r.report.Upgrades = append(r.report.Upgrades, r.compare(ctx, old, next))
			}
		}
	}
	return ctx.Err()
}

// warnOfDropped says what becomes of the resources at a chart version that this release lacks.
func (r *release) warnOfDropped(old *render.Chart) {
	latest := newest(r.charts).Version()
	switch {
	case len(r.charts) > 1:
		r.report.warn("chart version %s is retired: resources that run it keep running, but cannot change until they choose another", old.Version())
	case !r.follows():
		r.report.warn("with one chart version left, resources that run %s move to %s, whatever their annotations say", old.Version(), latest)
	case semver.MustParse(latest).LessThan(semver.MustParse(old.Version())):
		r.report.warn("every resource moves down from chart version %s to %s", old.Version(), latest)
	}
}

func (r *release) compare(ctx context.Context, old, next *render.Chart) Upgrade {
	found := Upgrade{From: old.Version(), To: next.Version()}
	for _, example := range r.Examples {
		if !example.suits(old.Version()) || !example.suits(next.Version()) {
			continue
		}
		effects, err := r.effects(ctx, example, old, next)
		if err != nil {
			r.report.warn("the upgrade from %s to %s could not be tried with the example %s: %v", found.From, found.To, example.Name, err)
			continue
		}
		found.Tried, found.Effects = true, append(found.Effects, effects...)
	}
	slices.Sort(found.Effects)
	found.Effects = slices.Compact(found.Effects)
	return found
}

func (r *release) effects(ctx context.Context, example Example, old, next *render.Chart) (effects []string, _ error) {
	checked, err := r.tryUpgrade(ctx, example, old, next)
	if err != nil {
		return nil, err
	}
	for _, warning := range checked.Warnings {
		r.report.warn("%s", warning)
	}
	for _, change := range checked.Changes {
		subject := fmt.Sprintf("%s %s for %s", change.Kind, change.Name, immutable.Describe(change.Fields))
		if change.Consent != "" {
			effects = append(effects, "refuses "+subject+": it is recreated only with consent, as "+change.Consent)
		} else {
			effects = append(effects, "recreates "+subject+": "+change.Method)
		}
	}
	return effects, nil
}

// tryUpgrade installs an example as the previous release would, and upgrades it as this one would.
func (r *release) tryUpgrade(ctx context.Context, example Example, old, next *render.Chart) (*check.Report, error) {
	before, badBefore := r.input(example, r.previous.overrideValues)
	after, badAfter := r.input(example, r.OverrideValues)
	if err := errors.Join(badBefore, badAfter); err != nil {
		return nil, err
	}
	installed, err := offline.Install(ctx, revision.Drafter{Render: render.Render, Chart: old, Input: before})
	if err != nil {
		return nil, fmt.Errorf("rendering %s: %w", old.Version(), err)
	}
	upgraded, err := offline.Upgrade(ctx, revision.Drafter{Render: render.Render, Chart: next, Input: after}, installed)
	if err != nil {
		return nil, fmt.Errorf("rendering %s: %w", next.Version(), err)
	}
	return check.Revisions(installed, upgraded)
}
