package helmoperator

import (
	"github.com/refit-operator/refit/internal/engine/release"
	"github.com/refit-operator/refit/internal/fault"
	"github.com/refit-operator/refit/internal/watches"
)

// word words a remedy for the user of a vendor's kind, whose spec is the chart's values. Such a
// release has the operator's permissions, always takes over Helm's objects, and never any others.
func word(remedy fault.Remedy) string {
	switch remedy.Kind {
	case fault.GrantPermissions:
		remedy.Kind = fault.GrantOperatorPermissions
	case fault.AdoptFromRelease:
		remedy.Kind = fault.Rename
	case fault.AdoptFromHelm:
		return "To take that release over, use its name"
	case fault.AdoptUnowned:
		return "Annotate it with meta.helm.sh/release-name and meta.helm.sh/release-namespace to have it taken over, or give the release another name"
	}
	return release.Word(remedy, func(setting string) string { return setting + " (in the annotation " + watches.AnnotationOptions + ")" })
}
