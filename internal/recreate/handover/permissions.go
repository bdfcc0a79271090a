package handover

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/object"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// Permissions lists what a handover of workload needs beyond the permissions on the
// release's own objects: as the release, and as the operator.
func Permissions(workload *unstructured.Unstructured) (release, operator []kube.Permission) {
	on := func(group, resource string, verbs ...string) (permissions []kube.Permission) {
		for _, verb := range verbs {
			permissions = append(permissions, kube.Permission{Verb: verb, Group: group, Resource: resource, Namespace: workload.GetNamespace()})
		}
		return permissions
	}
	switch kind := workload.GroupVersionKind().GroupKind(); {
	case !immutable.IsWorkload(kind):
		return nil, nil
	case kind == object.Deployment:
		release = on("apps", "replicasets", "list", "create", "patch", "delete")
	default:
		operator = on("apps", "controllerrevisions", "list", "delete")
	}
	if len(immutable.ClaimTemplatesOf(workload)) > 0 {
		release = append(release, on("", "persistentvolumeclaims", "list", "patch")...)
	}
	return append(release, on("", "pods", "list", "patch", "delete")...), operator
}
