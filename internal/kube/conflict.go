package kube

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// maxRetries bounds the repeats of one write. They follow without a pause, which would only let more writes in.
const maxRetries = 10

// RetryWhileSame calls write with obj. After a conflict it reads the object again, and repeats
// the write with that if same finds no change that matters. Otherwise a writer that is faster
// than a plan would void every plan. read returns nil for an object that is gone.
func RetryWhileSame[T any](obj *T, read func() (*T, error), same func(was, now *T) bool, write func(*T) error) error {
	err := write(obj)
	for range maxRetries {
		if !apierrors.IsConflict(err) {
			break
		}
		now, unread := read()
		if unread != nil || now == nil || !same(obj, now) {
			break // The conflict stands, and the next reconcile decides anew.
		}
		err = write(now)
	}
	return err
}

// Retry is RetryWhileSame for a child, or for an object that is to become one. live may be nil.
func (c Client) Retry(ctx context.Context, live *unstructured.Unstructured, write func(*unstructured.Unstructured) error) error {
	return c.retry(ctx, live, Equivalent, write)
}

// RetryApply is Retry for a write that leaves other writers' fields alone. Those may change, such as their keys in a ConfigMap.
// The spec may not: the plan has judged from it whether data is at stake.
func (c Client) RetryApply(ctx context.Context, live *unstructured.Unstructured, write func(*unstructured.Unstructured) error) error {
	return c.retry(ctx, live, func(was, now *unstructured.Unstructured) bool {
		return sameOwnership(was, now) && reflect.DeepEqual(was.Object["spec"], now.Object["spec"])
	}, write)
}

func (c Client) retry(ctx context.Context, live *unstructured.Unstructured, same func(was, now *unstructured.Unstructured) bool,
	write func(*unstructured.Unstructured) error,
) error {
	if live == nil {
		return write(nil)
	}
	read := func() (*unstructured.Unstructured, error) { return c.Get(ctx, object.RefOf(live)) }
	return RetryWhileSame(live, read, same, write)
}

// decisivePrefixes begin the labels and annotations that say whose an object is, and whether it may be deleted.
var decisivePrefixes = []string{"refit.dev/", "helm.sh/", "meta.helm.sh/", "olm.", "operators.coreos.com/"}

// Equivalent reports whether a plan for one state of a child holds for another. They may
// differ in their status, and in other writers' labels and annotations.
func Equivalent(was, now *unstructured.Unstructured) bool {
	return sameOwnership(was, now) && reflect.DeepEqual(contentOf(was), contentOf(now))
}

// KeepsItsOwner returns a Probe for an object that is in the way.
func (c Client) KeepsItsOwner(live *unstructured.Unstructured) fault.Probe {
	return func(ctx context.Context) bool {
		now, _ := c.Get(ctx, object.RefOf(live))
		return now != nil && sameOwnership(live, now)
	}
}

func sameOwnership(was, now *unstructured.Unstructured) bool {
	return was.GetUID() == now.GetUID() && was.GetDeletionTimestamp().Equal(now.GetDeletionTimestamp()) &&
		slices.Equal(was.GetFinalizers(), now.GetFinalizers()) && reflect.DeepEqual(was.GetOwnerReferences(), now.GetOwnerReferences()) &&
		SameUnder(decisivePrefixes, was.GetLabels(), now.GetLabels()) && SameUnder(decisivePrefixes, was.GetAnnotations(), now.GetAnnotations()) &&
		fields.Fingerprint(was) == fields.Fingerprint(now)
}

func contentOf(obj *unstructured.Unstructured) map[string]any {
	content := maps.Clone(obj.Object)
	delete(content, "metadata")
	delete(content, "status")
	return content
}

// SameUnder reports whether two sets of labels or annotations agree in the keys that begin with one of prefixes.
func SameUnder(prefixes []string, a, b map[string]string) bool {
	under := func(entries map[string]string) map[string]string {
		entries = maps.Clone(entries)
		maps.DeleteFunc(entries, func(key, _ string) bool {
			return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		})
		return entries
	}
	return maps.Equal(under(a), under(b))
}
