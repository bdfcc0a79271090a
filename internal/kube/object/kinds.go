package object

import "k8s.io/apimachinery/pkg/runtime/schema"

// The built-in kinds that Refit knows something about.
var (
	ConfigMap          = schema.GroupKind{Kind: "ConfigMap"}
	LimitRange         = schema.GroupKind{Kind: "LimitRange"}
	Namespace          = schema.GroupKind{Kind: "Namespace"}
	PV                 = schema.GroupKind{Kind: "PersistentVolume"}
	PVC                = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Pod                = schema.GroupKind{Kind: "Pod"}
	ResourceQuota      = schema.GroupKind{Kind: "ResourceQuota"}
	Secret             = schema.GroupKind{Kind: "Secret"}
	Service            = schema.GroupKind{Kind: "Service"}
	ServiceAccount     = schema.GroupKind{Kind: "ServiceAccount"}
	MutatingWebhooks   = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}
	ValidatingWebhooks = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}
	CRD                = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService         = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	ControllerRevision = schema.GroupKind{Group: "apps", Kind: "ControllerRevision"}
	DaemonSet          = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	Deployment         = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	ReplicaSet         = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	StatefulSet        = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	HPA                = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	CronJob            = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Job                = schema.GroupKind{Group: "batch", Kind: "Job"}
	Ingress            = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	Event              = schema.GroupKind{Kind: "Event"}
	NetworkPolicy      = schema.GroupKind{Group: "networking.k8s.io", Kind: "NetworkPolicy"}
	RuntimeClass       = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	PDB                = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}
	ClusterRole        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	ClusterRoleBinding = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}
	Role               = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}
	RoleBinding        = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}
	PriorityClass      = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	StorageClass       = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
)

// IsScalable is true for the workloads that have a number of replicas.
func IsScalable(kind schema.GroupKind) bool { return kind == Deployment || kind == StatefulSet }
