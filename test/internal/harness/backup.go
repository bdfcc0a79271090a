package harness

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ExportOf returns obj as backup tools keep it: without its status, its owners, and what the server assigns.
func ExportOf(obj *unstructured.Unstructured) *unstructured.Unstructured {
	export := obj.DeepCopy()
	delete(export.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "managedFields"} {
		unstructured.RemoveNestedField(export.Object, "metadata", field)
	}
	return export
}

// BackUp returns the namespace's objects of some resources, such as "secrets,pods", in that order.
func (c *Case) BackUp(resources string) []unstructured.Unstructured {
	c.T.Helper()
	var list unstructured.UnstructuredList
	c.Must(list.UnmarshalJSON([]byte(c.Kubectl("get", resources, "--field-selector=metadata.name!=kube-root-ca.crt", "--output=json"))))
	return slices.DeleteFunc(list.Items, func(obj unstructured.Unstructured) bool { return obj.GetDeletionTimestamp() != nil })
}

// Restore stands for a restore into an empty cluster: it removes the objects of a backup, last first and
// with no finalizer run, and creates their exports. What they own stays, without an owner.
func (c *Case) Restore(backup []unstructured.Unstructured) {
	c.T.Helper()
	for _, obj := range slices.Backward(backup) {
		c.Eventually("the removal of "+obj.GetName(), func() error { return c.remove(&obj) })
	}
	for _, obj := range backup {
		c.Eventually("the restore of "+obj.GetName(), func() error { return client.IgnoreAlreadyExists(c.Client.Create(c.T.Context(), ExportOf(&obj))) })
	}
}

// remove returns an error until obj is gone. The precondition keeps an operator that adds its finalizer again from seeing a deletion.
func (c *Case) remove(obj *unstructured.Unstructured) error {
	live := obj.DeepCopy()
	if err := c.Client.Get(c.T.Context(), client.ObjectKeyFromObject(obj), live); err != nil || live.GetUID() != obj.GetUID() {
		return client.IgnoreNotFound(err)
	}
	if live.GetDeletionTimestamp() != nil {
		return errors.New("it is being deleted")
	}
	if len(live.GetFinalizers()) > 0 {
		live.SetFinalizers(nil)
		if err := c.Client.Update(c.T.Context(), live); err != nil {
			return err
		}
	}
	dependents := metav1.DeletePropagationBackground
	if live.GroupVersionKind().Group == appsv1.GroupName {
		dependents = metav1.DeletePropagationOrphan
	}
	unchanged := client.Preconditions{ResourceVersion: new(live.GetResourceVersion())}
	if err := c.Client.Delete(c.T.Context(), live, unchanged, client.GracePeriodSeconds(0), client.PropagationPolicy(dependents)); err != nil {
		return err
	}
	return c.remove(obj)
}
