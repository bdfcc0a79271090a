// Package resolve gets from a release's spec to a rendering: it reads the values, chooses
// the chart version and renders the chart. It writes none of the release's objects.
// The commands that work without an operator share its values and version choice.
package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/source"
	"github.com/refit-operator/refit/internal/engine/lifecycle"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/engine/target"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/fair"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
	"github.com/refit-operator/refit/pkg/upgrade"
)

// discoveryAge is how old a packaged release lets discovery be when it has work to do.
const discoveryAge = 10 * time.Second

// Resolver is for one reconcile of one release. Call Resolve before Render.
type Resolver struct {
	Release      *release.Release
	Target       *target.Target
	Revisions    revision.Reader
	Repositories *source.Repositories
	// RenderUntrusted renders the charts that come from repositories.
	RenderUntrusted revision.RenderFunc

	history lifecycle.History
	request *Request
	base    base
	charts  source.Source
	version string
	inputs  v1alpha1.Inputs
	lookups sync.Map // object.Ref → fault.Probe
	// releaseSlot is set while the release holds one of largeValues.
	releaseSlot func()
}

// largeValues bounds the memory of the process. Values just under the limits take 170 MiB while they are parsed.
var largeValues = &fair.Slots{Size: 2, PerNamespace: 1}

// Resolution is what Resolve found out, also if it failed.
type Resolution struct {
	// Inputs is nil if the values could not be read.
	Inputs *v1alpha1.Inputs
	Choice *Choice
	// ChartUnavailable is true if the error is about the chart.
	ChartUnavailable bool
}

// Resolve finds out what the release would be rendered from. It downloads a chart only if the status does not say what is in it.
func (r *Resolver) Resolve(ctx context.Context, f lifecycle.Facts) (found Resolution, err error) {
	if err := r.readRequest(ctx, f); err != nil {
		return found, err
	}
	r.inputs = v1alpha1.Inputs{Operator: f.Operator.Version, Request: r.request.Digest}
	found.Inputs = &r.inputs
	r.base, err = r.findBase(ctx)
	if err != nil {
		return found, err
	}
	found.Choice, err = r.chooseChart(ctx, f)
	if err != nil {
		found.ChartUnavailable = true
		return found, err
	}
	if latest := r.history.Latest(); latest != nil && latest.Inputs.APIs != "" {
		r.inputs.APIs = r.Target.View.APIs().Digest
	}
	return found, nil
}

func (r *Resolver) readRequest(ctx context.Context, f lifecycle.Facts) (err error) {
	// The operator of a packaged release can seldom watch CRDs, so nothing else tells it of new APIs.
	if r.Release.Packaged != nil && (!f.Reconciled() || f.RerenderDue()) {
		if err := r.Target.Local.Discover(discoveryAge); err != nil {
			return err
		}
	}
	r.history = f.History
	budget := expansion.NewBudget()
	r.request, err = readRequest(ctx, r.Release, r.Target.Home.Input, r.Revisions.Redactor, budget)
	if budget.IsLarge() && r.releaseSlot == nil { // Also after an error, as the files are parsed to redact it.
		var waitErr error
		r.releaseSlot, waitErr = largeValues.Acquire(ctx, fair.RequestOf(ctx))
		return cmp.Or(waitErr, err)
	}
	return err
}

// Close ends the reconcile's use of its values.
func (r *Resolver) Close() {
	if r.releaseSlot != nil {
		r.releaseSlot()
	}
}

func (r *Resolver) openSource(ctx context.Context) error {
	chart, subscriber := r.Release.Spec.Chart, r.Release.Owner.String()
	charts, credentials, err := OpenSource(ctx, r.Release, r.Target.Home.Input, r.Repositories)
	if err != nil {
		return err
	}
	if chart.Repository == "" {
		r.Repositories.Unsubscribe(subscriber)
	} else {
		r.Repositories.Subscribe(subscriber, chart.Repository, credentials, chart.Name)
	}
	r.charts = impatientSource{charts, withoutQuery(chart.Repository)}
	return nil
}

func (r *Resolver) chooseChart(ctx context.Context, f lifecycle.Facts) (*Choice, error) {
	if err := r.openSource(ctx); err != nil {
		return nil, err
	}
	installed := r.base.installed(r.Release.Spec.Chart.Name)
	choice, err := ChooseVersion(ctx, r.Release, r.charts, installed)
	if err != nil {
		return choice, err
	}
	// An edit and its retries do not wait for a window, and must not take along a version that does.
	if r.base.entry != nil && lifecycle.WindowsClosed(f) && (!r.unedited() || r.retriesInstalled(f)) {
		choice.stayOn(installed)
	}
	r.version = choice.Version
	digest, err := r.chartDigest(ctx)
	r.inputs.Chart = r.chartInput(digest)
	return choice, err
}

// retriesInstalled reports whether what is to be tried again has failed with the very chart that runs.
func (r *Resolver) retriesInstalled(f lifecycle.Facts) bool {
	return lifecycle.HasRetryLeft(f) && digestIn(r.history.Latest().Inputs.Chart) == r.base.entry.Chart.Digest
}

// chartDigest takes a repository's versions to be immutable, so that a restart downloads nothing.
func (r *Resolver) chartDigest(ctx context.Context) (string, error) {
	name, latest := r.Release.Spec.Chart.Name, r.history.Latest()
	switch {
	case r.Release.Spec.Chart.Repository == "":
		if digest, known := r.Release.Catalog.Digest(name, r.version); known {
			return digest, nil
		}
	case !r.unedited() || latest.Inputs.Chart == "":
	case latest.Hold != nil && upgrade.SameVersion(latest.Hold.Version, r.version):
		return digestIn(latest.Inputs.Chart), nil
	case !upgrade.SameVersion(latest.Chart.Version, r.version):
	case latest.Operation == v1alpha1.OperationRollback:
		return latest.Chart.Digest, nil // Its inputs are those that failed.
	default:
		return digestIn(latest.Inputs.Chart), nil
	}
	chart, err := r.charts.Chart(ctx, name, r.version)
	if err != nil {
		return "", err
	}
	return chart.Digest(), nil
}

// chartInput identifies the operator's share in a rendering: a chart's digest, and any overrides and rewrites of images.
func (r *Resolver) chartInput(digest string) string {
	if packaged := r.Release.Packaged; packaged != nil && len(packaged.Overrides) > 0 {
		overrides, _ := json.Marshal(packaged.Overrides) // They are maps and lists of text.
		digest += "+" + object.Hash(overrides)
	}
	if !r.Release.Images.IsEmpty() {
		rewrites, _ := json.Marshal(r.Release.Images) // They are maps of text.
		digest += "+" + object.Hash(rewrites)
	}
	return digest
}

// digestIn reverses chartInput.
func digestIn(chartInput string) string {
	digest, _, _ := strings.Cut(chartInput, "+")
	return digest
}

func (r *Resolver) unedited() bool { return r.history.RenderedFrom(r.request.Digest) }

// RunningVersion returns the version that Resolve found running, of whatever chart, or "".
func (r *Resolver) RunningVersion() string { return r.base.version }

// Chart returns the chart that Resolve chose.
func (r *Resolver) Chart(ctx context.Context) (*render.Chart, error) {
	return r.charts.Chart(ctx, r.Release.Spec.Chart.Name, r.version)
}
