package immutable

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/refit-operator/refit/internal/kube/fields"
	"github.com/refit-operator/refit/internal/kube/object"
)

// claimTemplates reads templates without what the server adds to them.
func claimTemplates(value any) []corev1.PersistentVolumeClaim {
	templates := object.Part[[]corev1.PersistentVolumeClaim](value)
	for i := range templates {
		templates[i].TypeMeta, templates[i].Status = metav1.TypeMeta{}, corev1.PersistentVolumeClaimStatus{}
		if templates[i].Spec.VolumeMode == nil {
			templates[i].Spec.VolumeMode = new(corev1.PersistentVolumeFilesystem)
		}
	}
	return templates
}

// ClaimTemplatesOf returns the volumeClaimTemplates of a StatefulSet.
func ClaimTemplatesOf(set *unstructured.Unstructured) []corev1.PersistentVolumeClaim {
	value, _ := fields.Pointer{"spec", "volumeClaimTemplates"}.Get(set.Object)
	return claimTemplates(value)
}

func sameClaimTemplates(a, b any) bool {
	return equality.Semantic.DeepEqual(claimTemplates(a), claimTemplates(b))
}

func showClaimTemplates(value any) string {
	var parts []string
	for _, template := range claimTemplates(value) {
		part := template.Name + " " + template.Spec.Resources.Requests.Storage().String()
		if class := template.Spec.StorageClassName; class != nil {
			part += " of " + *class
		}
		if len(template.Labels) > 0 {
			part += " with labels " + labels.Set(template.Labels).String()
		}
		parts = append(parts, part)
	}
	return "[" + strings.Join(parts, "; ") + "]"
}
