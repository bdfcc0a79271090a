package kube

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

// IsDeletedWithCRD asks the server whether a custom resource's deletion is due to that of its CRD. A CRD whose
// finalizer was removed by hand leaves its resources in storage, and they come back with the next one.
func (c *Cluster) IsDeletedWithCRD(ctx context.Context, kind schema.GroupKind, deletedAt time.Time) (bool, error) {
	apis := c.APIs()
	resource, err := apis.Resource(apis.Current(object.NewRef(kind, "", "")).GVK())
	if err != nil {
		return false, fault.Worst(c.Discover(0), err) // Its CRD may be newer than the last discovery.
	}
	crd, err := c.As("").Get(ctx, object.NewRef(object.CRD, "", resource.GroupResource().String()))
	if apierrors.IsForbidden(err) {
		return c.takesNoNewObjects(resource)
	}
	return err == nil && (crd == nil || crd.GetDeletionTimestamp() != nil || crd.GetCreationTimestamp().After(deletedAt)), err
}

// takesNoNewObjects needs no permission: discovery drops the verb create from the resource of a terminating CRD.
func (c *Cluster) takesNoNewObjects(resource Resource) (bool, error) {
	list, err := c.discovery.ServerResourcesForGroupVersion(resource.GroupVersion().String())
	if err != nil {
		return false, fmt.Errorf("asking whether %s is being deleted: %w", resource.GroupResource(), err)
	}
	return !slices.ContainsFunc(list.APIResources, func(served metav1.APIResource) bool {
		return served.Name == resource.Resource && slices.Contains(served.Verbs, "create")
	}), nil
}
