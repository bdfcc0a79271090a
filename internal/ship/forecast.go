package ship

import (
	"context"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"

	"github.com/refit-operator/refit/internal/check"
	"github.com/refit-operator/refit/internal/recreate"
	"github.com/refit-operator/refit/pkg/render"
)

// forecast reports what becomes of a resource at each chart version of the previous release.
func (r *release) forecast(ctx context.Context) error {
	if r.previous == nil {
		return nil
	}
	latest := newest(r.charts)
	for _, old := range r.previous.charts {
		same := findVersion(r.charts, old.Version())
		if same == nil && !r.follows() {
			r.report.warn("chart version %s is retired: resources that hold it keep running, but cannot change until they choose another", old.Version())
		}
		if r.follows() && semver.MustParse(latest.Version()).LessThan(semver.MustParse(old.Version())) {
			r.report.warn("every resource moves down from chart version %s to %s", old.Version(), latest.Version())
		}
		for _, next := range slices.Compact([]*render.Chart{same, latest}) {
			if next != nil && next.Digest() != old.Digest() {
				r.report.Upgrades = append(r.report.Upgrades, r.compare(ctx, old, next))
			}
		}
	}
	return ctx.Err()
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
	in, err := r.input(example)
	if err != nil {
		return nil, err
	}
	checked, err := check.Charts(ctx, old, next, in)
	if err != nil {
		return nil, err
	}
	for _, warning := range checked.Warnings {
		r.report.warn("%s", warning)
	}
	for _, change := range checked.Changes {
		if change.OnlyAsInstall {
			continue
		}
		subject := fmt.Sprintf("%s %s for %s", change.Kind, change.Name, recreate.Describe(change.Fields))
		if change.Consent != "" {
			effects = append(effects, "refuses "+subject+": it is recreated only with consent, as "+change.Consent)
		} else {
			effects = append(effects, "recreates "+subject+": "+change.Method)
		}
	}
	return effects, nil
}
