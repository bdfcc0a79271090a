package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/refit-operator/refit/internal/kube/object"
)

// Summaries asks the server, not a watch, for the children of all releases that
// are of scope's kind and in its namespace. It reads their metadata alone.
func (c Client) Summaries(ctx context.Context, scope object.Ref) ([]*Summary, error) {
	list, err := c.listMetadata(ctx, scope, metav1.ListOptions{LabelSelector: childSelector})
	if err != nil {
		return nil, err
	}
	summaries := make([]*Summary, len(list.Items))
	for i := range list.Items {
		summaries[i] = Summarize(&list.Items[i])
	}
	return summaries, nil
}

// Names returns those of all objects of scope's kind in its namespace. It returns nil if there are more than limit.
func (c Client) Names(ctx context.Context, scope object.Ref, limit int) (sets.Set[string], error) {
	list, err := c.listMetadata(ctx, scope, metav1.ListOptions{Limit: int64(limit)})
	if err != nil || list.Continue != "" {
		return nil, err
	}
	names := sets.New[string]()
	for _, item := range list.Items {
		names.Insert(item.Name)
	}
	return names, nil
}

func (c Client) listMetadata(ctx context.Context, scope object.Ref, options metav1.ListOptions) (*metav1.PartialObjectMetadataList, error) {
	resource, err := c.cluster.APIs().Resource(scope.GVK())
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.context(ctx)
	defer cancel()
	return c.cluster.metadata.Resource(resource.GroupVersionResource).Namespace(scope.Namespace).List(ctx, options)
}
