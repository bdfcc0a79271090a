package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	yaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/refit-operator/refit/internal/expansion"
)

// ParseValues reads YAML or JSON as Helm reads a values file: several documents
// are merged, null is kept so that it can delete a default, and every number is
// a float64. Its errors wrap [ErrValues] or [ErrLimit] and never quote the data.
func ParseValues(data []byte) (map[string]any, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%w: the text is neither UTF-8 nor UTF-16", ErrValues)
	}
	var values map[string]any
	err = expansion.NewBudget().ChargeDocuments(text)
	if errors.Is(err, ErrLimit) {
		return nil, err
	}
	if err == nil {
		values, err = loader.LoadValues(bytes.NewReader(text))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", ErrValues, valuesProblem(text, err))
	}
	return copyValues(values)
}

// valuesProblem parses the text again as one stream, because Helm counts lines
// from the start of each document.
func valuesProblem(text []byte, helmErr error) string {
	documents := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return yamlProblem(helmErr, string(text))
		} else if err != nil {
			return yamlProblem(err, string(text))
		}
		for _, top := range document.Content {
			if top.Kind != yaml.MappingNode && top.Tag != "!!null" {
				return fmt.Sprintf("line %d: expected a map of the form `key: value`", top.Line)
			}
			if line := inexpressibleLine(top); line > 0 {
				return fmt.Sprintf("line %d: %s", line, inexpressible)
			}
		}
	}
}

// inexpressibleLine finds the first node that has no JSON form, or returns 0.
func inexpressibleLine(node *yaml.Node) int {
	if node.Kind == yaml.ScalarNode {
		var scalar any
		if err := node.Decode(&scalar); err != nil {
			return node.Line
		}
		if _, err := json.Marshal(scalar); err != nil {
			return node.Line
		}
	}
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if isKey && slices.Contains([]string{"!!map", "!!seq", "!!null"}, child.Tag) {
			return child.Line
		}
		if line := inexpressibleLine(child); line > 0 {
			return line
		}
	}
	return 0
}

// MergeValues returns over laid on base, as repeated `helm -f` does: maps are
// merged, and anything else, null included, replaces. It changes neither
// argument, but the result may share parts of them.
func MergeValues(base, over map[string]any) map[string]any {
	return loader.MergeMaps(base, over)
}

// defaultsOf returns those of a chart's values.yaml, or of the files that stand in for that.
func defaultsOf(chart *helmchart.Chart, options Options) (map[string]any, error) {
	var merged map[string]any
	for _, name := range options.ValuesFiles {
		i := slices.IndexFunc(chart.Raw, func(file *common.File) bool { return file.Name == path.Clean(name) })
		if i < 0 && options.IgnoreMissingValuesFiles {
			continue
		}
		if i < 0 {
			return nil, fmt.Errorf("%w: the chart has no file %q: correct valuesFiles, or set ignoreMissingValuesFiles", ErrValues, name)
		}
		values, err := ParseValues(chart.Raw[i].Data)
		if err != nil {
			return nil, fmt.Errorf("the chart's %s: %w", name, err)
		}
		merged = MergeValues(merged, values)
	}
	if merged == nil {
		return chart.Values, nil
	}
	return merged, nil
}

// copyValues returns a deep copy that is never nil.
func copyValues(values map[string]any) (map[string]any, error) {
	copied, err := copyValue(values, 0)
	if err != nil {
		return nil, err
	}
	return copied.(map[string]any), nil
}

func copyValue(value any, depth int) (_ any, err error) {
	if depth > maxValuesDepth {
		return nil, limitError("the values are nested more than %d levels deep", maxValuesDepth)
	}
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, item := range value {
			if copied[key], err = copyValue(item, depth+1); err != nil {
				return nil, err
			}
		}
		return copied, nil
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			if copied[i], err = copyValue(item, depth+1); err != nil {
				return nil, err
			}
		}
		return copied, nil
	}
	return value, nil
}

// dropOverriddenGlobals removes each global of a subchart that is a map where a
// parent's is not, or the reverse. Helm ignores such a value too, but prints it
// to the process's log. Inherited holds the parents' globals, strongest first.
func dropOverriddenGlobals(chart *helmchart.Chart, values map[string]any, inherited []map[string]any) {
	globals := table(values, common.GlobalKey)
	for key := range globals {
		dropMismatches(table(globals, key), tables(inherited, key))
	}
	inherited = append(slices.Clip(inherited), globals, table(chart.Values, common.GlobalKey))
	for _, subchart := range chart.Dependencies() {
		dropOverriddenGlobals(subchart, table(values, subchart.Name()), inherited)
		for _, dependency := range chart.Metadata.Dependencies {
			if dependency.Name == subchart.Name() && dependency.Alias != "" {
				dropOverriddenGlobals(subchart, table(values, dependency.Alias), inherited)
			}
		}
	}
}

func dropMismatches(values map[string]any, stronger []map[string]any) {
	for key := range values {
		winner := slices.IndexFunc(stronger, func(m map[string]any) bool { _, set := m[key]; return set })
		if winner < 0 || stronger[winner][key] == nil {
			continue
		}
		if (table(values, key) == nil) != (table(stronger[winner], key) == nil) {
			delete(values, key)
		}
		dropMismatches(table(values, key), tables(stronger, key))
	}
}

// table returns the map under key, or nil if there is none.
func table(values map[string]any, key string) map[string]any {
	found, _ := values[key].(map[string]any)
	return found
}

func tables(all []map[string]any, key string) []map[string]any {
	found := make([]map[string]any, len(all))
	for i, values := range all {
		found[i] = table(values, key)
	}
	return found
}
