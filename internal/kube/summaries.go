package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/refit-operator/refit/internal/kube/object"
)

// Summaries asks the server, not a watch, for the children of all releases that
// are of scope's kind and in its namespace. It reads their metadata alone.
func (c Client) Summaries(ctx context.Context, scope object.Ref) ([]*Summary, error) {
	resource, err := c.cluster.APIs().Resource(scope.GVK())
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.context(ctx)
	defer cancel()
	list, err := c.cluster.metadata.Resource(resource.GroupVersionResource).Namespace(scope.Namespace).List(ctx, metav1.ListOptions{LabelSelector: childSelector})
	if err != nil {
		return nil, err
	}
	summaries := make([]*Summary, len(list.Items))
	for i := range list.Items {
		summaries[i] = Summarize(&list.Items[i])
	}
	return summaries, nil
}
