package render

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

var schemaURL = &url.URL{Scheme: "file", Path: "/values.schema.json"}

// schemaSet maps the text of each schema in a chart to its compiled form.
type schemaSet map[string]func() (*jsonschema.Schema, error)

func newSchemaSet(root *helmchart.Chart) schemaSet {
	set := schemaSet{}
	for chart := range allCharts(root) {
		if len(chart.Schema) > 0 {
			set[string(chart.Schema)] = sync.OnceValues(func() (*jsonschema.Schema, error) { return compileSchema(chart.Schema) })
		}
	}
	return set
}

// validate checks merged values against the schema of each enabled chart.
func (s schemaSet) validate(chart *helmchart.Chart, values map[string]any) error {
	problems, err := s.problems(chart, values, nil)
	if err != nil || len(problems) == 0 {
		return err
	}
	slices.Sort(problems)
	return fmt.Errorf("%w: they do not match the chart's values.schema.json: %s", ErrValues, shorten(strings.Join(slices.Compact(problems), "; ")))
}

func (s schemaSet) problems(chart *helmchart.Chart, values map[string]any, path []string) (problems []string, _ error) {
	if compile := s[string(chart.Schema)]; compile != nil {
		schema, err := compile()
		if err != nil {
			return nil, fmt.Errorf("%w: %s/values.schema.json is not a valid schema: %s", ErrTemplate, chart.ChartFullPath(), shorten(err.Error()))
		}
		if failure, failed := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); failed {
			problems = describeFailure(failure, path)
		}
	}
	for _, subchart := range chart.Dependencies() {
		if subvalues := table(values, subchart.Name()); subvalues != nil {
			more, err := s.problems(subchart, subvalues, append(slices.Clip(path), subchart.Name()))
			if err != nil {
				return nil, err
			}
			problems = append(problems, more...)
		}
	}
	return problems, nil
}

func describeFailure(failure *jsonschema.ValidationError, prefix []string) (problems []string) {
	for _, cause := range failure.Causes {
		problems = append(problems, describeFailure(cause, prefix)...)
	}
	if len(problems) > 0 {
		return problems
	}
	path := strings.Join(slices.Concat(prefix, failure.InstanceLocation), ".")
	if path == "" {
		path = "top level"
	}
	return []string{path + ": " + describeRule(failure.ErrorKind)}
}

// describeRule rewords the library's messages that print the value.
func describeRule(broken jsonschema.ErrorKind) string {
	switch rule := broken.(type) {
	case *kind.Pattern:
		return fmt.Sprintf("must match the pattern %q", rule.Want)
	case *kind.Format:
		return "must have the format " + rule.Want
	case *kind.Minimum:
		return "must be at least " + rule.Want.RatString()
	case *kind.Maximum:
		return "must be at most " + rule.Want.RatString()
	case *kind.ExclusiveMinimum:
		return "must be more than " + rule.Want.RatString()
	case *kind.ExclusiveMaximum:
		return "must be less than " + rule.Want.RatString()
	case *kind.MultipleOf:
		return "must be a multiple of " + rule.Want.RatString()
	}
	return broken.LocalizedString(message.NewPrinter(language.English))
}

func compileSchema(text []byte) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	dropExternalRefs(document)
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(emptyLoader{})
	if err := compiler.AddResource(schemaURL.String(), document); err != nil {
		return nil, err
	}
	return compiler.Compile(schemaURL.String())
}

// emptyLoader replaces the library's loader, which reads local files.
type emptyLoader struct{}

func (emptyLoader) Load(string) (any, error) { return map[string]any{}, nil }

// dropExternalRefs makes references to other documents accept anything. The
// empty loader is not enough, as a reference may point into the document.
func dropExternalRefs(document any) {
	local := map[string]bool{schemaURL.String(): true}
	walkSchema(document, schemaURL, func(_ map[string]any, base *url.URL) { local[base.String()] = true })
	walkSchema(document, schemaURL, func(schema map[string]any, base *url.URL) {
		if target := resolveURL(base, schema["$ref"]); !local[target.String()] {
			delete(schema, "$ref")
		}
	})
}

// walkSchema visits each object with the URL that its references start from.
func walkSchema(node any, base *url.URL, visit func(map[string]any, *url.URL)) {
	switch node := node.(type) {
	case map[string]any:
		base = resolveURL(resolveURL(base, node["id"]), node["$id"])
		visit(node, base)
		for _, child := range node {
			walkSchema(child, base, visit)
		}
	case []any:
		for _, child := range node {
			walkSchema(child, base, visit)
		}
	}
}

// resolveURL returns the document that a reference names, or base if it names none.
func resolveURL(base *url.URL, reference any) *url.URL {
	text, _ := reference.(string)
	if document, _, _ := strings.Cut(text, "#"); document != "" {
		if resolved, err := base.Parse(document); err == nil {
			return resolved
		}
	}
	return base
}
