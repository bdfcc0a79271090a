package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/kube/object"
)

// Resize is a PVC that a warning is about, and the size that it is to reach.
type Resize struct {
	PVC  object.Ref
	Size resource.Quantity
}

// Resizes returns those that have not finished.
func (w *Writer) Resizes() (resizes []Resize) {
	for _, source := range w.Next.WarningSources {
		if size, err := resource.ParseQuantity(source.Size); err == nil {
			resizes = append(resizes, Resize{object.Ref(source.ObjectReference), size})
		}
	}
	return resizes
}

// WarnOfResize replaces the warning about a PVC's resize. An empty state only removes it.
func (w *Writer) WarnOfResize(pvc object.Ref, size resource.Quantity, state string) {
	warning := pvc.String() + ": " + state
	if state != "" && slices.Contains(w.Next.Warnings, w.fit(warning)) {
		return
	}
	i := slices.IndexFunc(w.Next.WarningSources, func(source v1alpha1.WarningSource) bool {
		return source.Size != "" && object.Ref(source.ObjectReference) == pvc
	})
	if i >= 0 {
		w.drop(int(w.Next.WarningSources[i].Index))
	}
	if state != "" && w.add("ResizeUnfinished", warning) {
		w.noteSource(pvc, size.String())
	}
}
