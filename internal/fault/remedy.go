package fault

import "github.com/refit-operator/refit/api/v1alpha1"

const maxStallsListed = 5

// Remedy is a way out of a Stall that depends on the front end. The user of a
// ChartRelease sets a field, and the user of a vendor's kind an annotation.
type Remedy struct {
	Kind RemedyKind
	// Consent is the entry to add, for GiveConsent.
	Consent v1alpha1.Consent
	// Version is the least that will do, for UseNewerOperator.
	Version string
}

// RemedyKind says what the user should do.
type RemedyKind int

// The kinds of Remedy.
const (
	NoRemedy RemedyKind = iota
	// GiveConsent lets one object be recreated although something may be lost with it.
	GiveConsent
	// AllowRecreate ends the recreate policy Never.
	AllowRecreate
	// GrantPermissions gives the release the permissions that the Stall lists.
	GrantPermissions
	// GrantOperatorPermissions gives them to the operator.
	GrantOperatorPermissions
	// Rename avoids an object that no release can take over.
	Rename
	// AdoptUnowned takes over an object that belongs to no release.
	AdoptUnowned
	// AdoptFromRelease takes over the object of another release, if that is gone.
	AdoptFromRelease
	// AdoptFromHelm takes over a Helm release.
	AdoptFromHelm
	// Orphan ends an uninstall and leaves what remains.
	Orphan
	// SkipDeleteHooks lets an uninstall go on without its hooks.
	SkipDeleteHooks
	// IgnoreField leaves a field to the other writer that keeps changing it.
	IgnoreField
	// Resume ends a suspension.
	Resume
	// UseNewerOperator is for a release that a newer version has reconciled.
	UseNewerOperator
	// ProvideValues supplies a missing file of spec.valuesFrom.
	ProvideValues
	// ProvideSecret supplies a missing Secret with credentials.
	ProvideSecret
)

// Wording turns a Remedy into a sentence, without its full stop.
type Wording func(Remedy) string

// Explain returns the message of err, followed by the remedy of the Stall in it.
func Explain(err error, word Wording) string {
	stall := stallIn(err)
	switch {
	case stall.parts != nil:
		messages := make([]string, len(stall.parts))
		for i, part := range stall.parts {
			messages[i] = Explain(part, word)
		}
		return List(messages, "; ", maxStallsListed)
	case stall.Remedy.Kind != NoRemedy:
		return err.Error() + ". " + word(stall.Remedy)
	default:
		return err.Error()
	}
}
