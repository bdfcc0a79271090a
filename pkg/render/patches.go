package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/kustomize/api/filters/imagetag"
	"sigs.k8s.io/kustomize/api/filters/patchjson6902"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/images"
)

// resources needs no hasher, as nothing is generated.
var resources = resource.NewFactory(nil)

// patcher applies patches and images with kustomize's filters, to one object at a time.
// A whole kustomization could load files and URLs, and would not say what matched nothing.
type patcher struct {
	// namespace is that of the objects which name none.
	namespace string
	edits     []*edit
	// growth is what the edits have added to the output, in bytes.
	growth int
}

// edit is one patch or image.
type edit struct {
	// field names it in messages, as patches[0].
	field   string
	selects func(document map[string]any) (bool, error)
	change  func(*resource.Resource) error
	matched bool
}

func newPatcher(options Options, namespace string) (*patcher, error) {
	p, budget := &patcher{namespace: namespace}, expansion.NewBudget()
	for i, patch := range options.Patches {
		field := fmt.Sprintf("patches[%d]", i)
		if err := budget.ChargeDocuments([]byte(patch.Patch)); errors.Is(err, ErrLimit) {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		if err := p.addPatch(field, patch); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ErrValues, field, err)
		}
	}
	for i, image := range options.Images {
		if err := p.addImage(fmt.Sprintf("images[%d]", i), image); err != nil {
			return nil, fmt.Errorf("%w: images[%d]: %w", ErrValues, i, err)
		}
	}
	return p, nil
}

func (p *patcher) addPatch(field string, patch v1alpha1.Patch) error {
	target := ptr.Deref(patch.Target, v1alpha1.PatchTarget{})
	for _, pattern := range []string{target.Group, target.Version, target.Kind, target.Namespace, target.Name} {
		if _, err := regexp.Compile(pattern); err != nil {
			return fmt.Errorf("its target takes regular expressions: %w", err)
		}
	}
	var operations []map[string]any
	if yaml.Unmarshal([]byte(patch.Patch), &operations) == nil && len(operations) > 0 {
		if patch.Target == nil {
			return errors.New("a JSON patch needs a target")
		}
		encoded, err := json.Marshal(operations)
		p.edits = append(p.edits, &edit{field: field, selects: p.selecting(*patch.Target), change: func(obj *resource.Resource) error {
			return obj.ApplyFilter(patchjson6902.Filter{Patch: string(encoded)})
		}})
		return err
	}
	merges, err := resources.SliceFromBytes([]byte(patch.Patch))
	switch {
	case err != nil, len(merges) == 0: // The error would quote the patch.
		return errors.New("write a list of JSON patch operations, or an object with apiVersion, kind and metadata.name, as valid YAML")
	case len(merges) > 1 && patch.Target != nil:
		return errors.New("a patch with a target must be one document: give each its own entry")
	}
	for _, merge := range merges {
		kind := merge.GetGvk()
		target := ptr.Deref(patch.Target, v1alpha1.PatchTarget{
			Group: regexp.QuoteMeta(kind.Group), Version: kind.Version, Kind: kind.Kind, Namespace: merge.GetNamespace(), Name: regexp.QuoteMeta(merge.GetName()),
		})
		p.edits = append(p.edits, &edit{field: field, selects: p.selecting(target), change: func(obj *resource.Resource) error {
			return only(obj).ApplySmPatch(resource.MakeIdSet([]*resource.Resource{obj}), merge)
		}})
	}
	return nil
}

func (p *patcher) selecting(target v1alpha1.PatchTarget) func(map[string]any) (bool, error) {
	selector := types.Selector{
		ResId:         resid.ResId{Gvk: resid.Gvk{Group: target.Group, Version: target.Version, Kind: target.Kind}, Namespace: target.Namespace, Name: target.Name},
		LabelSelector: target.LabelSelector, AnnotationSelector: target.AnnotationSelector,
	}
	return func(document map[string]any) (bool, error) {
		// Only the identity is converted: a CRD can have megabytes.
		identity := &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": document["apiVersion"], "kind": document["kind"], "metadata": maps.Clone(table(document, "metadata")),
		}}
		identity.SetNamespace(cmp.Or(identity.GetNamespace(), p.namespace))
		obj, err := resources.FromMap(identity.Object)
		if err != nil {
			return false, err
		}
		selected, err := only(obj).Select(selector)
		return len(selected) > 0, err
	}
}

func only(obj *resource.Resource) resmap.ResMap {
	return resmap.NewFactory(resources).FromResource(obj)
}

func (p *patcher) addImage(field string, image v1alpha1.Image) error {
	name, err := regexp.Compile("^(" + image.Name + ")(:[^@/]*)?(@.*)?$")
	if err != nil {
		return fmt.Errorf("%q is not an image's name", image.Name)
	}
	filter := imagetag.LegacyFilter{ImageTag: types.Image{Name: image.Name, NewName: image.NewName, NewTag: image.NewTag, Digest: image.Digest}}
	p.edits = append(p.edits, &edit{
		field: field,
		selects: func(document map[string]any) (bool, error) {
			return slices.ContainsFunc(images.OfContainers(document), name.MatchString), nil
		},
		change: func(obj *resource.Resource) error { return obj.ApplyFilter(filter) },
	})
	return nil
}

// apply returns an object, or a list of them, as the edits leave it. That is nil if one deletes it.
func (p *patcher) apply(document map[string]any) (map[string]any, error) {
	content := &unstructured.Unstructured{Object: document}
	if len(p.edits) > 0 && content.IsList() && strings.HasSuffix(content.GetKind(), "List") {
		return p.applyToItems(document)
	}
	if content.GetKind() == "" || content.GetName() == "" {
		return document, nil // That is reported when it is collected.
	}
	for _, edit := range p.edits {
		selected, err := edit.selects(document)
		if selected {
			edit.matched = true
			document, err = p.change(edit, document)
		}
		if err != nil {
			return nil, editError(edit, content, err)
		}
		if document == nil {
			break
		}
	}
	return document, nil
}

func (p *patcher) applyToItems(list map[string]any) (map[string]any, error) {
	items, _ := list["items"].([]any)
	for i, item := range items {
		document, isMap := item.(map[string]any)
		if !isMap {
			continue
		}
		patched, err := p.apply(document)
		if err != nil {
			return nil, err
		}
		items[i] = patched
		if patched == nil {
			items[i] = nil
		}
	}
	return list, nil
}

func (p *patcher) change(edit *edit, document map[string]any) (changed map[string]any, err error) {
	before, err := json.Marshal(document)
	if err != nil {
		return nil, err
	}
	obj, err := resources.FromBytes(before)
	if err != nil {
		return nil, err
	}
	if err := edit.change(obj); err != nil || obj.IsNilOrEmpty() {
		return nil, err
	}
	obj.RemoveBuildAnnotations()
	after, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	p.growth += len(after) - len(before)
	if p.growth > maxAliasedBytes {
		return nil, limitError("the patches add more than %d MiB", maxAliasedBytes/mib)
	}
	return changed, utiljson.Unmarshal(after, &changed)
}

// editError keeps only the first line of kustomize's error, which goes on to print the object.
func editError(edit *edit, content *unstructured.Unstructured, err error) error {
	if errors.Is(err, ErrLimit) {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("%s cannot be applied to %s %s: %s. Correct the patch, or narrow its target", edit.field, content.GetKind(), content.GetName(), shorten(cause))
}

func (p *patcher) unmatched() (warnings []string) {
	for _, edit := range p.edits {
		if !edit.matched {
			warnings = append(warnings, edit.field+" matches nothing that the chart renders")
		}
	}
	return slices.Compact(warnings)
}
