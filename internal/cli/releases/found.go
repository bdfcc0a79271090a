package releases

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/helmoperator"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const awaitPoll = 250 * time.Millisecond

// Found is a release of any kind. For a vendor's kind, whose spec is a chart's values, Spec has only the options and the chart's name.
type Found struct {
	*release.Release
	resource schema.GroupVersionResource
}

func newFound(resource schema.GroupVersionResource, obj *unstructured.Unstructured) *Found {
	readSpec := helmoperator.ReadWithoutWatch
	if resource == chartReleases {
		readSpec = release.ReadChartReleaseSpec
	}
	return &Found{Release: release.Decode(obj, readSpec), resource: resource}
}

// IsVendors reports whether the release is of a vendor's kind.
func (f *Found) IsVendors() bool { return f.resource != chartReleases }

// Reload reads a release again.
func (c Client) Reload(ctx context.Context, found *Found) (*Found, error) {
	obj, err := c.dynamic.Resource(found.resource).Namespace(found.Owner.Namespace).Get(ctx, found.Owner.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return newFound(found.resource, obj), nil
}

// Await reloads a release until done accepts it.
func (c Client) Await(ctx context.Context, found *Found, done func(*Found) bool) (*Found, error) {
	err := wait.PollUntilContextCancel(ctx, awaitPoll, true, func(ctx context.Context) (bool, error) {
		now, err := c.Reload(ctx, found)
		if err == nil {
			found = now
		}
		return err == nil && done(found), err
	})
	return found, err
}

// Annotate sets an annotation of a release.
func (c Client) Annotate(ctx context.Context, found *Found, key, value string) error {
	patch, err := json.Marshal(kube.Patch{Metadata: kube.PatchMetadata{UID: found.UID, Annotations: map[string]*string{key: &value}}})
	if err != nil {
		return err
	}
	_, err = c.dynamic.Resource(found.resource).Namespace(found.Owner.Namespace).Patch(ctx, found.Owner.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "refit-cli"})
	return err
}

// Find returns the release that NAME or KIND/NAME names. Without a kind, a ChartRelease goes first.
func (c Client) Find(ctx context.Context, namespace, reference string) (*Found, error) {
	kind, name, hasKind := strings.Cut(strings.ToLower(reference), "/")
	if !hasKind {
		kind, name = "", kind
	}
	notFound := fmt.Errorf("the release %s/%s %w: `refit status -A` lists those that do", namespace, name, ErrNotFound)
	if kind == "" || strings.HasPrefix(kind, "chartrel") {
		found, err := c.Reload(ctx, &Found{Release: &release.Release{Owner: object.Owner{Namespace: namespace, Name: name}}, resource: chartReleases})
		if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
			return found, err
		}
		if apierrors.IsForbidden(err) {
			notFound = err
		}
	}
	found, err := c.sampleVendors(ctx, namespace, kind, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, notFound
	case len(found) > 1:
		return nil, fmt.Errorf("%[1]s and %[2]s both have a release %[3]s: name one as %[1]s/%[3]s", found[0].resource.GroupResource(), found[1].resource.GroupResource(), name)
	default:
		return found[0], nil
	}
}
