package handover

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/refit-operator/refit/internal/kube"
	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/ssa"
	"github.com/refit-operator/refit/internal/recreate/immutable"
)

// What these managers set describes the old object, such as a PVC's volume, and not its successor.
var controlPlane = []string{"kube-controller-manager", "kube-scheduler", "kube-apiserver"}

// CarryOver copies into intent the fields that others had set on old, and returns who they are.
func CarryOver(intent, old *unstructured.Unstructured) []fields.Manager {
	source := old.DeepCopy()
	source.SetFinalizers(nil)
	for _, change := range immutable.Changes(old, intent) {
		if path := strings.Split(change.Field, "."); path[0] == "spec" && change.Field != "spec.template" {
			fields.Pointer(path).Remove(source.Object)
		}
	}
	return fields.Of(source).Graft(intent.Object, func(m fields.Manager) bool {
		return m.Subresource == "" && !slices.Contains(controlPlane, m.Manager) && !m.Restored() && !ssa.Absorbs(intent, old, m)
	})
}

// GiveBack returns the fields that were carried over from old to their managers.
// Refit owns them from creating live, and its next apply would remove them.
func GiveBack(ctx context.Context, client kube.Client, old, live, next *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if live.GetUID() == old.GetUID() {
		return live, nil
	}
	grafted := CarryOver(next.DeepCopy(), old)
	return ssa.SetManagers(ctx, client, live, func(o fields.Ownership) ([]metav1.ManagedFieldsEntry, error) {
		return o.GiveBack(grafted)
	})
}
