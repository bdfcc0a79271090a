package manifest

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/refit-operator/refit/internal/kube/object"
)

// Tier is a kind's position in the order of dependencies. The objects of one tier
// are applied at once, and removed at once in reverse order of tiers.
type Tier int

// The tiers, first to last.
const (
	// TierFoundation must be established before anything else can be validated.
	TierFoundation Tier = iota
	TierPrerequisites
	TierConfig
	// TierSelectors finds pods by label. A handover switches it at the right moment.
	TierSelectors
	TierWorkloads
	TierOther
	// TierAPIExtensions is applied last and deleted first: while its pods are not running, it blocks others.
	TierAPIExtensions
)

// Tiers lists the tiers, first to last.
var Tiers = []Tier{TierFoundation, TierPrerequisites, TierConfig, TierSelectors, TierWorkloads, TierOther, TierAPIExtensions}

// TierOf returns the tier of a kind.
func TierOf(kind schema.GroupKind) Tier {
	switch kind {
	case object.CRD, object.Namespace:
		return TierFoundation
	case object.ServiceAccount, object.Role, object.ClusterRole, object.PriorityClass, object.StorageClass,
		object.RuntimeClass, object.ResourceQuota, object.LimitRange, object.PV:
		return TierPrerequisites
	case object.Secret, object.ConfigMap, object.PVC, object.RoleBinding, object.ClusterRoleBinding, object.NetworkPolicy:
		return TierConfig
	case object.Service, object.PDB:
		return TierSelectors
	case object.Deployment, object.StatefulSet, object.DaemonSet, object.ReplicaSet, object.Pod, object.Job, object.CronJob:
		return TierWorkloads
	case object.MutatingWebhooks, object.ValidatingWebhooks, object.APIService:
		return TierAPIExtensions
	default:
		return TierOther
	}
}
