package resolve

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// Draft is a rendering that has not been stored.
type Draft struct {
	lifecycle.Draft
	Content *revision.Revision
	// Unlisted are objects that may be the release's although no inventory lists them: Helm's.
	Unlisted []object.Ref
	// Unread are objects that may have generated values, and that the release was not allowed to read.
	Unread []object.Ref
	// From is the chart that runs, and FormerHooks are its hooks and tests, if they are known.
	From        v1alpha1.ObservedState
	FormerHooks []manifest.Object
	// Identity is the same whenever the same inputs give the same rendering over the same base, and reveals none of that.
	Identity string
}

// renderer holds what the renderings of one reconcile share.
type renderer struct {
	*Resolver
	drafter revision.Drafter
	inputs  v1alpha1.Inputs
	// before is the base's content, if that is known.
	before *revision.Revision
	// ancestor is the revision that seed is from, if the status vouches for it.
	ancestor *revision.Revision
	seed     revision.Seed
	// seeded is false while objects may hold generated values that seed lacks. renews is true if they are to be replaced.
	seeded, renews bool
	// kept is what the release has left with its PVCs, by namespace.
	kept   map[string]revision.Kept
	unread sets.Set[object.Ref]
}

// Render renders the chart. Unless a retry is wanted, it first renders it as the
// base was, so that a chart which prints .Release.Revision is not upgraded for that alone.
func (r *Resolver) Render(ctx context.Context, chart *render.Chart, retry bool) (*Draft, error) {
	d, err := r.newRenderer(ctx, chart)
	if err != nil {
		return nil, err
	}
	if !retry && r.base.installed(chart.Name()) == chart.Version() {
		again, err := d.render(ctx, d.asBase())
		if err == nil && d.repeatsBase(again) {
			draft := d.describe(again)
			draft.Repeats, draft.SameObjects, draft.SkipHooks = true, true, r.base.finished
			return draft, nil
		}
	}
	next, err := d.render(ctx, d.asNext())
	if err != nil {
		return nil, err
	}
	draft := d.describe(next)
	draft.Identity = d.identify(next)
	if d.before != nil {
		draft.SameObjects, draft.SkipHooks = d.before.SameObjects(next), r.base.finished && d.before.Same(next)
		draft.FormerHooks = manifest.ObjectsOf(slices.Concat(d.before.Hooks, d.before.Tests))
	}
	return draft, nil
}

func (r *Resolver) newRenderer(ctx context.Context, chart *render.Chart) (*renderer, error) {
	values, err := r.request.Values()
	if err != nil {
		return nil, err
	}
	d := &renderer{Resolver: r, inputs: r.inputs, kept: map[string]revision.Kept{}, unread: sets.New[object.Ref]()}
	d.inputs.Chart, d.inputs.APIs = r.chartInput(chart.Digest()), ""
	if r.base.entry != nil {
		d.before, err = r.Revisions.ContentIfKept(ctx, r.base.entry)
	}
	if err != nil {
		return nil, err
	}
	d.use(chart, values)
	return d, d.findSeed(ctx)
}

func (d *renderer) use(chart *render.Chart, values map[string]any) {
	capabilities := render.Capabilities{KubeVersion: d.Target.APIs().KubeVersion}
	if chart.UsesCapabilities() {
		var earlier []string
		if d.before != nil {
			earlier = d.before.APIs
		}
		apis := d.Target.View.APIs()
		capabilities.KubeVersion, capabilities.APIVersions, d.inputs.APIs = apis.KubeVersion, apis.Names(earlier), apis.Digest
	}
	d.drafter = NewDrafter(d.Release, chart, values, d.RenderUntrusted)
	d.drafter.Input.Capabilities = capabilities
}

func (d *renderer) describe(content *revision.Revision) *Draft {
	from := v1alpha1.ObservedState{Version: d.base.version, AppVersion: d.base.appVersion}
	return &Draft{Content: content, Unlisted: d.base.unlisted(), Unread: d.unread.UnsortedList(), From: from, Draft: lifecycle.Draft{
		Number: int32(content.Number), ChartName: content.ChartName, Chart: content.Chart, Inputs: d.inputs,
		Hooks: content.HookEvents(), Upgrade: content.Upgrade, UneditedSinceHelm: d.base.uneditedSinceHelm(d.Release.Packaged),
	}}
}

// identify leaves out the objects' content if that has generated values which no revision stores yet, as each rendering makes those anew.
func (d *renderer) identify(content *revision.Revision) string {
	parts := []string{d.inputs.Request, d.inputs.Chart, strconv.Itoa(d.base.number)}
	if d.before == nil {
		return object.Hash(parts...)
	}
	parts = append(parts, d.before.Seed.Salt)
	if maps.Equal(content.Seed.Generated, d.before.Seed.Generated) {
		for _, obj := range content.ObjectsAndHooks() {
			parts = append(parts, obj.Hash())
		}
	}
	return object.Hash(parts...)
}

func (d *renderer) as(number int, upgrade bool, hidden []object.Key) revision.Drafter {
	drafter := d.drafter
	drafter.Input.Release.Revision, drafter.Input.Release.Upgrade = number, upgrade
	drafter.Input.Lookup = d.lookup(hidden)
	return drafter
}

// asNext renders the chart as a new revision.
func (d *renderer) asNext() revision.Drafter {
	last := d.base.number
	if latest := d.history.Latest(); latest != nil {
		last = int(latest.Number)
	}
	takesOver := d.base.helm != nil
	return d.as(last+1, d.history.Deployed() != nil || takesOver || d.base.upgrade, nil)
}

// asBase hides from the chart what the base itself brought about. A chart that
// makes an object only if it is missing would otherwise drop and make it by turns.
func (d *renderer) asBase() revision.Drafter {
	if d.before == nil {
		return d.as(d.base.number, d.base.upgrade, nil)
	}
	drafter := d.as(d.before.Number, d.before.Upgrade, d.unseenChildren())
	drafter.Input.Capabilities.APIVersions = slices.DeleteFunc(slices.Clone(drafter.Input.Capabilities.APIVersions), d.isUnseenAPI)
	return drafter
}

// unseenChildren lists the release's own objects that lookup missed when the base was rendered.
func (d *renderer) unseenChildren() []object.Key {
	return slices.DeleteFunc(slices.Clone(d.before.Unseen), func(key object.Key) bool {
		_, own := d.before.Find(object.Ref{APIVersion: key.Group + "/v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name})
		return !own
	})
}

// isUnseenAPI reports whether an APIService of the base has added a capability since the base was rendered.
func (d *renderer) isUnseenAPI(api string) bool {
	parts := strings.Split(api, "/")
	if len(parts) < 2 || slices.Contains(d.before.APIs, api) {
		return false
	}
	_, own := d.before.Find(object.NewRef(object.APIService, "", parts[1]+"."+parts[0]))
	return own
}

func (d *renderer) render(ctx context.Context, drafter revision.Drafter) (*revision.Revision, error) {
	content, err := drafter.Draft(ctx, d.seed)
	if err != nil {
		return nil, stallFor(err, "")
	}
	d.Revisions.Redactor.AddRevision(content)
	sources, err := d.sourcesFor(ctx, content)
	if err == nil && len(sources) > 0 {
		content, err = d.inherit(ctx, drafter, sources)
	}
	if err != nil {
		return nil, stallFor(err, "")
	}
	content.FromSecrets = d.request.fromSecrets()
	return d.complete(content), nil
}

// complete adds to a rendering what a later reconcile or a restore needs, and has its Secret values hidden.
func (d *renderer) complete(content *revision.Revision) *revision.Revision {
	content.Private, content.Values = d.Revisions.Redactor.PrivateIn(content), encodeValues(d.drafter.Input.Values)
	content.Options = d.request.options
	d.Revisions.Redactor.AddRevision(content)
	return content
}

func (d *renderer) repeatsBase(again *revision.Revision) bool {
	switch helm := d.base.helm; {
	case d.before != nil:
		return d.before.Same(again) && (d.before.Notes == again.Notes || d.unedited())
	case d.base.entry != nil: // Its content is lost.
		return d.unedited() && d.chartInput(d.base.entry.Chart.Digest) == d.inputs.Chart
	case helm == nil || !d.base.finished || !helm.HasValues(d.drafter.Input.Values):
		return false
	default: // Vendors often edit a packaged chart and leave its version alone.
		return d.Release.Packaged == nil || helm.HasObjects(again.Objects)
	}
}
