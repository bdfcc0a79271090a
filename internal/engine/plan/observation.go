package plan

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Observation is what was found out about one of the chart's objects. The later
// fields cost requests, and are filled in only if the earlier ones leave the step open.
type Observation struct {
	// Object has the namespace that its kind calls for.
	manifest.Object
	// Repeated is true if the chart renders it more than once.
	Repeated bool
	// Resource is nil if neither the cluster nor one of the revision's CRDs defines the kind.
	Resource *kube.Resource
	// Unserved says why the cluster does not serve the kind now.
	Unserved error

	// Summary comes from the watch, or from Live once that is read.
	Summary *kube.Summary
	// Read is true if the object had to be read. Live is nil if it does not exist.
	Read bool
	Live *unstructured.Unstructured
	// absent is true if a list has shown that it does not exist.
	absent bool
	// Unreadable is the Stall that a read ended in.
	Unreadable error
	// Adoptable says that Live, which is not the release's, may become so.
	Adoptable bool
	// Intent is the chart's object, with the fields that are left to others as Live has them.
	Intent *unstructured.Unstructured
	Drift  ssa.Drift
	// Pods has the ordinals of a StatefulSet's pods, if its size or its PVCs depend on them.
	Pods []int

	DryRun DryRun
	// Givers are proved to be all that keeps the server from accepting the object.
	Givers []*unstructured.Unstructured
	// Overlapped marks a NetworkPolicy for which temporary ones are observed too.
	Overlapped bool
}

// DryRun is the server's answer to the write that an object needs.
type DryRun struct {
	Predicted *unstructured.Unstructured
	// Unknown lists the fields that the server does not know.
	Unknown []string
	// Rejection is a Stall, or nil.
	Rejection error
	// WebhookDown is the error if one of the release's own webhooks did not answer.
	WebhookDown error
	// Recreation is set if the server would not change the object in place, but would create it.
	Recreation *Recreation
}

// Recreation is what is known about recreating an object.
type Recreation struct {
	Changes []immutable.Change
	// Successor is the chart's object with what others had set on the old one.
	Successor *unstructured.Unstructured
	// Obstacle is the Stall that the handover would meet. One that only needs consent is not looked for if that is given.
	Obstacle error
}
