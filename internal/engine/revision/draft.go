package revision

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// RenderFunc renders a chart, in this process or another.
type RenderFunc func(context.Context, *render.Chart, render.Input) (*render.Result, error)

// Drafter makes revisions of one chart with one set of values.
type Drafter struct {
	Render RenderFunc
	Chart  *render.Chart
	// Input's Generated is not used: it comes from the seed.
	Input render.Input
	Adjustments
}

// Draft renders a revision that keeps what seed holds.
func (d Drafter) Draft(ctx context.Context, seed Seed) (*Revision, error) {
	draft := &Revision{
		Number: d.Input.Release.Revision, Upgrade: d.Input.Release.Upgrade, ChartName: d.Chart.Name(), Seed: seed,
		Chart: v1alpha1.ObservedState{Version: d.Chart.Version(), AppVersion: d.Chart.AppVersion(), Digest: d.Chart.Digest()},
	}
	if d.Chart.UsesCapabilities() {
		draft.APIs = d.Input.Capabilities.APIVersions
	}
	d.Input.Lookup = draft.noteUnseen(d.Input.Lookup)
	result, warnings, err := d.render(ctx, seed.Generated)
	if err != nil {
		return nil, err
	}
	draft.Notes, draft.Warnings, draft.Seed.Generated = result.Notes, slices.Concat(result.Warnings, warnings), result.Generated
	draft.Seed.Pins = applyPins(seed.Pins, result)
	return draft, draft.encode(result)
}

func (r *Revision) noteUnseen(lookup render.LookupFunc) render.LookupFunc {
	if lookup == nil {
		return nil
	}
	return func(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error) {
		found, err := lookup(ctx, apiVersion, kind, namespace, name)
		key := object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}.Key()
		if err == nil && len(found) == 0 && !slices.Contains(r.Unseen, key) {
			r.Unseen = append(r.Unseen, key)
		}
		return found, err
	}
}

func (r *Revision) encode(result *render.Result) error {
	for _, obj := range result.Objects {
		encoded, err := manifest.Encode(obj.Template, obj.Content)
		if err != nil {
			return err
		}
		r.Objects = append(r.Objects, encoded)
	}
	for _, hook := range result.Hooks {
		encoded, err := manifest.Encode(hook.Template, hook.Content)
		if err != nil {
			return err
		}
		r.Hooks = append(r.Hooks, manifest.Hook{Object: encoded, Events: hook.Events, DeletePolicies: hook.DeletePolicies})
	}
	r.Untestable = result.Untestable
	for _, test := range result.Tests {
		if _, err := manifest.Normalize(test.Content); err != nil {
			r.Untestable = fmt.Sprintf("the test %s cannot be run: %v", describe(test.Template, test.Content), err)
			continue
		}
		encoded, err := manifest.Encode(test.Template, test.Content)
		if err != nil {
			return err
		}
		r.Tests = append(r.Tests, manifest.Hook{Object: encoded, Events: test.Events, DeletePolicies: test.DeletePolicies})
	}
	return nil
}

// render returns normalized objects. Helm installs crds/ before it asks for
// capabilities, so a chart that asks is rendered again with its own kinds.
func (d Drafter) render(ctx context.Context, generated render.Generated) (*render.Result, []string, error) {
	d.Input.Generated = generated
	result, err := d.Render(ctx, d.Chart, d.Input)
	if err != nil {
		return nil, nil, err
	}
	d.adjust(result, d.Input.Release.Namespace)
	if known := d.Input.Capabilities.APIVersions; d.Chart.UsesCapabilities() && len(known) > 0 {
		if coming := slices.DeleteFunc(crdDirectoryAPIs(result.Objects), func(api string) bool { return slices.Contains(known, api) }); len(coming) > 0 {
			d.Input.Capabilities.APIVersions = slices.Concat(known, coming)
			return d.render(ctx, result.Generated)
		}
	}
	warnings, err := normalize(result)
	return result, warnings, err
}

func crdDirectoryAPIs(objects []render.Object) (apis []string) {
	for _, obj := range objects {
		if obj.Content.GroupVersionKind().GroupKind() != object.CRD || !manifest.InCRDsDirectory(obj.Template) {
			continue
		}
		text := func(path string) string { return fields.ParsePointer(path).Text(obj.Content.Object) }
		for _, version := range fields.ParsePointer("/spec/versions/*").Expand(obj.Content.Object) {
			if served, _ := slices.Concat(version, fields.Pointer{"served"}).Get(obj.Content.Object); served == true {
				api := text("/spec/group") + "/" + slices.Concat(version, fields.Pointer{"name"}).Text(obj.Content.Object)
				apis = append(apis, api, api+"/"+text("/spec/names/kind"))
			}
		}
	}
	return apis
}

// withHooks returns all objects of a result.
func withHooks(result *render.Result) []render.Object {
	objects := slices.Clone(result.Objects)
	for _, hook := range result.Hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}

func normalize(result *render.Result) (warnings []string, err error) {
	objects := withHooks(result)
	contents := make([]*unstructured.Unstructured, len(objects))
	for i, obj := range objects {
		contents[i] = obj.Content
	}
	manifest.KeepPortsReachable(contents)
	for _, obj := range objects {
		found, err := manifest.Normalize(obj.Content)
		if err != nil {
			return nil, fmt.Errorf("%w: %s: %w", render.ErrTemplate, describe(obj.Template, obj.Content), err)
		}
		slices.Sort(found)
		for _, warning := range found {
			warnings = append(warnings, describe(obj.Template, obj.Content)+": "+warning)
		}
	}
	return warnings, nil
}

func describe(template string, content *unstructured.Unstructured) string {
	return fmt.Sprintf("%s of %s", object.RefOf(content), template)
}
