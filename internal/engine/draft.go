package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/plan"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// draft is a rendering that has not been stored.
type draft struct {
	*revision.Revision
	// inputs are what it was rendered from.
	inputs v1alpha1.Inputs
	// repeats is true if it is the base over again, down to .Release.Revision.
	repeats bool
	// sameObjects is true if it changes no object, and same if no hook either.
	same, sameObjects bool
}

// confirms reports whether the base's revision stands for the draft too.
func (d *draft) confirms(from base) bool { return d.repeats && from.record != nil }

// drafting holds what the renderings of one pass share.
type drafting struct {
	*pass
	drafter revision.Drafter
	base    base
	// before is the base's content, if that is known.
	before *revision.Revision
	seed   revision.Seed
	// seeded is false while nothing is known of earlier generated values.
	seeded bool
	// apisDigest identifies the capabilities that the chart sees, if it asks.
	apisDigest string
}

// draft renders the chart. It first renders it as the base was, so that a chart
// which prints .Release.Revision is not upgraded for that alone.
func (p *pass) draft(ctx context.Context, chart *render.Chart, from base, inputs v1alpha1.Inputs) (*draft, error) {
	d, err := p.startDrafting(ctx, chart, from)
	if err != nil {
		return nil, err
	}
	if !p.isUnedited() {
		plan.ForgetFailedRuns(p.Status.Inventory)
	}
	inputs.Chart, inputs.APIs = p.chartInput(chart.Digest()), d.apisDigest
	if from.installed(chart.Name()) == chart.Version() && !p.isRetry(from, inputs) {
		again, err := d.render(ctx, d.asBase())
		if err == nil && d.repeatedBy(again, inputs) {
			return &draft{Revision: again, inputs: inputs, repeats: true, same: true, sameObjects: true}, nil
		}
	}
	number := from.number + 1
	if head := p.head(); head != nil {
		number = int(head.Number) + 1
	}
	next, err := d.render(ctx, d.as(number, p.deployed() != nil || (from.record == nil && from.number > 0) || from.upgrade))
	if err != nil {
		return nil, err
	}
	known := d.before != nil
	return &draft{Revision: next, inputs: inputs, same: known && d.before.Same(next), sameObjects: known && d.before.SameObjects(next)}, nil
}

// isRetry reports whether an edit or another chart follows a failure. That calls for a new revision even if it renders the same.
func (p *pass) isRetry(from base, inputs v1alpha1.Inputs) bool {
	head := p.head()
	return head != nil && head.Failure != nil && (!p.isUnedited() || head.Inputs.Chart != inputs.Chart) &&
		(from.record != head || head.Operation != v1alpha1.OperationRollback)
}

func (p *pass) startDrafting(ctx context.Context, chart *render.Chart, from base) (*drafting, error) {
	values, err := p.request.values()
	if err != nil {
		return nil, err
	}
	d := &drafting{pass: p, base: from, before: from.restored}
	if from.record != nil {
		if d.before, err = p.loadIfKept(ctx, from.record); err != nil {
			return nil, err
		}
	}
	var earlierAPIs []string
	if d.before != nil {
		d.base.number, d.base.upgrade, earlierAPIs = d.before.Number, d.before.Upgrade, d.before.APIs
	}
	d.drafter = revision.Drafter{Render: p.renderer(), Chart: chart, Input: render.Input{
		Release: render.Release{Name: p.releaseName(), Namespace: p.targetNamespace()}, Values: values,
	}}
	capabilities := &d.drafter.Input.Capabilities
	if capabilities.KubeVersion = p.client.Cluster().APIs().KubeVersion; chart.UsesCapabilities() {
		apis := p.view.APIs()
		capabilities.KubeVersion, capabilities.APIVersions, d.apisDigest = apis.KubeVersion, apis.Names(earlierAPIs), apis.Digest
	}
	return d, d.findSeed(ctx)
}

// findSeed takes generated values from the newest revision that can be read,
// even one that was stored just before a crash and never got into status.
func (d *drafting) findSeed(ctx context.Context) error {
	after := 0
	if head := d.head(); head != nil {
		after = int(head.Number)
	}
	found, err := d.store.Newest(ctx, after)
	var newest *revision.Revision
	if found != nil {
		newest = found.Revision
	} else if err == nil {
		newest, err = d.loadIfKept(ctx, d.head())
	}
	renewal := d.Annotations[v1alpha1.AnnotationRenewGenerated]
	switch d.seeded = newest != nil; {
	case !d.seeded:
		d.seed = revision.Seed{Salt: rand.Text(), Renewal: renewal}
	case renewal != "" && renewal != newest.Seed.Renewal:
		d.seed = revision.Seed{Salt: newest.Seed.Salt, Renewal: renewal}
	default:
		d.seed = newest.Seed
	}
	return err
}

func (d *drafting) as(number int, upgrade bool) revision.Drafter {
	drafter := d.drafter
	drafter.Input.Release.Revision, drafter.Input.Release.Upgrade, drafter.Input.Lookup = number, upgrade, d.lookup(nil)
	return drafter
}

// asBase hides from the chart what the base itself brought about. A chart that
// makes an object only if it is missing would otherwise drop and make it by turns.
func (d *drafting) asBase() revision.Drafter {
	drafter := d.as(d.base.number, d.base.upgrade)
	if d.before != nil {
		drafter.Input.Lookup = d.lookup(d.unseenChildren())
		drafter.Input.Capabilities.APIVersions = slices.DeleteFunc(slices.Clone(drafter.Input.Capabilities.APIVersions), d.isUnseenAPI)
	}
	return drafter
}

// isUnseenAPI reports whether an APIService of the base has added a capability since the base was rendered.
func (d *drafting) isUnseenAPI(api string) bool {
	parts := strings.Split(api, "/")
	if len(parts) < 2 || slices.Contains(d.before.APIs, api) {
		return false
	}
	_, own := d.before.Find(object.NewRef(object.APIService, "", parts[1]+"."+parts[0]))
	return own
}

func (d *drafting) render(ctx context.Context, drafter revision.Drafter) (*revision.Revision, error) {
	made, err := drafter.Draft(ctx, d.seed)
	if err == nil && !d.seeded && d.mayHaveAncestors(ctx, made) {
		d.involve(made)
		if d.seed, err = drafter.Inherit(ctx, d.seed, d.ancestor); err == nil {
			d.seeded = true
			made, err = drafter.Draft(ctx, d.seed)
		}
	}
	if err != nil {
		return nil, stallFor(err, "")
	}
	d.notePrivate(made)
	d.involve(made)
	return made, nil
}

func (d *drafting) repeatedBy(again *revision.Revision, inputs v1alpha1.Inputs) bool {
	switch {
	case d.before != nil:
		return d.before.Same(again) && (d.before.Notes == again.Notes || d.head() == nil || d.isUnedited())
	case d.base.record != nil: // Its content is lost.
		return d.isUnedited() && d.chartInput(d.base.record.Chart.Digest) == inputs.Chart
	default:
		return d.base.helmHasValues(d.drafter.Input.Values) && !d.changesHelms(again)
	}
}

// unseenChildren lists the release's own objects that lookup missed when the base was rendered.
func (d *drafting) unseenChildren() []object.Key {
	return slices.DeleteFunc(slices.Clone(d.before.Unseen), func(key object.Key) bool {
		ref := object.Ref{APIVersion: key.Group + "/v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
		_, own := d.before.Find(ref)
		return !own
	})
}

// mayHaveAncestors reports whether running objects may hold values that no revision remembers.
func (d *drafting) mayHaveAncestors(ctx context.Context, made *revision.Revision) bool {
	if d.adopts() || d.head() != nil {
		return true
	}
	return len(made.Seed.Generated) > 0 && slices.ContainsFunc(made.Objects, func(obj manifest.Object) bool {
		summary, _ := d.view.Child(ctx, d.place(obj.Ref)) // The plan meets the same error, and reports it.
		return summary != nil && summary.Owner == d.Owner
	})
}

func (d *drafting) ancestor(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	live, err := d.client.Get(ctx, d.place(ref))
	if apierrors.IsForbidden(err) {
		return nil, nil // The plan lists the missing rights, and nothing is written.
	}
	if live == nil || (object.OwnerOf(live) != d.Owner && !d.mayAdopt(ctx, live)) {
		return nil, err
	}
	d.secrets.AddObject(live.Object)
	return live, nil
}

func (p *pass) place(ref object.Ref) object.Ref {
	return plan.Place(p.client.Cluster().APIs(), ref, p.targetNamespace())
}

// lookup answers templates with the release's rights. It does not find the hidden objects.
func (p *pass) lookup(hidden []object.Key) render.LookupFunc {
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		ref := object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
		if slices.Contains(hidden, ref.Key()) {
			return map[string]any{}, nil
		}
		found, err := p.read(ctx, ref)
		if apierrors.IsNotFound(err) || errors.Is(err, kube.ErrNotServed) {
			return map[string]any{}, nil
		}
		p.secrets.AddObject(found)
		return found, fault.Rejected(ref, err)
	}
}

func (p *pass) read(ctx context.Context, ref object.Ref) (map[string]any, error) {
	if ref.Name == "" {
		list, err := p.client.List(ctx, ref, labels.Everything())
		if err != nil {
			return nil, err
		}
		return list.UnstructuredContent(), nil
	}
	live, err := p.client.Get(ctx, ref)
	if live == nil {
		return map[string]any{}, err
	}
	return live.Object, nil
}
