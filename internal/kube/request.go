package kube

import (
	"context"
	"errors"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

func call[T any](ctx context.Context, c Client, ref object.Ref, request func(context.Context, dynamic.ResourceInterface) (T, error)) (T, error) {
	resource, err := c.cluster.APIs().Resource(ref.GVK())
	if err != nil {
		return *new(T), err
	}
	if !resource.Namespaced {
		ref.Namespace = ""
	}
	ctx, cancel := c.context(ctx)
	defer cancel()
	answer, err := request(ctx, c.cluster.dynamic.Resource(resource.GroupVersionResource).Namespace(ref.Namespace))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = fault.Stalled(v1alpha1.ReasonLimitExceeded, "the answer about %s is larger than %d MiB: ask for objects by name, or delete some", ref, tooLarge.Limit>>20)
	}
	return answer, err
}

// A writeFunc sends one write. As a probe it must be a dry run, whatever the object's resourceVersion has become.
type writeFunc func(ctx context.Context, api dynamic.ResourceInterface, probe bool) (*unstructured.Unstructured, error)

// write is call for a write. A rejection, or a webhook's silence, comes with a [fault.Probe] that repeats it.
func write(ctx context.Context, c Client, ref object.Ref, request writeFunc) (*unstructured.Unstructured, error) {
	send := func(ctx context.Context, probe bool) (*unstructured.Unstructured, error) {
		return call(ctx, c, ref, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			return request(ctx, api, probe)
		})
	}
	written, err := send(ctx, false)
	if err == nil && c.dryRun == nil {
		meterOf(ctx).Changed.Store(true)
	}
	if fault.ReasonOf(fault.Rejected(ref, err)) == "" && !fault.IsWebhookDown(err) {
		return written, err
	}
	return nil, fault.WithProbe(err, func(ctx context.Context) bool {
		_, again := send(ctx, true)
		return again != nil && apierrors.ReasonForError(again) == apierrors.ReasonForError(err) && fault.IsWebhookDown(again) == fault.IsWebhookDown(err)
	})
}

func (c Client) dryRunIf(probe bool) []string {
	if probe {
		return c.DryRun().dryRun
	}
	return c.dryRun
}

type userKey struct{}

// context is that of one request.
func (c Client) context(ctx context.Context) (context.Context, context.CancelFunc) {
	end := BeginRequest(ctx)
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, userKey{}, c.user), requestTimeout)
	return ctx, func() {
		cancel()
		end()
	}
}

// impersonator takes the user from the request's context, so that all users share one connection.
type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(request *http.Request) (*http.Response, error) {
	if user, _ := request.Context().Value(userKey{}).(string); user != "" {
		request = request.Clone(request.Context())
		request.Header.Set(authenticationv1.ImpersonateUserHeader, user)
		request.Header.Del(authenticationv1.ImpersonateGroupHeader)
	}
	return i.next.RoundTrip(request)
}

func (i impersonator) WrappedRoundTripper() http.RoundTripper { return i.next }
