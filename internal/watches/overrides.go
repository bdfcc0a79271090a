package watches

import (
	"maps"
	"os"
	"slices"
	"strings"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/strvals"
)

// Overrides are values that win over a resource's spec.
type Overrides struct {
	// Texts has the expanded text for each path.
	Texts map[string]string
	// Values is what `helm --set-string` makes of Texts.
	Values map[string]any
}

func overrideField(path string) string { return "overrideValues: " + path }

func (i item) overrides() (Overrides, error) {
	overrides := Overrides{Texts: map[string]string{}, Values: map[string]any{}}
	for _, path := range slices.Sorted(maps.Keys(i.OverrideValues)) {
		text, err := expand(path, i.OverrideValues[path])
		if err == nil {
			err = strvals.ParseIntoString(path+"="+text, overrides.Values)
		}
		if err != nil {
			return Overrides{}, i.blame(overrideField(path), err)
		}
		overrides.Texts[path] = text
	}
	return overrides, nil
}

// expand fills in environment variables, then runs the result as a template.
func expand(name, text string) (string, error) {
	parsed, err := template.New(name).Funcs(sprig.TxtFuncMap()).Parse(os.ExpandEnv(text))
	if err != nil {
		return "", err
	}
	var expanded strings.Builder
	err = parsed.Execute(&expanded, nil)
	return expanded.String(), err
}
