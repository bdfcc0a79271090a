package ship

import (
	"context"
	"fmt"
	"slices"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/manifest"
	"github.com/refit-operator/refit/internal/object"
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
	before, err := render.Render(ctx, old, in)
	if err != nil {
		return nil, err
	}
	after, err := render.Render(ctx, next, upgradeOf(in, before))
	if err != nil {
		return nil, err
	}
	was, is := byKey(before, in.Release.Namespace), byKey(after, in.Release.Namespace)
	for key, obj := range is {
		if was[key] == nil {
			continue
		}
		changes := recreate.Changes(was[key], obj)
		if len(changes) == 0 {
			continue
		}
		subject := fmt.Sprintf("%s %s for %s", key.Kind, key.Name, recreate.Describe(changes))
		if risk := recreate.Risk(was[key]); risk != "" {
			effects = append(effects, "refuses "+subject+": "+risk)
		} else {
			effects = append(effects, "recreates "+subject+": "+recreate.MethodFor(obj.GroupVersionKind().GroupKind()).Summary)
		}
	}
	return effects, nil
}

func byKey(result *render.Result, namespace string) map[object.Key]*unstructured.Unstructured {
	objects := map[object.Key]*unstructured.Unstructured{}
	for _, obj := range result.Objects {
		_, _ = manifest.Normalize(obj.Content) // What it refuses is no immutable field.
		key := object.RefOf(obj.Content).Key()
		if key.Namespace == namespace {
			key.Namespace = ""
		}
		objects[key] = obj.Content
	}
	return objects
}
