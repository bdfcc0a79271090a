package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/engine/revision"
	"github.com/refit-operator/refit/internal/expansion"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

const defaultValuesKey = "values.yaml"

// Request is what the user asks to have rendered.
type Request struct {
	// Digest is in the status. Referenced values are salted with their object's UID, so it is no help in guessing a Secret.
	Digest string

	// options is the digest of those that the chart is rendered with, or "".
	options string
	// files has those with a target path last.
	files []valuesFile
	// packaged has the values instead, if it is set.
	packaged *release.Packaged
}

type valuesFile struct {
	origin  string
	content []byte
	secret  bool
	// targetPath and typed are the reference's.
	targetPath string
	typed      bool
	// digest is empty for an optional file that is missing.
	digest string
}

// ReadRequest reads a release's values files, and has those that come from Secrets hidden.
func ReadRequest(ctx context.Context, r *release.Release, read release.InputFunc, redactor *revision.Redactor) (*Request, error) {
	return readRequest(ctx, r, read, redactor, expansion.NewBudget())
}

func readRequest(ctx context.Context, r *release.Release, read release.InputFunc, redactor *revision.Redactor, budget *expansion.Budget) (*Request, error) {
	if r.Packaged != nil {
		return packagedRequest(r)
	}
	choices, err := json.Marshal(v1alpha1.ChartReleaseSpec{
		Chart: r.Spec.Chart, Management: r.Spec.Management, Version: r.Spec.Version, VersionRange: r.Spec.VersionRange,
		Values: r.Spec.Values, ValuesFrom: r.Spec.ValuesFrom,
	})
	if err != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "spec.values is not JSON: %w", err)
	}
	request, parts := &Request{options: optionsDigest(r)}, digestParts(r, choices)
	var single []valuesFile
	for _, reference := range r.Spec.ValuesFrom {
		file, err := readValuesFile(ctx, read, r.Owner.Namespace, reference)
		if err != nil {
			return nil, err
		}
		if err := file.admit(budget, redactor); err != nil {
			return nil, stallFor(fmt.Errorf("%s: %w", file.origin, err), "")
		}
		parts = append(parts, file.digest)
		if file.targetPath == "" {
			request.files = append(request.files, file)
		} else if file.digest != "" {
			single = append(single, file)
		}
	}
	if r.Spec.Values != nil {
		request.files = append(request.files, valuesFile{origin: "spec.values", content: r.Spec.Values.Raw})
	}
	request.files = append(request.files, single...)
	if request.options != "" {
		parts = append(parts, request.options)
	}
	request.Digest = object.Hash(parts...)
	return request, nil
}

// admit charges a file to the budget of all, and has it hidden if it is a Secret's. Any other flaw is reported when it is parsed.
func (f valuesFile) admit(budget *expansion.Budget, redactor *revision.Redactor) error {
	if f.targetPath != "" {
		if f.secret {
			for _, form := range formsOf(string(f.content), f.typed) {
				redactor.AddValue(form)
			}
		}
		return nil // It cannot grow.
	}
	if err := budget.ChargeDocuments(f.content); errors.Is(err, render.ErrLimit) {
		return err
	}
	if f.secret {
		redactor.AddValues(f.content)
	}
	return nil
}

// over returns values with the file's laid on them. It may change them.
func (f valuesFile) over(values map[string]any) (map[string]any, error) {
	if f.targetPath != "" {
		return values, setAt(values, f.targetPath, string(f.content), f.typed)
	}
	own, err := render.ParseValues(f.content)
	return render.MergeValues(values, own), err
}

func packagedRequest(r *release.Release) (*Request, error) {
	if r.Packaged.Invalid != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "%w", r.Packaged.Invalid)
	}
	values, err := json.Marshal(r.Packaged.Values)
	if err != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "the values are not JSON: %w", err)
	}
	parts := digestParts(r, values)
	if r.Packaged.Choice != "" {
		parts = append(parts, r.Packaged.Choice)
	}
	return &Request{packaged: r.Packaged, Digest: object.Hash(parts...)}, nil
}

// digestParts begins a request's digest. That is a stored format: another digest for the same request would count as an edit.
func digestParts(r *release.Release, choices []byte) []string {
	return []string{string(choices), r.Annotations[v1alpha1.AnnotationRetry], r.Annotations[v1alpha1.AnnotationRenewGenerated]}
}

func readValuesFile(ctx context.Context, read release.InputFunc, namespace string, reference v1alpha1.ValuesReference) (valuesFile, error) {
	ref, key := object.NewRef(schema.GroupKind{Kind: reference.Kind}, namespace, reference.Name), cmp.Or(reference.Key, defaultValuesKey)
	file := valuesFile{origin: fmt.Sprintf("key %s of %s", key, ref), secret: reference.Kind == object.Secret.Kind, targetPath: reference.TargetPath, typed: reference.Typed}
	input, err := read(ctx, ref)
	if err != nil {
		return file, fault.Rejected(ref, err)
	}
	content, found, err := valueOf(input, key)
	switch {
	case err != nil:
		return file, err
	case found:
		file.content, file.digest = content, object.Hash(string(input.GetUID()), string(content))
		return file, nil
	case reference.Optional:
		return file, nil
	case input != nil:
		return file, fault.Stalled(v1alpha1.ReasonReferenceNotFound, "spec.valuesFrom names the %s, which has no such key: set key, or mark it optional", file.origin)
	default:
		return file, &fault.Stall{
			Reason: v1alpha1.ReasonReferenceNotFound, Object: ref, Remedy: fault.Remedy{Kind: fault.ProvideValues},
			Cause: fmt.Errorf("spec.valuesFrom names the %s, which does not exist", file.origin),
		}
	}
}

// valueOf reads a key of a Secret or ConfigMap, which may be nil.
func valueOf(input *unstructured.Unstructured, key string) (content []byte, found bool, err error) {
	if input == nil {
		return nil, false, nil
	}
	if input.GetKind() == object.Secret.Kind {
		secret, err := object.As[corev1.Secret](input)
		if err != nil {
			return nil, false, err
		}
		content, found = secret.Data[key]
		return content, found, nil
	}
	configMap, err := object.As[corev1.ConfigMap](input)
	if err != nil {
		return nil, false, err
	}
	if text, found := configMap.Data[key]; found {
		return []byte(text), true, nil
	}
	content, found = configMap.BinaryData[key] // Where kubectl puts a file that is not UTF-8.
	return content, found, nil
}

// Values merges the files as repeated `helm -f` does.
func (r *Request) Values() (map[string]any, error) {
	if r.packaged != nil {
		return render.MergeValues(r.packaged.Values, r.packaged.Overrides), nil
	}
	merged := map[string]any{}
	for _, file := range r.files {
		values, err := file.over(merged)
		if err != nil {
			return nil, stallFor(fmt.Errorf("%s: %w", file.origin, err), v1alpha1.ReasonInvalidValues)
		}
		merged = values
	}
	return merged, nil
}

// fromSecrets outlines the values that Secrets set.
func (r *Request) fromSecrets() revision.Outline {
	outline := revision.Outline{}
	for _, file := range r.files {
		if file.secret {
			values, _ := file.over(map[string]any{}) // What does not parse reaches no template.
			outline.Add(values)
		}
	}
	return outline
}

// encodeValues gives the same text for the same values.
func encodeValues(values map[string]any) string {
	encoded, _ := json.Marshal(values) // They were decoded from JSON or YAML.
	return string(encoded)
}

// decodeValues reverses encodeValues, with the types of numbers that Values gives, and the operator's overrides.
func (r *Request) decodeValues(encoded string) (values map[string]any, err error) {
	if r.packaged == nil {
		return render.ParseValues([]byte(encoded))
	}
	err = utiljson.Unmarshal([]byte(encoded), &values)
	return render.MergeValues(values, r.packaged.Overrides), err
}
