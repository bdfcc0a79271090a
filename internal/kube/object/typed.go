package object

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// As converts obj to a Go type. Fields that the type lacks are left out.
func As[T any](obj *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", RefOf(obj), err)
	}
	return typed, nil
}

// Part reads part of an object as T. What does not fit is left zero: the server will reject it.
func Part[T any](value any) (typed T) {
	if encoded, err := json.Marshal(value); err == nil {
		_ = json.Unmarshal(encoded, &typed)
	}
	return typed
}

// From converts a pointer to a Go type into the object that ref names.
func From[T any](ref Ref, typed *T) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", ref, err)
	}
	obj := &unstructured.Unstructured{Object: content}
	obj.SetGroupVersionKind(ref.GVK())
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	return obj, nil
}
