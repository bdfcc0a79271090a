package release

import (
	"fmt"

	"github.com/refit-operator/refit/api/v1alpha1"
	"github.com/refit-operator/refit/internal/fault"
)

func wordForChartRelease(remedy fault.Remedy) string {
	return Word(remedy, func(setting string) string { return "spec." + setting })
}

// Word words a remedy. spell says where the user writes a setting such as "deletionPolicy: Orphan".
func Word(remedy fault.Remedy, spell func(setting string) string) string {
	switch remedy.Kind {
	case fault.GiveConsent:
		return fmt.Sprintf("Revert the change, or consent by adding {%s} to %s", describeConsent(remedy.Consent), spell("recreate.allow"))
	case fault.AllowRecreate:
		return spell("recreate.policy: Never") + " forbids that: revert the change, or set the policy to Safe"
	case fault.GrantPermissions:
		return "To go on, grant them, or set " + spell("serviceAccountName") + " to a ServiceAccount that has them"
	case fault.GrantOperatorPermissions:
		return "To go on, grant them to the operator"
	case fault.Rename:
		return "Give the release another name, or the object another name in the values"
	case fault.AdoptUnowned:
		return "Set " + spell("adopt: Unowned") + " to take it over, or give the release another name"
	case fault.AdoptFromRelease:
		return "Give this release another name or, if that release is gone, set " + spell("adopt: Unowned")
	case fault.AdoptFromHelm:
		return "To take that release over, use its name and set " + spell("adopt: HelmRelease")
	case fault.Orphan:
		return "Fix that, or set " + spell("deletionPolicy: Orphan") + " to leave what remains in place"
	case fault.SkipDeleteHooks:
		return "Fix that, or annotate the release with " + v1alpha1.AnnotationSkipDeleteHooks + "=true to skip its delete hooks"
	case fault.IgnoreField:
		return "Stop the other writer, or list the field in " + spell("drift.ignore")
	case fault.Resume:
		return "Clear " + spell("suspend") + " to go on"
	case fault.UseNewerOperator:
		return "Upgrade the operator, or run it with --allow-downgrade"
	case fault.ProvideValues:
		return "Create it, or mark it optional"
	case fault.ProvideSecret:
		return "Create it"
	case fault.NoRemedy:
	}
	return ""
}

func describeConsent(consent v1alpha1.Consent) string {
	entry := fmt.Sprintf("kind: %s, name: %s", consent.Kind, consent.Name)
	if consent.Namespace != "" {
		entry += ", namespace: " + consent.Namespace
	}
	return entry
}
