package helmstorage

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/refit-operator/refit/internal/chart/manifest"
)

// Hook is a hook as Helm records it.
type Hook struct {
	Name           string   `json:"name"`
	Path           string   `json:"path"`
	Manifest       string   `json:"manifest"`
	Events         []string `json:"events"`
	Weight         int      `json:"weight"`
	DeletePolicies []string `json:"delete_policies"`
}

// DeleteHooks returns the hooks of an uninstall, in the order in which they run.
func (r *Release) DeleteHooks() (hooks []manifest.Hook, err error) {
	byWeight := func(a, b Hook) int { return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name)) }
	for _, hook := range slices.SortedStableFunc(slices.Values(r.Hooks), byWeight) {
		if !slices.Contains(hook.Events, "pre-delete") && !slices.Contains(hook.Events, "post-delete") {
			continue
		}
		encoded, err := hook.encode()
		if err != nil {
			return nil, fmt.Errorf("the hook %s of %s cannot be read", hook.Name, hook.Path) // The decoder's words may quote values.
		}
		hooks = append(hooks, manifest.Hook{Object: encoded, Events: hook.Events, DeletePolicies: hook.DeletePolicies})
	}
	return hooks, nil
}

func (h Hook) encode() (manifest.Object, error) {
	content := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(h.Manifest), content); err != nil {
		return manifest.Object{}, err
	}
	if _, err := manifest.Normalize(content); err != nil {
		return manifest.Object{}, err
	}
	return manifest.Encode(h.Path, content)
}
