package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// createOnly is a resourceVersion that no object has. An apply that carries it
// creates an absent object, and conflicts with one that somebody else just made.
const createOnly = "1"

// Client reads and writes as one user. Every write to an existing object names
// the UID and resourceVersion that it was decided on.
type Client struct {
	cluster *Cluster
	user    string
	dryRun  []string
}

// As returns a client that impersonates user, or for "" acts as the cluster's own identity.
func (c *Cluster) As(user string) Client { return Client{cluster: c, user: user} }

// Cluster returns the cluster that c talks to.
func (c Client) Cluster() *Cluster { return c.cluster }

// Identity says who c acts as, for a message.
func (c Client) Identity() string {
	switch {
	case c.user != "":
		return c.user
	case c.cluster.remote != nil:
		return "its kubeconfig's user"
	default:
		return "the operator's ServiceAccount"
	}
}

// DryRun returns a client whose writes the server validates but does not store.
func (c Client) DryRun() Client {
	c.dryRun = []string{metav1.DryRunAll}
	return c
}

// Get returns the object, or nil if there is none.
func (c Client) Get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	live, err := call(ctx, c, ref, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Get(ctx, ref.Name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) || errors.Is(err, ErrNotServed) {
		return nil, nil
	}
	return live, err
}

// List returns the objects of scope's kind in scope's namespace.
func (c Client) List(ctx context.Context, scope object.Ref, selector labels.Selector) (*unstructured.UnstructuredList, error) {
	return call(ctx, c, scope, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return api.List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	})
}

// GetByListing is Get for a user who has only the permission to list.
func (c Client) GetByListing(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	list, err := call(ctx, c, ref, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.UnstructuredList, error) {
		return api.List(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: ref.Name}))
	})
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}

// Apply applies intent as all the fields that Refit owns in live, or creates the object if live is nil.
func (c Client) Apply(ctx context.Context, intent, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	intent = intent.DeepCopy()
	intent.SetResourceVersion(createOnly)
	if live != nil {
		intent.SetUID(live.GetUID())
		intent.SetResourceVersion(live.GetResourceVersion())
	}
	return write(ctx, c, object.RefOf(intent), func(ctx context.Context, api dynamic.ResourceInterface, probe bool) (*unstructured.Unstructured, error) {
		if probe && live != nil {
			intent.SetResourceVersion("")
		}
		return api.Apply(ctx, intent.GetName(), intent, metav1.ApplyOptions{FieldManager: v1alpha1.FieldManager, Force: true, DryRun: c.dryRunIf(probe)})
	})
}

// Create makes an object that is not a child, or tries a child's creation in a dry run.
func (c Client) Create(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return write(ctx, c, object.RefOf(obj), func(ctx context.Context, api dynamic.ResourceInterface, probe bool) (*unstructured.Unstructured, error) {
		return api.Create(ctx, obj, metav1.CreateOptions{FieldManager: fields.PatchManager, FieldValidation: metav1.FieldValidationIgnore, DryRun: c.dryRunIf(probe)})
	})
}

// Replace updates an object that is not a child.
func (c Client) Replace(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return call(ctx, c, object.RefOf(obj), func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Update(ctx, obj, metav1.UpdateOptions{FieldManager: fields.PatchManager, DryRun: c.dryRun})
	})
}

// Patch is a JSON merge patch.
type Patch struct {
	Metadata PatchMetadata  `json:"metadata"`
	Spec     map[string]any `json:"spec,omitempty"`
}

// PatchMetadata is the metadata of a Patch. A nil label or annotation is removed.
type PatchMetadata struct {
	UID             types.UID                   `json:"uid"`
	ResourceVersion string                      `json:"resourceVersion,omitempty"`
	Labels          map[string]*string          `json:"labels,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
	// OwnerReferences and Finalizers replace the object's, unless they are nil.
	OwnerReferences []metav1.OwnerReference `json:"ownerReferences,omitzero"`
	Finalizers      []string                `json:"finalizers,omitzero"`
}

// Patch changes some fields of live, which ref locates.
func (c Client) Patch(ctx context.Context, ref object.Ref, live metav1.Object, patch Patch) (*unstructured.Unstructured, error) {
	patch.Metadata.UID, patch.Metadata.ResourceVersion = live.GetUID(), live.GetResourceVersion()
	patched, err := write(ctx, c, ref, func(ctx context.Context, api dynamic.ResourceInterface, probe bool) (*unstructured.Unstructured, error) {
		if probe {
			patch.Metadata.ResourceVersion = ""
		}
		body, err := json.Marshal(patch)
		if err != nil {
			return nil, fmt.Errorf("encoding a patch of %s: %w", ref, err)
		}
		return api.Patch(ctx, ref.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: fields.PatchManager, DryRun: c.dryRunIf(probe)})
	})
	if apierrors.IsNotFound(err) {
		err = apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name, err) // It was deleted since it was read.
	}
	return patched, err
}

// Touch has an object's controller look at it again, by an annotation that it adds and removes.
func (c Client) Touch(ctx context.Context, obj *unstructured.Unstructured) error {
	const annotation = "touch.refit.dev"
	values := []string{`"true"`, "null"}
	if obj.GetAnnotations()[annotation] != "" {
		values = values[1:] // The last touch was cut short.
	}
	for _, value := range values {
		body := fmt.Appendf(nil, `{"metadata": {"uid": %q, "annotations": {%q: %s}}}`, obj.GetUID(), annotation, value)
		if _, err := call(ctx, c, object.RefOf(obj), func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			return api.Patch(ctx, obj.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: fields.PatchManager, DryRun: c.dryRun})
		}); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes live, which ref locates. An object that has gone already is no error.
func (c Client) Delete(ctx context.Context, ref object.Ref, live metav1.Object, dependents metav1.DeletionPropagation) error {
	_, err := write(ctx, c, ref, func(ctx context.Context, api dynamic.ResourceInterface, probe bool) (*unstructured.Unstructured, error) {
		preconditions := &metav1.Preconditions{UID: new(live.GetUID())}
		if !probe {
			preconditions.ResourceVersion = new(live.GetResourceVersion())
		}
		return nil, api.Delete(ctx, ref.Name, metav1.DeleteOptions{Preconditions: preconditions, PropagationPolicy: &dependents, DryRun: c.dryRunIf(probe)})
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// ListAs lists the objects of a built-in kind as a Go type.
func ListAs[T any](ctx context.Context, c Client, kind schema.GroupKind, namespace string, selector labels.Selector) ([]*T, error) {
	list, err := c.List(ctx, object.NewRef(kind, namespace, ""), selector)
	if err != nil {
		return nil, err
	}
	return itemsAs[T](list)
}

func itemsAs[T any](list *unstructured.UnstructuredList) (typed []*T, err error) {
	typed = make([]*T, len(list.Items))
	for i := range list.Items {
		if typed[i], err = object.As[T](&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return typed, nil
}
