package revision

import (
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

// minTraceable is the shortest generated text that is surely not in a field by chance.
const minTraceable = 4

// Pin keeps an inherited value in a field for as long as the chart renders the same there.
type Pin struct {
	Object object.Key     `json:"object"`
	Field  fields.Pointer `json:"field"`
	// Rendered is the hash of what the chart gives.
	Rendered string `json:"rendered"`
	Value    string `json:"value"`
}

// LiveFunc returns a rendered object as it is in the cluster, or nil.
type LiveFunc func(context.Context, object.Ref) (*unstructured.Unstructured, error)

// Inherit returns a seed by which the chart renders the passwords and
// certificates that running objects have, although Refit has no record of them:
// Helm made them, or the revisions were lost. What seed holds stays, unless the running objects differ.
//
// A generated text that can be read out of a live field takes the place of the
// fresh one, wherever the chart uses it. Each field that then still differs
// between two renderings, such as a certificate or a checksum, is pinned.
func (d Drafter) Inherit(ctx context.Context, seed Seed, live LiveFunc) (Seed, error) {
	fresh, _, err := d.render(ctx, nil)
	if err != nil {
		return seed, err
	}
	running, err := readRunning(ctx, withHooks(fresh), live)
	if err != nil {
		return seed, err
	}
	// A chart that finds its password by lookup generates none. It must get the same one if that Secret is ever missing.
	blind, err := d.renderOtherwise(ctx, nil)
	if err != nil {
		return seed, err
	}
	traced, known := trace(fresh, running), render.Generated{}
	for _, values := range []render.Generated{seed.Generated, trace(blind, running), traced} {
		maps.Copy(known, values)
	}
	first, _, err := d.render(ctx, known)
	if err != nil {
		return seed, err
	}
	second, err := d.renderOtherwise(ctx, traced)
	if err != nil {
		return seed, err
	}
	pins := pinVarying(withHooks(first), withHooks(second), running)
	earlier := slices.DeleteFunc(slices.Clone(seed.Pins), func(pin Pin) bool { return running[pin.Object] != nil })
	seed.Generated, seed.Pins = first.Generated, slices.Concat(earlier, pins)
	return seed, nil
}

func readRunning(ctx context.Context, objects []render.Object, live LiveFunc) (map[object.Key]*unstructured.Unstructured, error) {
	running := map[object.Key]*unstructured.Unstructured{}
	for _, obj := range objects {
		ref := object.RefOf(obj.Content)
		if ref.GroupKind() == object.CRD {
			continue
		}
		found, err := live(ctx, ref)
		if err != nil {
			return nil, err
		}
		running[ref.Key()] = found
	}
	return running, nil
}

// renderOtherwise renders without lookups if the chart allows it, as a checksum
// taken at install time was of values that lookup did not find yet.
func (d Drafter) renderOtherwise(ctx context.Context, generated render.Generated) (*render.Result, error) {
	blind := d
	blind.Input.Lookup = nil
	if result, _, err := blind.render(ctx, generated); err == nil {
		return result, nil
	}
	result, _, err := d.render(ctx, generated)
	return result, err
}

// trace finds, for each generated text, what stands in its place in the running objects.
func trace(fresh *render.Result, running map[object.Key]*unstructured.Unstructured) render.Generated {
	traced := render.Generated{}
	keys := slices.Sorted(maps.Keys(fresh.Generated))
	eachText(withHooks(fresh), running, func(obj *unstructured.Unstructured, field fields.Pointer, rendered, actual string) {
		if obj.GroupVersionKind().GroupKind() == object.Secret && field[0] == "data" {
			rendered, actual = unbase64(rendered), unbase64(actual)
		}
		for _, key := range keys {
			if text, found := inPlaceOf(fresh.Generated[key], rendered, actual); found && traced[key] == "" {
				traced[key] = text
			}
		}
	})
	return traced
}

// inPlaceOf returns what actual has where rendered has a generated text. Only one of the same length is
// surely the same generator's. One with a line break of any sort could change the structure of a manifest.
func inPlaceOf(made, rendered, actual string) (text string, found bool) {
	before, after, found := strings.Cut(rendered, made)
	if !found || len(made) < minTraceable || len(actual) != len(rendered) || !strings.HasPrefix(actual, before) || !strings.HasSuffix(actual, after) {
		return "", false
	}
	text = actual[len(before) : len(before)+len(made)]
	return text, !strings.ContainsFunc(made+text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func pinVarying(first, second []render.Object, running map[object.Key]*unstructured.Unstructured) (pins []Pin) {
	others := byKey(second)
	eachText(first, running, func(obj *unstructured.Unstructured, field fields.Pointer, rendered, actual string) {
		key := object.RefOf(obj).Key()
		if other := others[key]; other != nil && rendered != actual && rendered != field.Text(other.Object) {
			pins = append(pins, Pin{Object: key, Field: field, Rendered: object.Hash(rendered), Value: actual})
		}
	})
	return pins
}

// applyPins puts pinned values into objects, and returns the pins that still hold.
func applyPins(pins []Pin, result *render.Result) []Pin {
	rendered := byKey(withHooks(result))
	held := slices.DeleteFunc(slices.Clone(pins), func(pin Pin) bool {
		obj := rendered[pin.Object]
		return obj == nil || len(pin.Field) == 0 || object.Hash(pin.Field.Text(obj.Object)) != pin.Rendered
	})
	if splitsChain(held, result.Objects, rendered) {
		held = withoutCertificates(held)
	}
	for _, pin := range held {
		pin.Field.Set(rendered[pin.Object].Object, pin.Value)
	}
	return held
}

// eachText visits the text fields that both a rendered object and the running one have.
func eachText(objects []render.Object, running map[object.Key]*unstructured.Unstructured,
	visit func(obj *unstructured.Unstructured, field fields.Pointer, rendered, actual string),
) {
	for _, obj := range objects {
		if live := running[object.RefOf(obj.Content).Key()]; live != nil {
			fields.Leaves(obj.Content.Object, func(field fields.Pointer, value any) {
				if rendered, isText := value.(string); isText && field.Text(live.Object) != "" {
					visit(obj.Content, field, rendered, field.Text(live.Object))
				}
			})
		}
	}
}

func byKey(objects []render.Object) map[object.Key]*unstructured.Unstructured {
	index := map[object.Key]*unstructured.Unstructured{}
	for _, obj := range objects {
		index[object.RefOf(obj.Content).Key()] = obj.Content
	}
	return index
}

func unbase64(text string) string {
	plain, _ := base64.StdEncoding.DecodeString(text) // What does not decode matches nothing.
	return string(plain)
}
