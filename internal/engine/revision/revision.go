// Package revision renders a release into a Revision, and keeps revisions in
// Secrets. Drift repair, rollback and delete hooks then need neither the chart's
// source nor a second render.
package revision

import (
	"bytes"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// Revision is one rendering of a release. It is a stored format, and is never changed once made.
type Revision struct {
	// Number and Upgrade are what the templates saw in .Release.
	Number    int                    `json:"number"`
	Upgrade   bool                   `json:"upgrade,omitempty"`
	ChartName string                 `json:"chartName"`
	Chart     v1alpha1.ObservedState `json:"chart"`
	Objects   []manifest.Object      `json:"objects"`
	Hooks     []manifest.Hook        `json:"hooks,omitempty"`
	// Tests are apart from Hooks, as a change of them is no upgrade. Untestable says why one is missing. 0.1.0 stored neither.
	Tests      []manifest.Hook `json:"tests,omitempty"`
	Untestable string          `json:"untestable,omitempty"`
	Notes      string          `json:"notes,omitempty"`
	Warnings   []string        `json:"warnings,omitempty"`
	// APIs are the capabilities that the chart saw, if it asked.
	APIs []string `json:"apis,omitempty"`
	// Unseen lists what lookup did not find.
	Unseen []object.Key `json:"unseen,omitempty"`
	// Private lists values from other Secrets that the objects hold, so that messages can hide them.
	Private []string `json:"private,omitempty"`
	Seed    Seed     `json:"seed"`
	// Values is the JSON of those that the chart was given, so that a restore can render it again. 0.1.0 did not store them.
	Values string `json:"values,omitempty"`
	// Options is a digest of the patches and other options that it was rendered with, if it had any.
	Options string `json:"options,omitempty"`
	// FromSecrets says which of Values came from Secrets.
	FromSecrets Outline `json:"fromSecrets,omitempty"`
}

// Seed passes from each revision to the next what must not be made anew.
type Seed struct {
	// Salt keeps the digest in status from revealing the revision's content.
	Salt string `json:"salt"`
	// Renewal is the renew annotation's value when Generated was begun.
	Renewal   string           `json:"renewal,omitempty"`
	Generated render.Generated `json:"generated,omitempty"`
	Pins      []Pin            `json:"pins,omitempty"`
}

// Renews reports whether s has been asked to drop the values of an earlier seed.
func (s Seed) Renews(earlier Seed) bool { return s.Renewal != "" && s.Renewal != earlier.Renewal }

// Completed returns s with those generated values that it lacks.
func (s Seed) Completed(others render.Generated) Seed {
	if len(others) > 0 {
		all := maps.Clone(others)
		maps.Copy(all, s.Generated)
		s.Generated = all
	}
	return s
}

// Same reports whether r and other have the same objects and hooks.
func (r *Revision) Same(other *Revision) bool {
	return r.SameObjects(other) && slices.EqualFunc(r.Hooks, other.Hooks, sameHook)
}

// SameTests reports whether r and other have the same tests.
func (r *Revision) SameTests(other *Revision) bool {
	return r.Untestable == other.Untestable && slices.EqualFunc(r.Tests, other.Tests, sameHook)
}

func sameHook(a, b manifest.Hook) bool { return bytes.Equal(a.Body, b.Body) }

// SameObjects reports whether r and other differ at most in their hooks.
func (r *Revision) SameObjects(other *Revision) bool {
	return slices.EqualFunc(r.Objects, other.Objects, func(a, b manifest.Object) bool { return bytes.Equal(a.Body, b.Body) })
}

// Find returns the object that ref names. A template may leave the namespace out.
func (r *Revision) Find(ref object.Ref) (manifest.Object, bool) {
	for _, obj := range slices.Backward(r.Objects) {
		if obj.Ref.Name == ref.Name && obj.Ref.GroupKind() == ref.GroupKind() &&
			(obj.Ref.Namespace == "" || ref.Namespace == "" || obj.Ref.Namespace == ref.Namespace) {
			return obj, true
		}
	}
	return manifest.Object{}, false
}

// Has reports whether r renders an object with this hash.
func (r *Revision) Has(ref object.Ref, hash string) bool {
	obj, found := r.Find(ref)
	return found && obj.Hash() == hash
}

// Object returns a fresh copy of the object or hook that ref names, or nil.
func (r *Revision) Object(ref object.Ref) *unstructured.Unstructured {
	obj, found := (&Revision{Objects: slices.Concat(manifest.ObjectsOf(r.Hooks), r.Objects)}).Find(ref)
	if !found {
		return nil
	}
	decoded, _ := obj.Decode() // What does not decode was never applied.
	return decoded
}

// ObjectsAndHooks leaves out the tests.
func (r *Revision) ObjectsAndHooks() []manifest.Object {
	return slices.Concat(r.Objects, manifest.ObjectsOf(r.Hooks))
}

// AllObjects returns the objects, the hooks and the tests.
func (r *Revision) AllObjects() []manifest.Object {
	return append(r.ObjectsAndHooks(), manifest.ObjectsOf(r.Tests)...)
}

// HookEvents returns the events, such as pre-upgrade, for which r has hooks.
func (r *Revision) HookEvents() map[string]bool {
	events := map[string]bool{}
	for _, hook := range r.Hooks {
		for _, event := range hook.Events {
			events[event] = true
		}
	}
	return events
}

// Refs names the objects of r, but for its hooks.
func (r *Revision) Refs() []object.Ref {
	refs := make([]object.Ref, len(r.Objects))
	for i, obj := range r.Objects {
		refs[i] = obj.Ref
	}
	return refs
}
