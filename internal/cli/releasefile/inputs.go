package releasefile

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// checkInputs looks only at those that a release names. Any other may well be encrypted.
func (s *Set) checkInputs() error {
	for _, release := range s.Releases {
		for _, key := range inputsOf(release) {
			if input := s.Inputs[key]; input != nil {
				if err := checkData(input); err != nil {
					return fmt.Errorf("%s: %w", object.RefOf(input), err)
				}
			}
		}
	}
	return nil
}

func inputsOf(release *v1alpha1.ChartRelease) (keys []object.Key) {
	add := func(kind, name string) {
		keys = append(keys, object.Key{Kind: kind, Namespace: release.Namespace, Name: name})
	}
	for _, file := range release.Spec.ValuesFrom {
		add(file.Kind, file.Name)
	}
	verify, target := ptr.Deref(release.Spec.Chart.Verify, v1alpha1.Verification{}), ptr.Deref(release.Spec.Target, v1alpha1.Target{})
	for _, secret := range []*v1alpha1.SecretReference{release.Spec.Chart.SecretRef, verify.SecretRef, verify.TrustedRootSecretRef, target.KubeconfigSecretRef} {
		if secret != nil {
			add(object.Secret.Kind, secret.Name)
		}
	}
	return keys
}

// checkData quotes no value.
func checkData(input *unstructured.Unstructured) error {
	for _, field := range []string{"data", "stringData"} {
		entries, _ := input.Object[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			text, isText := entries[key].(string)
			if !isText && entries[key] != nil {
				return fmt.Errorf("%s[%q] is not text: write a file's content as a block, after `|`", field, key)
			}
			if _, err := base64.StdEncoding.DecodeString(text); err != nil && input.GetKind() == object.Secret.Kind {
				return fmt.Errorf("%s[%q] is not base64: put plain text under stringData", field, key)
			}
		}
	}
	return nil
}
