package handover

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
)

// strategy knows how to replace the objects of one kind. Its steps may be cut
// off after any write: each looks at the cluster and does what is left.
type strategy interface {
	// check rejects, before any write, what cannot be carried through.
	check(ctx context.Context, client kube.Client, old, next *unstructured.Unstructured) error
	// vacate frees the old object's name. It waits until the name is free.
	vacate(ctx context.Context, h *Handover, m *mover) error
	// finish waits for the new object to take over, and clears up after the old.
	finish(ctx context.Context, h *Handover, m *mover) error
}

func strategyFor(kind schema.GroupKind) strategy {
	switch kind {
	case object.Deployment:
		return deployment{}
	case object.DaemonSet:
		return daemonSet{}
	case object.StatefulSet:
		return statefulSet{}
	case object.Job:
		return job{}
	default:
		return replace{}
	}
}
