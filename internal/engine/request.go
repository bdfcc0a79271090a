package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/pkg/render"
)

const defaultValuesKey = "values.yaml"

// request is what the user asks to have rendered.
type request struct {
	files []valuesFile
	// packaged has the values instead, if it is set.
	packaged *Packaged
	// hidden is true once the values from Secrets have been noted for redaction.
	hidden bool
	// digest is in status. Referenced values are salted with their object's UID, so it is no help in guessing a Secret.
	digest string
}

type valuesFile struct {
	origin  string
	content []byte
	secret  bool
}

func (p *pass) readRequest(ctx context.Context) (*request, error) {
	if p.Packaged != nil {
		return p.packagedRequest()
	}
	choices, err := json.Marshal(v1alpha1.ChartReleaseSpec{
		Chart: p.Spec.Chart, Management: p.Spec.Management, Version: p.Spec.Version, VersionRange: p.Spec.VersionRange,
		Values: p.Spec.Values, ValuesFrom: p.Spec.ValuesFrom,
	})
	if err != nil {
		return nil, fault.Stalled(v1alpha1.ReasonInvalidSpec, "spec.values is not JSON: %w", err)
	}
	parts := []string{string(choices), p.Annotations[v1alpha1.AnnotationRetry], p.Annotations[v1alpha1.AnnotationRenewGenerated]}
	asked := &request{}
	for _, reference := range p.Spec.ValuesFrom {
		file, revision, err := p.readValuesFile(ctx, reference)
		if err != nil {
			return nil, err
		}
		asked.files, parts = append(asked.files, file), append(parts, revision)
	}
	if p.Spec.Values != nil {
		asked.files = append(asked.files, valuesFile{origin: "spec.values", content: p.Spec.Values.Raw})
	}
	asked.digest = object.Hash(parts...)
	return asked, nil
}

func (p *pass) readValuesFile(ctx context.Context, reference v1alpha1.ValuesReference) (file valuesFile, revision string, err error) {
	key := cmp.Or(reference.Key, defaultValuesKey)
	kind := schema.GroupKind{Kind: reference.Kind}
	file = valuesFile{origin: fmt.Sprintf("key %s of %s %s/%s", key, reference.Kind, p.Owner.Namespace, reference.Name), secret: kind == object.Secret}
	input, err := p.input(ctx, kind, reference.Name)
	if err != nil {
		return file, "", err
	}
	found := false
	if input != nil {
		if file.secret {
			secret, err := object.As[corev1.Secret](input)
			if err != nil {
				return file, "", err
			}
			file.content, found = secret.Data[key]
		} else {
			configMap, err := object.As[corev1.ConfigMap](input)
			if err != nil {
				return file, "", err
			}
			file.content, found = configMapValue(configMap, key)
		}
	}
	switch {
	case found:
		revision = object.Hash(string(input.GetUID()), string(file.content))
	case reference.Optional:
	case input != nil:
		err = fault.Stalled(v1alpha1.ReasonReferenceNotFound, "spec.valuesFrom names the %s, which has no such key: set key, or mark it optional", file.origin)
	default:
		err = fault.Stalled(v1alpha1.ReasonReferenceNotFound, "spec.valuesFrom names the %s, which does not exist: create it, or mark it optional", file.origin)
	}
	return file, revision, err
}

// configMapValue also looks in binaryData, where kubectl puts a file that is not UTF-8.
func configMapValue(configMap *corev1.ConfigMap, key string) ([]byte, bool) {
	if text, found := configMap.Data[key]; found {
		return []byte(text), true
	}
	content, found := configMap.BinaryData[key]
	return content, found
}

// values merges the files as repeated `helm -f` does.
func (r *request) values() (map[string]any, error) {
	if r.packaged != nil {
		return render.MergeValues(r.packaged.Values, r.packaged.Overrides), nil
	}
	merged := map[string]any{}
	for _, file := range r.files {
		values, err := render.ParseValues(file.content)
		if err != nil {
			return nil, stallFor(fmt.Errorf("%s: %w", file.origin, err), v1alpha1.ReasonInvalidValues)
		}
		merged = render.MergeValues(merged, values)
	}
	return merged, nil
}
