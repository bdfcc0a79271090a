package engine

import (
	"context"
	"crypto/rand"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/helmstorage"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/pkg/render"
)

// findHelms returns the Helm release that this one takes over, or nil. A packaged
// release does that unasked, so it leaves one alone that only shares its name.
func (p *pass) findHelms(ctx context.Context) (*helmstorage.Release, error) {
	release, err := helmstorage.Find(ctx, p.client, p.targetNamespace(), p.releaseName())
	if release == nil || p.Packaged == nil {
		return release, err
	}
	whose := "is of the chart " + release.Chart.Metadata.Name
	if maker := release.Controller; maker != nil && maker.Kind == p.Owner.Kind {
		return release, p.checkKeptValues(release)
	} else if maker != nil {
		whose = "belongs to " + maker.Kind + " " + maker.Name
	} else if release.Chart.Metadata.Name == p.Spec.Chart.Name {
		return release, nil
	}
	return nil, fault.Stalled(v1alpha1.ReasonOwnershipConflict,
		"the Helm release %s/%s exists and %s: uninstall it, or use another name", p.targetNamespace(), p.releaseName(), whose)
}

// checkKeptValues refuses a takeover that would reset a release: given no values, Helm upgrades with the last ones.
func (p *pass) checkKeptValues(release *helmstorage.Release) error {
	if len(p.Packaged.Values)+len(p.Packaged.Overrides) > 0 || len(release.Values) == 0 {
		return nil
	}
	return fault.Stalled(v1alpha1.ReasonInvalidSpec,
		"the spec is empty, but the release runs with earlier values that Helm kept: copy them from `helm get values %s -n %s` into the spec, or set any value to give them up",
		p.releaseName(), p.targetNamespace())
}

// changesHelms reports whether a packaged chart was edited under the version that Helm
// deployed. Vendors of such charts often leave the version alone.
func (p *pass) changesHelms(again *revision.Revision) bool {
	return p.Packaged != nil && p.helms != nil && !p.helms.HasObjects(again.Objects)
}

// isUneditedSinceHelm reports whether a packaged release asks for no value that Helm did not
// deploy. A value that is gone is not taken for an edit, as it may have been an override.
func (p *pass) isUneditedSinceHelm() bool {
	if p.Packaged == nil || p.helms == nil || !p.helms.Deployed() {
		return false
	}
	before := helmstorage.Release{Values: render.MergeValues(p.helms.Values, p.Packaged.Overrides)}
	return before.HasValues(render.MergeValues(render.MergeValues(p.helms.Values, p.Packaged.Values), p.Packaged.Overrides))
}

// inheritUninstall puts on record what an earlier operator installed with Helm
// for this very resource, if that is deleted before it has been taken over.
func (p *pass) inheritUninstall(ctx context.Context) error {
	if p.Packaged == nil || p.head() != nil {
		return nil
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	release, err := helmstorage.Find(ctx, p.client, p.targetNamespace(), p.releaseName())
	if fault.ReasonOf(err) == v1alpha1.ReasonOwnershipConflict {
		return nil // An unreadable record must not hold the resource for ever.
	}
	if release == nil || release.Controller == nil || release.Controller.UID != p.UID {
		return err
	}
	p.Status.Inventory = sortedChildren(p.inventoryWith(release.Objects()))
	if err := p.inheritDeleteHooks(ctx, release); fault.ReasonOf(err) == "" {
		return err
	} else if p.unlessTerminating(ctx, err) != nil {
		p.event(corev1.EventTypeWarning, "HooksSkipped", "the delete hooks are skipped: %v", err)
	}
	return nil
}

func (p *pass) inheritDeleteHooks(ctx context.Context, release *helmstorage.Release) error {
	hooks, err := release.DeleteHooks()
	if len(hooks) == 0 {
		return stallFor(err, v1alpha1.ReasonRenderFailed)
	}
	chart := release.Chart.Metadata
	content := &revision.Revision{
		Number: release.Revision, ChartName: chart.Name, Chart: v1alpha1.ObservedState{Version: chart.Version}, Hooks: hooks,
		Seed: revision.Seed{Salt: rand.Text()},
	}
	location, err := p.store.Save(ctx, content)
	if err != nil {
		return err
	}
	p.push(v1alpha1.Revision{
		Number:    int32(content.Number), //nolint:gosec // Revisions are counted one by one.
		Operation: v1alpha1.OperationAdopt, Phase: v1alpha1.PhasePreDelete, StartedAt: metav1.Now().Rfc3339Copy(),
		ChartName: content.ChartName, Chart: content.Chart, Secret: location.Secret, Digest: location.Digest,
	})
	return p.checkpoint(ctx)
}
