package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

const fieldOwner = client.FieldOwner(v1alpha1.FieldManager)

// resourceWriter writes to one resource during one reconcile.
type resourceWriter struct {
	r        *reconciler
	adapter  adapter
	resource *unstructured.Unstructured
	saved    *v1alpha1.ChartReleaseStatus
	blocked  bool
}

// resourcePatch is a merge patch that holds only for the resource as it was read.
type resourcePatch struct {
	Metadata struct {
		UID             types.UID `json:"uid"`
		ResourceVersion string    `json:"resourceVersion"`
		Finalizers      *[]string `json:"finalizers,omitempty"`
	} `json:"metadata"`
	Status json.RawMessage `json:"status,omitempty"`
}

func (w *resourceWriter) AddFinalizer(ctx context.Context) error {
	others := w.othersFinalizers()
	if all := w.resource.GetFinalizers(); slices.Contains(all, v1alpha1.Finalizer) && len(all) == len(others)+1 {
		return nil
	}
	return w.setFinalizers(ctx, append(others, v1alpha1.Finalizer))
}

func (w *resourceWriter) RemoveFinalizer(ctx context.Context) error {
	if others := w.othersFinalizers(); len(others) < len(w.resource.GetFinalizers()) {
		return w.setFinalizers(ctx, others)
	}
	return nil
}

func (w *resourceWriter) othersFinalizers() []string {
	return slices.DeleteFunc(w.resource.GetFinalizers(), func(name string) bool {
		return name == v1alpha1.Finalizer || slices.Contains(w.adapter.formerFinalizers(), name)
	})
}

func (w *resourceWriter) NoteBlocked() { w.blocked = true }

func (w *resourceWriter) setFinalizers(ctx context.Context, finalizers []string) error {
	var patch resourcePatch
	patch.Metadata.Finalizers = &finalizers
	return w.send(ctx, patch, object.StatusJSON(w.resource), func(target client.Object, body client.Patch) error {
		return w.r.writer.Patch(ctx, target, body, fieldOwner)
	})
}

func (w *resourceWriter) Save(ctx context.Context, status *v1alpha1.ChartReleaseStatus) error {
	if equality.Semantic.DeepEqual(w.saved, status) {
		return nil
	}
	next, err := json.Marshal(w.adapter.status(w, status))
	if err != nil {
		return fmt.Errorf("encoding the status: %w", err)
	}
	var patch resourcePatch
	if patch.Status, err = jsonpatch.CreateMergePatch(object.StatusJSON(w.resource), next); err != nil {
		return fmt.Errorf("comparing the status: %w", err)
	}
	if string(patch.Status) != "{}" {
		err = w.send(ctx, patch, next, func(target client.Object, body client.Patch) error {
			return w.r.writer.Status().Patch(ctx, target, body, fieldOwner)
		})
	}
	if err == nil {
		w.saved = status.DeepCopy()
	}
	return err
}

// send writes a patch, unless the resource has changed in a way that matters since it was read.
func (w *resourceWriter) send(ctx context.Context, patch resourcePatch, status []byte, write func(client.Object, client.Patch) error) error {
	read := func() (*unstructured.Unstructured, error) {
		defer kube.BeginRequest(ctx)()
		now := w.blank()
		err := w.r.server.Get(ctx, client.ObjectKeyFromObject(now), now)
		now.SetManagedFields(nil) // As in the cache.
		return now, err
	}
	return kube.RetryWhileSame(w.resource, read, w.stillHolds, func(now *unstructured.Unstructured) error {
		defer kube.BeginRequest(ctx)()
		return w.sendOver(now, patch, status, write)
	})
}

// stillHolds reports whether what was decided on one state of the resource holds for a later one.
func (w *resourceWriter) stillHolds(was, now *unstructured.Unstructured) bool {
	return !isEdited(was, now) && slices.Equal(was.GetFinalizers(), now.GetFinalizers()) &&
		jsonpatch.Equal(object.StatusJSON(was), object.StatusJSON(now)) && w.r.serves(w.adapter, now)
}

// sendOver asks only for metadata in answer: the patch's preconditions say what the rest is.
func (w *resourceWriter) sendOver(resource *unstructured.Unstructured, patch resourcePatch, status []byte, write func(client.Object, client.Patch) error) error {
	patch.Metadata.UID, patch.Metadata.ResourceVersion = resource.GetUID(), resource.GetResourceVersion()
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encoding a patch: %w", err)
	}
	answer := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: w.resource.GetNamespace(), Name: w.resource.GetName()}}
	answer.SetGroupVersionKind(w.adapter.kind())
	if err := write(answer, client.RawPatch(types.MergePatchType, body)); apierrors.IsNotFound(err) {
		return apierrors.NewConflict(schema.GroupResource{Resource: w.resource.GetKind()}, w.resource.GetName(), err) // It went since it was read.
	} else if err != nil {
		return err
	}
	written := object.WithStatus(resource, status)
	written.Object["metadata"] = runtime.DeepCopyJSONValue(written.Object["metadata"]) // The cache has the original.
	written.SetResourceVersion(answer.ResourceVersion)
	written.SetFinalizers(answer.Finalizers)
	w.resource = written
	w.r.written.Store(ownerOf(written), written)
	return nil
}

// blank names the resource, and takes the server's answer.
func (w *resourceWriter) blank() *unstructured.Unstructured {
	blank := &unstructured.Unstructured{}
	blank.SetGroupVersionKind(w.adapter.kind())
	blank.SetNamespace(w.resource.GetNamespace())
	blank.SetName(w.resource.GetName())
	return blank
}

func (w *resourceWriter) Event(eventType, reason, message string) {
	w.r.events.record(w.resource, eventType, reason, message)
}
