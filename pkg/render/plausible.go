package render

import (
	"maps"
	"regexp"
	"strings"
)

// pemWith matches one block of PEM whose lines end so.
func pemWith(newline string) string {
	return `-----BEGIN [A-Z ]+-----` + newline + `([\w+/=]+` + newline + `)+-----END [A-Z ]+-----` + newline
}

var (
	// inert matches a word, a key, and the JSON of a time or a certificate.
	inert = regexp.MustCompile(`^([\w+/=$.:@-]*|` + pemWith(`\n`) + `|"[\w+.:-]+"|\{"Cert":"` + pemWith(`\\n`) + `","Key":"` + pemWith(`\\n`) + `"\})$`)
	// asciiLine is for the functions whose symbols a chart has to quote or encode in any case.
	asciiLine = regexp.MustCompile(`^[ -~]*$`)
)

// Plausible returns the values that have the form of their function's results. Templates write a value into
// YAML as it is, so any other could add fields or objects. Use it on values that somebody else may have edited.
func (g Generated) Plausible() Generated {
	plausible := maps.Clone(g)
	maps.DeleteFunc(plausible, func(key, value string) bool { return !formOf(key).MatchString(value) })
	return plausible
}

func formOf(key string) *regexp.Regexp {
	e, ok := parseEntry(key, "")
	if ok && (strings.HasPrefix(e.recipe, "randAscii:") || strings.HasPrefix(e.recipe, "shuffle:")) {
		return asciiLine
	}
	return inert
}
