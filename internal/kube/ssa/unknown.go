package ssa

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube"
)

// applyKnown applies intent without the fields that the server does not know.
// Helm 3 dropped those silently, so working charts have them. Only the server
// has the schema, so they are learnt from its rejection.
func applyKnown(ctx context.Context, client kube.Client, intent, live *unstructured.Unstructured) (Result, error) {
	var unknown []string
	for {
		applied, err := client.Apply(ctx, intent, live)
		if err == nil {
			return Result{Object: applied, Unknown: unknown, sent: intent}, nil
		}
		intent = intent.DeepCopy()
		removed := removeUnknown(intent.Object, fault.UnknownFields(err))
		if len(removed) == 0 {
			return Result{Unknown: unknown, sent: intent}, err
		}
		unknown = append(unknown, removed...)
	}
}

func removeUnknown(content map[string]any, paths []string) (removed []string) {
	for _, path := range paths {
		if removePath(content, path) {
			removed = append(removed, strings.TrimPrefix(path, "."))
		}
	}
	return removed
}

// removePath follows a printed path, whose names may contain dots. A field that is
// unknown in one item of a list is unknown in all, so it is removed from all.
func removePath(node any, path string) (removed bool) {
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			rest, below := strings.CutPrefix(path, "."+key)
			if below && rest == "" {
				delete(node, key)
				return true
			}
			removed = (below && removePath(child, rest)) || removed
		}
	case []any:
		if end := strings.Index(path, "]."); strings.HasPrefix(path, "[") && end > 0 {
			for _, item := range node {
				removed = removePath(item, path[end+1:]) || removed
			}
		}
	}
	return removed
}
