package status

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/chart/manifest"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/kube/object"
)

const (
	maxWarnings = 32
	maxWarning  = 512
)

// Warn lists warnings that each rendering raises again, and sends an event for each that is new.
func (w *Writer) Warn(warnings ...string) {
	for _, warning := range warnings {
		w.add("ChartWarning", warning)
	}
}

// ReplaceWarnings lists those of warnings that are of a kind, in place of the listed ones of that kind.
func (w *Writer) ReplaceWarnings(warnings []string, isOfKind func(string) bool) {
	for i, listed := range slices.Backward(slices.Clone(w.Next.Warnings)) {
		if isOfKind(listed) && !slices.Contains(warnings, listed) {
			w.drop(i)
		}
	}
	for _, warning := range warnings {
		if isOfKind(warning) {
			w.Warn(warning)
		}
	}
}

// InexactVersion begins the warning about a version in the spec that lacks a number.
const InexactVersion = "the version is not written in full: "

// WarnOfVersion replaces the warning that begins with InexactVersion. An empty one only removes it.
func (w *Writer) WarnOfVersion(warning string) {
	if i := slices.IndexFunc(w.Next.Warnings, func(listed string) bool { return strings.HasPrefix(listed, InexactVersion) && listed != warning }); i >= 0 {
		w.drop(i)
	}
	if warning != "" {
		w.add("InexactVersion", warning)
	}
}

// drop removes the warning at an index, and its source.
func (w *Writer) drop(index int) {
	w.Next.WarningSources = slices.DeleteFunc(w.Next.WarningSources, func(source v1alpha1.WarningSource) bool { return int(source.Index) == index })
	if index < 0 || index >= len(w.Next.Warnings) {
		return
	}
	w.Next.Warnings = slices.Delete(w.Next.Warnings, index, index+1)
	for i := range w.Next.WarningSources {
		if later := &w.Next.WarningSources[i]; int(later.Index) > index {
			later.Index--
		}
	}
}

// WarnAbout is Warn for what came of writing an object.
func (w *Writer) WarnAbout(obj manifest.Object, warnings ...string) {
	for _, warning := range warnings {
		if w.add("ChartWarning", fmt.Sprintf("%s of %s: %s", obj.Ref, obj.Template, warning)) {
			w.noteSource(obj.Ref, "")
		}
	}
}

// KeepWarnings drops all warnings but those about the objects that a new
// revision leaves as they are. Only a write would raise them again. Those about resizes stay too.
func (w *Writer) KeepWarnings(unchanged func(object.Ref) bool) {
	warnings, sources := w.Next.Warnings, w.Next.WarningSources
	w.Next.Warnings, w.Next.WarningSources = nil, nil
	for _, source := range sources {
		if ref := object.Ref(source.ObjectReference); (unchanged(ref) || source.Size != "") && source.Index >= 0 && int(source.Index) < len(warnings) {
			w.Next.Warnings = append(w.Next.Warnings, warnings[source.Index])
			w.noteSource(ref, source.Size)
		}
	}
}

func (w *Writer) add(reason, warning string) (added bool) {
	warning = w.fit(warning)
	if len(w.Next.Warnings) >= maxWarnings || slices.Contains(w.Next.Warnings, warning) {
		return false
	}
	w.Next.Warnings = append(w.Next.Warnings, warning)
	w.Resource.Event(corev1.EventTypeWarning, reason, warning)
	return true
}

func (w *Writer) fit(warning string) string { return fault.Truncate(w.Clean(warning), maxWarning) }

// noteSource says that the last warning is about ref.
func (w *Writer) noteSource(ref object.Ref, size string) {
	w.Next.WarningSources = append(w.Next.WarningSources, v1alpha1.WarningSource{
		ObjectReference: v1alpha1.ObjectReference(ref), Index: int32(len(w.Next.Warnings) - 1), Size: size,
	})
}
