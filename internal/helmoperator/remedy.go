package helmoperator

import (
	"regexp"

	"github.com/refit-operator/refit/internal/watches"
)

// remedies turn the engine's advice about a ChartRelease's spec into what can be done with an own kind.
// None matches its own result, as a message may pass through twice.
var remedies = []struct {
	advice  *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`, or set spec\.serviceAccountName to an account that has them`), " to the operator"},
	{regexp.MustCompile(` or, if that release is gone, set spec\.adopt: Unowned`), ""},
	{regexp.MustCompile(`use its name and set spec\.adopt: HelmRelease`), "use its name"},
	{regexp.MustCompile(`set spec\.adopt: Unowned to take it over`),
		"annotate it with meta.helm.sh/release-name and meta.helm.sh/release-namespace to have it taken over"},
	{regexp.MustCompile(`\bspec\.(onFailure|deletionPolicy|timeout|recreate\.\w+|drift\.\w+)\b((?:: \w+)?)`), "$1$2 (in the annotation " + watches.AnnotationOptions + ")"},
	{regexp.MustCompile(`^spec\.suspend is set`), "suspend is set in the annotation " + watches.AnnotationOptions},
}

func reworded(message string) string {
	for _, remedy := range remedies {
		message = remedy.advice.ReplaceAllString(message, remedy.instead)
	}
	return message
}
